"""The terms in which a set of fields that must agree is written down."""

from collections.abc import Callable, Iterable
from typing import Literal, NamedTuple

from webhook.core.values import Json


class Member(NamedTuple):
    """A statement about the fields at a path. With no `test`, it is the value itself that counts."""

    path: str
    test: Callable[[Json], bool] | None = None
    negated: bool = False
    by: Literal["", "key", "value"] = ""
    """What splits the set: the path's last key or element name, as in `limits.*`, or the value."""
    filled: bool = False
    """The API server puts it back or drops it after admission, so to omit it is no change."""


class Coupling(NamedTuple):
    """Each member on the left must agree with each on the right, wherever one of `scopes` leads."""

    name: str
    left: tuple[Member, ...]
    right: tuple[Member, ...]
    exclusive: bool
    """Whether they are at odds only when both are true. Otherwise any two changes belong together."""
    scopes: tuple[str, ...]

    def under(self, prefix: str) -> "Coupling":
        return self._replace(scopes=tuple(f"{prefix}.{scope}".rstrip(".") for scope in self.scopes))


Members = Iterable[Member]


def value(*paths: str) -> list[Member]:
    return [Member(path) for path in paths]


def has(*paths: str) -> list[Member]:
    """An empty map counts, as `emptyDir: {}` does."""
    return where(lambda found: found != "" and found != [], *paths)


def equals(wanted: Json, *paths: str) -> list[Member]:
    """`wanted` is one value, or a tuple of them."""
    options = wanted if isinstance(wanted, tuple) else (wanted,)
    return where(options.__contains__, *paths)


def where(test: Callable[[Json], bool], *paths: str) -> list[Member]:
    return [Member(path, test) for path in paths]


def not_(members: Members) -> list[Member]:
    return [member._replace(negated=not member.negated) for member in members]


def by_key(members: Members) -> list[Member]:
    return [member._replace(by="key") for member in members]


def by_value(*paths: str) -> list[Member]:
    return [member._replace(by="value") for member in has(*paths)]


def filled(members: Members) -> list[Member]:
    return [member._replace(filled=True) for member in members]


def together(name: str, left: Members, right: Members | None = None, at: Iterable[str] = ("",)) -> Coupling:
    members = tuple(left)
    return Coupling(name, members, members if right is None else tuple(right), False, tuple(at))


def excludes(name: str, left: Members, right: Members, at: Iterable[str] = ("",)) -> Coupling:
    return Coupling(name, tuple(left), tuple(right), True, tuple(at))


def needs(name: str, left: Members, right: Members, at: Iterable[str] = ("",)) -> Coupling:
    return excludes(name, left, not_(right), at)


def unique(name: str, *paths: str, at: Iterable[str] = ("",)) -> Coupling:
    members = tuple(by_value(*paths))
    return Coupling(name, members, members, True, tuple(at))
