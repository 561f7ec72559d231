"""Holds, and the annotation that stores them. docs/internals.md has its keys."""

import json
import re
import time
from bisect import bisect_left
from collections.abc import Callable, Mapping
from enum import StrEnum
from typing import NamedTuple

import orjson

from webhook.core.digests import pack, unpack
from webhook.core.limits import TooLarge
from webhook.core.paths import PathError, address_tree
from webhook.core.values import ABSENT, Json, canonical, metadata_map

HELD = "fieldkeeper.io/held"
RELEASE = "fieldkeeper.io/release"
ALLOW = "fieldkeeper.io/allow"
PROBE = "fieldkeeper.io/probe"
IGNORE = "fieldkeeper.io/ignore"
KEEP, KEEP_FOR = "fieldkeeper.io/keep", "fieldkeeper.io/keep-for"
HOLD = "fieldkeeper.io/hold"
"""It asks for a manual hold, in a write by HOLD_MANAGER, and is never stored by that."""
RESTORED = "fieldkeeper.io/restored"
"""The holds that a new object came with. They keep nothing, and only tell what no deployer may own."""

PURGE_MANAGER = "fieldkeeper-release"
"""The one field manager whose removal of holds is not undone. Anyone may give holds up."""
HOLD_MANAGER = "fieldkeeper-hold"
HAND_BACK_MANAGER = "fieldkeeper"
PROBE_MANAGER = "fieldkeeper-probe"
"""Its writes to `/scale` are undone, which shows that the webhook is called."""
IGNORE_MANAGER = "fieldkeeper-ignore"
"""It owns an ignore label that a person has set."""
TRIAL_MANAGER = "fieldkeeper-trial"
"""Its dry runs are left alone: they try a merge."""

VERSION = 1
MAX_HELD_BYTES = 16 * 1024
"""Of the holds of one object. What they take is missing for a write that the webhook does not see."""
_MAX_SHOWN_BYTES, _SHOWN_START = 200, 80
PENDING = "?"
"""As a hold's `stored`: the digest of whatever the write ends up storing."""
_STORED_AS = {"gits_last": "displaced", "leaf_digests": "shape", "respelled": "nudged"}
"""Any other key of the annotation has the name that it has here."""
_spaced = json.JSONEncoder(ensure_ascii=False, sort_keys=True).encode
_TOKEN_START = re.compile(r"[.\[]|\Z")


def is_ignored(obj: Json) -> bool:
    return metadata_map(obj, "labels").get(IGNORE) == "true"


class DamagedHolds(ValueError):
    pass


class Evidence(StrEnum):
    """What shows that a live value is worth keeping. The values are those that `explain` prints."""

    HOLD = "hold"
    OWNERS = "managedFields"
    WATCH = "watch"
    PIN = "pin"
    GUESS = "guess"
    """In audit mode: the controller wrote it, and Git's last value is not known."""


class Hold(NamedTuple):
    of: str
    stored: str
    """Digest of the value that the hold was made for."""
    gits_last: tuple[str, ...]
    """Digests of the forms in which Git's last value can arrive; none if it is not known."""
    leaf_digests: str = ""
    """Digests of that value's leaves, to tell them from the controller's."""
    created: int = 0
    """How many of the field's parents the controller made, and so may be made again."""
    value: Json = ABSENT
    """Git's last value itself, only where it must be handed back. None hands its absence back."""
    appliers: tuple[str, ...] = ()
    """The deployers that declare the field server-side, as managedFields may no longer show."""
    mixed: bool = False
    """Others had written to the field, so Git's last value may have had more to it."""
    taken: str = ""
    """Digests of the paths that they declare and the controller has changed, in a field of many leaves."""
    by: str = ""
    """The controller's field manager."""
    applied: str = ""
    """Digests of the paths that it applied in another's place. The hold lasts while it applies them all."""
    via: str = ""
    """The name by which the hold lingers, if that is not the object's own."""
    source: tuple[str, ...] = ()
    """The deployers that Git's last value came from, on an object that others deploy as well."""
    late: bool = False
    """The controller may have made the value from one that Git has changed since."""
    guarded: bool = False
    """A deployer that applies unforced owns the controller's value, so no outage may let it through."""
    annotations: tuple[str, ...] = ()
    """Those that the controller added in the same write, which are kept with the field."""
    overridden: bool = False
    """Git has changed the field since the hold was made, and that is not in effect."""
    account: str = ""
    since: str = ""
    """When that account took the field."""
    git: Json = ABSENT
    """Git's value for people to read: see `summary`. No value is kept or let go by these three."""
    evidence: Evidence = Evidence.HOLD
    """Any other than HOLD: the hold is only implied, and is not stored."""

    @property
    def leaves(self) -> set[str]:
        return unpack(self.leaf_digests)

    @property
    def can_hand_back(self) -> bool:
        return self.value is not ABSENT

    @property
    def is_implied(self) -> bool:
        return self.evidence is not Evidence.HOLD

    def essence(self) -> "Hold":
        """Leave out what only goes along with a write, and is never the cause of one."""
        return self._replace(account="", since="", git=self.git if self.overridden else ABSENT)


