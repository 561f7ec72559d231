"""Holds, and the annotation that stores them."""

from collections.abc import Mapping
from functools import lru_cache
from typing import NamedTuple

import orjson

from webhook.core.paths import PathError, key_of, split
from webhook.core.values import ABSENT, Json, canonical

HELD = "fieldkeeper.io/held"
RELEASE = "fieldkeeper.io/release"
ALLOW = "fieldkeeper.io/allow"
PROBE = "fieldkeeper.io/probe"
IGNORE = "fieldkeeper.io/ignore"

PURGE_MANAGER = "fieldkeeper-release"
"""The one field manager whose removal of the annotations is not undone. Anyone may give holds up."""

VERSION = 1
_CACHED_LENGTH = 2048


class DamagedHolds(ValueError):
    pass


class Hold(NamedTuple):
    of: str
    stored: str
    """Digest of the value that the hold was made for."""
    displaced: tuple[str, ...]
    """Digests of the forms in which the deployer's value can arrive; none if it is not known."""
    shape: str = ""
    """Short marks of the displaced value's leaves, to tell them from what a merge leaves around them."""
    created: int = 0
    """How many of the field's parents the controller made, and so may be made again."""
    value: Json = ABSENT
    """The displaced value itself, only where it must be handed back."""
    appliers: tuple[str, ...] = ()
    """Who applied a field that the controller deleted, which managedFields can no longer show."""


class Holds:
    """The holds of one object by address, and the address tree that leads to them. Never changed."""

    __slots__ = ("by_address", "children")

    def __init__(self, by_address: dict[str, Hold]) -> None:
        self.by_address = by_address
        self.children: dict[str, dict[str, None]] = {}
        for address in by_address:
            prefix = ""
            for token in split(address.removeprefix(".")):
                key_of(token)  # A badly quoted key is damage; find it here and not in mid-merge.
                self.children.setdefault(prefix, {})[token] = None
                prefix += token
            self.children.setdefault(prefix, {})


NO_HOLDS = Holds({})


def decode(text: str | None) -> Holds:
    if text is None:
        return NO_HOLDS
    return _decode_cached(text) if len(text) <= _CACHED_LENGTH else _decode(text)


def _decode(text: str) -> Holds:
    try:
        document = orjson.loads(text)
    except orjson.JSONDecodeError:
        raise DamagedHolds("it is not JSON") from None
    if not isinstance(document, dict) or not isinstance(document.get("holds"), dict):
        raise DamagedHolds("it has no holds")
    if type(document.get("v")) is not int or document["v"] != VERSION:
        raise DamagedHolds(f"its format is not version {VERSION}")
    try:
        return Holds({internal(address): _hold(entry) for address, entry in document["holds"].items()})
    except PathError:
        raise DamagedHolds("a hold has a bad address") from None


_decode_cached = lru_cache(maxsize=256)(_decode)


def _hold(entry: Json) -> Hold:
    match entry:
        case {"of": str(of), "stored": str(stored), "displaced": list(displaced)}:
            shape, created = entry.get("shape", ""), entry.get("created", 0)
            value, appliers = entry.get("value", ABSENT), entry.get("appliers", [])
            texts = type(appliers) is list and all(type(t) is str for t in (shape, *displaced, *appliers))
            if texts and type(created) is int:
                return Hold(of, stored, tuple(displaced), shape, created, value, tuple(appliers))
    raise DamagedHolds("a hold lacks a field or has one of the wrong type")


def internal(address: str) -> str:
    """Inside the core an address is its tokens joined, so it starts with a dot or a bracket."""
    return address if address.startswith("[") else "." + address


def encode(holds: Mapping[str, Hold]) -> str | None:
    if not holds:
        return None
    entries = {}
    for address, hold in holds.items():
        entry = {"of": hold.of, "stored": hold.stored, "displaced": hold.displaced}
        optional: dict[str, Json] = {"shape": hold.shape, "created": hold.created, "appliers": hold.appliers}
        optional = {key: value for key, value in optional.items() if value}
        if hold.value is not ABSENT:
            optional["value"] = hold.value
        entries[address.removeprefix(".")] = entry | optional
    return canonical({"v": VERSION, "holds": entries}).decode()
