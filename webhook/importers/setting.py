"""One entry of an ignore setting: which objects, and which of their fields."""

from collections.abc import Callable
from typing import NamedTuple, TypeAlias

from webhook.core.values import ABSENT, Json


class Unconvertible(Exception):
    """Its text says why no rule can do the same."""


class Target(NamedTuple):
    """Each part is a set of patterns, and an empty one leaves nothing out."""

    groups: tuple[str, ...] = ()
    kinds: tuple[str, ...] = ()
    namespaces: tuple[str, ...] = ()
    excluded: tuple[str, ...] = ()
    names: tuple[str, ...] = ()
    labels: tuple[tuple[str, tuple[str, ...]], ...] = ()
    has: str = ""
    """A path that the object must have."""
    homes: tuple[str, ...] = ()
    """Where the deployer puts its objects, if their kind has a namespace."""
    caveat: str = ""


class Index(NamedTuple):
    """Elements of a list: all, the one at a position, or those whose keys have these values."""

    position: int | None = None
    keys: tuple[tuple[str, str], ...] = ()


Route: TypeAlias = tuple[str | Index, ...]


class Field(NamedTuple):
    text: str
    routes: Callable[[], list[Route]]
    """It raises Unconvertible."""


class Setting(NamedTuple):
    source: str
    tool: str
    targets: Callable[[], list[Target]]
    """It raises Unconvertible."""
    fields: list[Field]
    caveat: str = ""
    application: str = ""
    """Argo CD's, as its tracking id has it."""


def refused(text: str, why: str) -> Field:
    def routes() -> list[Route]:
        raise Unconvertible(why)

    return Field(text, routes)


def unreadable(source: str, tool: str, text: str, why: str) -> Setting:
    return Setting(source, tool, lambda: [Target()], [refused(text, why)])


def listed(value: Json) -> list[Json]:
    return value if isinstance(value, list) else [] if value is None or value is ABSENT else [value]


def text_of(value: Json) -> str:
    return "" if value is None or value is ABSENT else str(value)