class Holds(NamedTuple):
    """What the annotation says. Its maps are never changed."""

    holds: Mapping[str, Hold] = {}
    doubted: tuple[str, ...] = ()
    """Field managers of controllers under which another user has applied. They are no evidence."""
    targets: Mapping[str, str] = {}
    """What each reference's target was when the controller last had cause to look."""
    respelled: bool = False
    """A reference is stored in its other spelling, which has triggered a reconcile."""
    recheck: bool = False
    """Differs from what a deployer that replaces has recorded, so that its next deploy is sent."""
    removed: Mapping[str, str] = {}
    """Digests of the leaves that Git has taken out of a field since the controller last wrote it."""
    replicas: str = ""
    """Git's `spec.replicas`. A `?` follows a count that may only be the default."""
    counter: str = ""
    """The deployer that has applied that count."""
    scaler: str = ""
    """Who has scaled, where a forced apply has taken the count from that entry and the rule names nobody."""
    keyed: bool = False
    """The digests of values are keyed, as a Secret's must be."""
    origin: str = ""
    """The namespace, name and uid of the object that the digests were made for."""
    seen: str = ""
    """The latest time in a deployer's entry that the webhook has seen."""
    write: str = ""
    """A digest of that write."""
    inherited: bool = False
    """The holds come from a release that kept no `seen`."""
    moved: str = ""
    """A deployer's move to another API version, which it stores only if it sees a difference."""
    manual: Mapping[str, str] = {}
    """A manual hold's `account`, `reason`, `paths`, `released` and `since`, and either `until` or `ended`."""

    @property
    def is_empty(self) -> bool:
        """Whether there is nothing to store."""
        return not any(
            (self.holds, self.doubted, self.targets, self.removed, self.replicas, self.moved, self.manual)
        )

    def without_record(self) -> "Holds":
        """Leave out what only goes along with a write, and is never the cause of one."""
        holds = {at: hold.essence() for at, hold in self.holds.items()}
        return self._replace(holds=holds, origin="", seen="", write="", inherited=False, moved="")

    def without_count(self) -> "Holds":
        return self._replace(replicas="", counter="", scaler="")

    def with_key(self, keyed: Callable[[str], str]) -> "Holds":
        """Key the digests that a release stored without. That takes none of the values."""
        holds = {
            at: hold._replace(
                stored=keyed(hold.stored),
                gits_last=tuple(map(keyed, hold.gits_last)),
                leaf_digests=pack(map(keyed, unpack(hold.leaf_digests))),
            )
            for at, hold in self.holds.items()
        }
        return self if self.keyed else self._replace(holds=holds, removed={}, write="", keyed=True)


NO_HOLDS = Holds()
Addresses = dict[str, dict[str, None]]
"""The tokens that follow each held address and each of its parents."""


def decode(text: str | None) -> tuple[Holds, Addresses]:
    if text is None:
        return NO_HOLDS, {}
    try:
        document = orjson.loads(text)
    except orjson.JSONDecodeError:
        raise DamagedHolds("it is not JSON") from None
    if not isinstance(document, dict) or not isinstance(document.get("holds"), dict):
        raise DamagedHolds("it has no holds")
    if type(document.get("v")) is not int or document["v"] != VERSION:
        raise DamagedHolds(f"its format is not version {VERSION}")
    holds = {internal(at): _hold(entry) for at, entry in document.pop("holds").items()}
    try:
        return Holds(holds, **_typed(document, _OTHER_KEYS)), address_tree(holds)
    except PathError:
        raise DamagedHolds("a hold has a bad address") from None
    except TooLarge as error:
        raise DamagedHolds(str(error)) from None


