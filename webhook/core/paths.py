"""The path language of rules, and the addresses of the concrete fields that a path reaches."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import accumulate, takewhile
from typing import TypeAlias

import orjson

from webhook.core.globs import matches
from webhook.core.images import overridden_image
from webhook.core.limits import MAX_TEXT, TooLarge
from webhook.core.values import ABSENT, Json, canonical, lookup


class PathError(ValueError):
    def __init__(self, cause: str, suggestion: str) -> None:
        super().__init__(f"{cause}; {suggestion}")
        self.cause = cause
        self.suggestion = suggestion


@dataclass(frozen=True, slots=True)
class Key:
    """`.name` or `["name"]`"""

    name: str


@dataclass(frozen=True, slots=True)
class Keys:
    """`.*` or `["prefix/*"]`: each key that matches."""

    pattern: str


@dataclass(frozen=True, slots=True)
class Descend:
    """`.**`: through maps of any depth, down to each scalar or list."""


@dataclass(frozen=True, slots=True)
class ListKey:
    """One key of a list element, and the pattern its value must match, if any."""

    name: str
    fields: tuple[str, ...]
    pattern: str | None


@dataclass(frozen=True, slots=True)
class Elements:
    """`[name]`, `[name=app]`, or `[*]`, which has no keys."""

    keys: tuple[ListKey, ...]

    def identify(self, element: Json) -> str | None:
        """Return an element's token, "" if it has none of the keys, or None if it is not selected."""
        parts = []
        for key in self.keys:
            if key.name in SCALAR_KEYS:
                image = key.name == "@image" and isinstance(element, str)
                value = overridden_image(element) if image else element
            else:
                value = lookup(element, key.fields)
            if value is ABSENT or value is None:
                if key.pattern is not None:
                    return None
                continue
            if key.pattern is not None:
                text = value if isinstance(value, str) else value_text(value)
                if not matches(key.pattern, text):
                    return None
            parts.append(f"{key.name}={value_text(value)}")
        return f"[{','.join(parts)}]" if parts else ""

    def selects(self, token: str) -> bool:
        """Whether the element that had this token is among these."""
        wanted = {key.name: key.pattern for key in self.keys if key.pattern is not None}
        found = (
            {each[1]: _unquote(each[2] or "") for each in _LIST_KEY.finditer(token[1:-1])} if wanted else {}
        )
        return all(name in found and matches(pattern, found[name]) for name, pattern in wanted.items())


Step: TypeAlias = Key | Keys | Descend | Elements

SCALAR_KEYS = ("@value", "@image")
"""Keys for lists of scalars: the element itself, or the image that it overrides."""


@dataclass(frozen=True, slots=True)
class Path:
    text: str
    steps: tuple[Step, ...]
    tokens: tuple[str, ...]
    leading_keys: tuple[str, ...]
    """The plain keys with which the path starts."""
    leading_addresses: tuple[str, ...]
    """The address after none, one, two ... of them."""


_QUOTED = r'"(?:[^"\\]|\\.)*"'
_TOKEN = re.compile(rf'\.[^.\[\]"\s]+|\[(?:{_QUOTED}|[^\[\]"])*\]')
_NAME = re.compile(r"[\w$*-]+")
_BARE_KEY = re.compile(r"[A-Za-z_][\w-]*", re.ASCII)
_BARE_VALUE = re.compile(r"(?!(?:true|false|null)$)[A-Za-z_][\w./:-]*", re.ASCII)
_LIST_KEY = re.compile(rf'\s*(@?[\w-]+(?:\.[\w-]+)*)\s*(?:=\s*({_QUOTED}|[^,"\s]+)\s*)?(,(?=.)|$)')
_QUOTE_HINT = 'quote a key that holds dots or slashes, as in metadata.labels["example.com/team"]'


def split(text: str) -> list[str]:
    """Split a path or an address into tokens such as `.spec` and `[name=app]`."""
    dotted = text if text.startswith("[") else "." + text
    tokens: list[str] = []
    position = 0
    while position < len(dotted):
        found = _TOKEN.match(dotted, position)
        if not found:
            rest = dotted[position:]
            if rest.startswith("["):
                raise PathError(f"the bracket or quote in {rest!r} is not closed", "close it")
            raise PathError(
                f"cannot read {(rest if position else text)!r}", "write keys with single dots: spec.selector"
            )
        tokens.append(found.group())
        position = found.end()
    return tokens


def address_tree(addresses: Iterable[str]) -> dict[str, dict[str, None]]:
    """Return the tokens that follow each of these addresses and each of their parents.

    Spelled out, an address's parents take the square of its length. So their sum is bounded.
    """
    children: dict[str, dict[str, None]] = {}
    room = 4 * MAX_TEXT
    for address in addresses:
        prefix = ""
        for token in split(address.removeprefix(".")):
            key_of(token)  # A badly quoted key is found here and not in mid-merge.
            children.setdefault(prefix, {})[token] = None
            prefix += token
            if prefix not in children and (room := room - len(prefix)) < 0:
                raise TooLarge("its addresses are too long and deep")
        children.setdefault(prefix, {})
    return children


