"""Holds, and the annotation that stores them."""

from collections.abc import Collection, Mapping
from threading import Lock
from typing import NamedTuple

import orjson
from cachetools import LRUCache, cached

from webhook.core.limits import TooLarge
from webhook.core.paths import PathError, address_tree
from webhook.core.values import ABSENT, Json, canonical, metadata_map

HELD = "fieldkeeper.io/held"
RELEASE = "fieldkeeper.io/release"
ALLOW = "fieldkeeper.io/allow"
PROBE = "fieldkeeper.io/probe"
IGNORE = "fieldkeeper.io/ignore"
KEEP, KEEP_FOR = "fieldkeeper.io/keep", "fieldkeeper.io/keep-for"
RESTORED = "fieldkeeper.io/restored"
"""The holds that a new object came with. They keep nothing, and only tell what no deployer may own."""

PURGE_MANAGER = "fieldkeeper-release"
"""The one field manager whose removal of the annotations is not undone. Anyone may give holds up."""

HAND_BACK_MANAGER = "fieldkeeper"
PROBE_MANAGER = "fieldkeeper-probe"
"""Its writes to `/scale` are undone, which shows that the webhook is called."""
TRIAL_MANAGER = "fieldkeeper-trial"
"""Its dry runs are left alone: they try a merge."""

VERSION = 1
_CACHED_LENGTH = 2048
_CACHED_CHARACTERS = 500_000
"""Requests choose what is cached, so its size is bounded and not its count."""


def is_ignored(obj: Json) -> bool:
    return metadata_map(obj, "labels").get(IGNORE) == "true"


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
    """The displaced value itself, only where it must be handed back. None hands its absence back."""
    appliers: tuple[str, ...] = ()
    """Who had applied what the controller deleted, as managedFields can no longer show."""
    mixed: bool = False
    """The displaced value had parts that were not a deployer's, so Git's value is not known exactly."""
    deleted: str = ""
    """Marks of the leaves that they had applied, where it deleted only some."""
    by: str = ""
    """The controller's field manager, where it applied the unit or the policy does not tell it."""
    applied: str = ""
    """Marks of the leaves that it applied in another's place. The hold lasts while it applies them all."""
    via: str = ""
    """The name by which the hold lingers, if that is not the object's own."""


_TEXTS = Hold._fields[Hold._fields.index("deleted") :]


class Annex(NamedTuple):
    """What the annotation says of the object as a whole. Its maps are never changed."""

    origin: str = ""
    """The namespace, name and uid of the object that the digests were made for."""
    targets: Mapping[str, str] = {}
    """What each reference's target was when the controller last had cause to look."""
    nudged: bool = False
    """A reference is stored in its other spelling."""
    removed: Mapping[str, str] = {}
    """Marks of what Git has removed from a list since the controller last wrote it."""
    replicas: str = ""
    """The deployer's `spec.replicas`, in case a controller writes through `/scale`."""


_NO_ANNEX = Annex()


class Holds:
    """The holds of one object by address, and the address tree that leads to them. Never changed."""

    __slots__ = ("annex", "by_address", "children", "doubted", "writers")

    def __init__(
        self, by_address: dict[str, Hold], doubted: frozenset[str] = frozenset(), annex: Annex = _NO_ANNEX
    ) -> None:
        self.annex = annex
        self.by_address = by_address
        self.writers = frozenset(hold.of for hold in by_address.values())
        self.doubted = doubted
        """Field managers of controllers under which another user has applied. They are no evidence."""
        self.children = address_tree(by_address)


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
    doubted = document.get("doubted", [])
    if type(doubted) is not list or not all(type(name) is str for name in doubted):
        raise DamagedHolds("doubted is not a list of names")
    try:
        holds = {internal(at): _hold(entry) for at, entry in document["holds"].items()}
        return Holds(holds, frozenset(doubted), _annex(document))
    except PathError:
        raise DamagedHolds("a hold has a bad address") from None
    except TooLarge as error:
        raise DamagedHolds(str(error)) from None


def _size(holds: Holds) -> int:
    return _CACHED_LENGTH + sum(map(len, holds.children))


@cached(LRUCache(_CACHED_CHARACTERS, _size), lock=Lock())
def _decode_cached(text: str) -> Holds:
    return _decode(text)


def _annex(document: Json) -> Annex:
    given = {key: document[key] for key in Annex._fields if key in document}
    for key, value in given.items():
        texts = value.values() if type(value) is dict else ()
        if type(value) is not type(getattr(_NO_ANNEX, key)) or not all(type(text) is str for text in texts):
            raise DamagedHolds(f"{key} has the wrong type")
    return Annex(**given)


def _hold(entry: Json) -> Hold:
    match entry:
        case {"of": str(of), "stored": str(stored), "displaced": list(displaced)}:
            shape, created = entry.get("shape", ""), entry.get("created", 0)
            value, appliers = entry.get("value", ABSENT), entry.get("appliers", [])
            mixed, rest = entry.get("mixed", False), [entry.get(key, "") for key in _TEXTS]
            texts = (shape, *rest, *displaced, *appliers) if type(appliers) is list else (None,)
            if type(created) is int and type(mixed) is bool and all(type(text) is str for text in texts):
                return Hold(
                    of, stored, tuple(displaced), shape, created, value, tuple(appliers), mixed, *rest
                )
    raise DamagedHolds("a hold lacks a field or has one of the wrong type")


def internal(address: str) -> str:
    """Inside the core an address is its tokens joined, so it starts with a dot or a bracket."""
    return address if address.startswith("[") else "." + address


def encode(holds: Mapping[str, Hold], doubted: Collection[str] = (), annex: Annex = _NO_ANNEX) -> str | None:
    if not (holds or doubted or annex.targets or annex.removed or annex.replicas):
        return None
    entries = {}
    for address, hold in holds.items():
        entry = {"of": hold.of, "stored": hold.stored, "displaced": hold.displaced}
        named = zip(Hold._fields[3:], hold[3:], strict=True)
        optional = {key: value for key, value in named if value and value is not ABSENT}
        if hold.value is not ABSENT:
            optional["value"] = hold.value
        entries[address.removeprefix(".")] = entry | optional
    document = {key: value for key, value in zip(annex._fields, annex, strict=True) if value}
    document |= {"v": VERSION, "holds": entries}
    return canonical(document | {"doubted": sorted(doubted)} if doubted else document).decode()