def _keys(blank: Hold | Holds, but: tuple[str, ...]) -> dict[str, tuple[str, type]]:
    """Return the name and the type of each field, by its key in the annotation."""
    fields = blank._asdict().items()
    return {_STORED_AS.get(name, name): (name, type(value)) for name, value in fields if name not in but}


_HOLD_KEYS = _keys(Hold("", "", ()), but=("value", "git", "evidence"))
_OTHER_KEYS = _keys(NO_HOLDS, but=("holds",))


def _hold(entry: Json) -> Hold:
    if type(entry) is not dict or not entry.keys() >= {"of", "stored", "displaced"}:
        raise DamagedHolds("a hold lacks a field")
    # Release 0.1.0 named only those that the controller had deleted.
    entry = {"taken": entry["deleted"]} | entry if "deleted" in entry else entry
    return Hold(value=entry.get("value", ABSENT), git=entry.get("git", ABSENT), **_typed(entry, _HOLD_KEYS))


def _typed(given: dict[str, Json], known: dict[str, tuple[str, type]]) -> dict[str, Json]:
    """Return the known keys by their names. Each must have its type, and a list or map must be of texts."""
    found = {}
    for key, value in given.items():
        if key in known:
            name, kind = known[key]
            value = found[name] = tuple(value) if type(value) is list else value
            texts = value.values() if type(value) is dict else value if type(value) is tuple else ()
            if type(value) is not kind or (texts and set(map(type, texts)) != {str}):
                raise DamagedHolds(f"{key} has the wrong type")
    return found


def encode(holds: Holds) -> str | None:
    """Where room is short, what is only for people goes first."""
    if holds.is_empty:
        return None
    document = {_STORED_AS.get(key, key): value for key, value in holds._asdict().items() if value}
    for shown in (3, 2, 0):
        entries = {at.removeprefix("."): _entry(hold, shown) for at, hold in holds.holds.items()}
        text = canonical(document | {"v": VERSION, "holds": entries})
        if len(text) <= MAX_HELD_BYTES:
            break
    return text.decode()


def _entry(hold: Hold, shown: int) -> orjson.Fragment:
    """What is for people comes last, and has a space after each colon.

    So nothing in it is taken for a key of the annotation by the match conditions, which read that as text.
    """
    entry: dict[str, Json] = {"stored": "", "displaced": (), "of": hold.of}
    entry |= {key: value for key, (name, _) in _HOLD_KEYS.items() if (value := getattr(hold, name))}
    entry |= {} if hold.value is ABSENT else {"value": hold.value}
    facts = [(key, entry.pop(key, ABSENT)) for key in ("account", "since")] + [("git", hold.git)]
    texts = (f',"{key}":{_spaced(value)}' for key, value in facts[:shown] if value is not ABSENT)
    return orjson.Fragment(canonical(entry)[:-1] + "".join(texts).encode() + b"}")


def summary(value: Json) -> Json:
    """Return a value as a hold shows it: null if it is absent, and its start and size if it is large."""
    if value is ABSENT or (size := len(canonical(value))) <= _MAX_SHOWN_BYTES:
        return None if value is ABSENT else value
    text = value if type(value) is str else canonical(value)[: 4 * _SHOWN_START].decode(errors="ignore")
    return f"{text[:_SHOWN_START]}... ({size:,} bytes)"


def timestamp(seconds: float) -> str:
    """As Kubernetes spells one, so that the order of the texts is that of the times."""
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(seconds))


def internal(address: str) -> str:
    """Inside the core an address is its tokens joined, so it starts with a dot or a bracket."""
    return address if address.startswith("[") else "." + address


class Released:
    """The addresses in the release annotation, in a form that answers without a scan of them all."""

    def __init__(self, text: str) -> None:
        self._all = {internal(line) for line in text.splitlines() if line}
        self._sorted, self._lengths = sorted(self._all), set(map(len, self._all))

    def above(self, address: str) -> bool:
        """Whether the address itself or a parent is marked."""
        ends = self._lengths.intersection(map(re.Match.start, _TOKEN_START.finditer(address)))
        return ".*" in self._all or any(address[:end] in self._all for end in ends)

    def below(self, address: str) -> list[str]:
        """Return the marked parts of an address. `/` follows `.`, and a backslash follows `[`."""
        found = [bisect_left(self._sorted, address + letter) for letter in "./[\\"]
        return self._sorted[found[0] : found[1]] + self._sorted[found[2] : found[3]]