def parse(text: str) -> Path:
    tokens = split(text)
    steps = tuple(_step(token) for token in tokens)
    if isinstance(steps[0], Elements):
        raise PathError("it starts with a list", "start with a key, as in spec.ports[name]")
    for index, step in enumerate(steps):
        if isinstance(step, Descend) and steps[index + 1 :] not in ((), (Elements(()),)):
            raise PathError("only [*] may follow **", "write spec.** or spec.**[*]")
    keys = tuple(step.name for step in takewhile(lambda step: type(step) is Key, steps) if type(step) is Key)
    return Path(text, steps, tuple(tokens), keys, tuple(accumulate(map(key_token, keys), initial="")))


def _step(token: str) -> Step:
    if token == ".**":
        return Descend()
    if token == "[*]":
        return Elements(())
    if token.startswith(".") and not _NAME.fullmatch(token[1:]):
        raise PathError(f"{token[1:]!r} is not a plain key", _QUOTE_HINT)
    if token.startswith("['"):
        raise PathError(f"{token} has single quotes", "use double quotes inside a path")
    name = key_of(token)
    if name is None:
        return Elements(_list_keys(token))
    return Keys(name) if "*" in name else Key(name)


def _list_keys(token: str) -> tuple[ListKey, ...]:
    body = token[1:-1]
    if re.fullmatch(r"\s*-?\d+\s*", body):
        raise PathError(
            f"{token} picks an element by position, which an insertion changes",
            "name its key, as in [name=app], or pair by content with [*]",
        )
    keys: list[ListKey] = []
    position = 0
    while position < len(body) or not keys:
        found = _LIST_KEY.match(body, position)
        if not found or (found[1].startswith("@") and found[1] not in SCALAR_KEYS):
            raise PathError(f"{token} names no list keys", f"write [name], [name=app] or [*]; {_QUOTE_HINT}")
        name, value = found[1], found[2]
        if any(key.name == name for key in keys):
            raise PathError(f"{token} names {name} twice", "name each key once")
        keys.append(ListKey(name, tuple(name.split(".")), _unquote(value) if value else None))
        position = found.end()
    return tuple(keys)


def _unquote(text: str) -> str:
    if not text.startswith('"'):
        return text
    try:
        return str(orjson.loads(text))
    except orjson.JSONDecodeError:
        raise PathError(f"{text} is not one quoted string", "quote it as in JSON") from None


def key_of(token: str) -> str | None:
    """Return the map key that a token names, or None if it names list elements."""
    if token.startswith("."):
        return token[1:]
    return _unquote(token[1:-1]) if token.startswith('["') else None


def key_token(name: str) -> str:
    return f".{name}" if _BARE_KEY.fullmatch(name) else f"[{orjson.dumps(name).decode()}]"


def value_text(value: Json) -> str:
    """Spell a list key's value for an address, so that 80 and "80" differ."""
    if isinstance(value, str) and _BARE_VALUE.fullmatch(value):
        return value
    text = canonical(value).decode()
    return orjson.dumps("json:" + text).decode() if isinstance(value, (list, dict)) else text


def is_within(address: str, prefix: str) -> bool:
    return address.startswith(prefix) and address[len(prefix) : len(prefix) + 1] in ("", ".", "[")


def select(value: Json, steps: tuple[Step, ...]) -> list[Json]:
    """Return every value that the steps reach in one object."""
    found = [value]
    for step in steps:
        if isinstance(step, Elements):
            lists = [node for node in found if isinstance(node, list)]
            found = [item for node in lists for item in node if step.identify(item) is not None]
        elif isinstance(step, Key):
            found = [node[step.name] for node in found if isinstance(node, dict) and step.name in node]
        elif isinstance(step, Keys):
            maps = [node for node in found if isinstance(node, dict)]
            found = [item for node in maps for key, item in node.items() if matches(step.pattern, key)]
    return found


def overlap(one: Path, other: Path) -> bool:
    """Whether some field is at or below both."""
    for a, b in zip(one.steps, other.steps, strict=False):
        if isinstance(a, Descend) or isinstance(b, Descend):
            break
        if isinstance(a, Elements) and isinstance(b, Elements):
            pairs = [(x.pattern or "*", y.pattern or "*") for x in a.keys for y in b.keys if x.name == y.name]
        elif isinstance(a, Elements) or isinstance(b, Elements):
            return False
        else:
            pairs = [
                (a.name if isinstance(a, Key) else a.pattern, b.name if isinstance(b, Key) else b.pattern)
            ]
        if not all(matches(x, y) or matches(y, x) for x, y in pairs):
            return False
    return True
