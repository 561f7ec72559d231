"""Counting how often each field changes hands, and remembering the writes that did it."""

import secrets
import threading
import zlib
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import orjson
from cachetools import LRUCache

from webhook.core.digests import short_digest
from webhook.core.holds import KEEP, KEEP_FOR
from webhook.core.managed_fields import Manager
from webhook.core.values import ABSENT, Json, canonical
from webhook.fights.changes import UNKNOWN, Address, Change, Comparison

HIDDEN = "<hidden>"

_MAX_FIELDS = 100_000
"""Past this the oldest quiet fields are forgotten, so that a busy cluster cannot fill the memory."""
MAX_REMEMBERED_BYTES = 32 << 20
"""Past this, the object that was written longest ago loses its remembered writes, and so its suggestion."""
_REMEMBERED_WRITES = 12
_REMEMBERED_VALUES = 8
_SALT = secrets.token_bytes(16)


class Subject(NamedTuple):
    resource: str
    namespace: str
    name: str

    @property
    def label(self) -> str:
        return f"{self.resource}/{self.name}" + (f" in {self.namespace}" if self.namespace else "")


class Side(NamedTuple):
    manager: Manager
    value: Json
    guessed: bool


class Contest(NamedTuple):
    """One field that flips between two writers."""

    subject: Subject
    address: Address
    sides: tuple[Side, Side]
    flips: int


class Write(NamedTuple):
    """Two packed versions of an object."""

    old: bytes
    new: bytes
    writer: Manager


@dataclass(slots=True)
class _History:
    last: Side
    other: Side | None = None
    family: Address = ()
    flips: int = 0
    insisted: bool = False
    """Some flip brought back an earlier value. Writers that only move a value onward are not fighting."""
    values: list[int] = field(default_factory=list)


def pack(obj: Json, secret: bool) -> bytes:
    """Return what can be fought over, compressed. A Secret's values do not get past this point."""
    metadata = obj["metadata"]
    kept = {key: metadata.get(key) for key in ("uid", "labels", "annotations", "ownerReferences")}
    entries = metadata.get("managedFields") or ()
    kept["managedFields"] = [entry for entry in entries if entry.get("subresource") != "status"]
    rest = {
        key: value for key, value in obj.items() if key not in ("apiVersion", "kind", "metadata", "status")
    }
    if secret:
        annotations = kept["annotations"] or {}
        own = {key: annotations[key] for key in (KEEP, KEEP_FOR) if key in annotations}
        kept["annotations"] = _masked(annotations) | own
        if "data" in rest:
            rest["data"] = _masked(rest["data"])
    return zlib.compress(canonical(rest | {"metadata": kept}), 1)


def unpack(packed: bytes) -> Json:
    return orjson.loads(zlib.decompress(packed))


def _masked(values: dict[str, str] | None) -> dict[str, str]:
    return {key: short_digest(_SALT + canonical(value), 9) for key, value in (values or {}).items()}


class Tally:
    def __init__(self, min_flips: int) -> None:
        self.writes = 0
        self._min_flips = min_flips
        self._quiet: dict[tuple[Subject, Address], _History] = {}
        self._fought: dict[tuple[Subject, Address], _History] = {}
        self._remembered = LRUCache[Subject, tuple[Write, ...]](MAX_REMEMBERED_BYTES, _size)
        self._lock = threading.Lock()

    def observe(self, subject: Subject, old: bytes | None, new: bytes | None) -> None:
        """Take two packed versions of an object."""
        if old is None or new is None:
            return
        before, after = unpack(old), unpack(new)
        if before["metadata"]["uid"] != after["metadata"]["uid"]:
            return
        comparison = Comparison(before, after)
        changes = comparison.changes()
        with self._lock:
            self.writes += 1
            flips = [self._count_with_family(subject, change) for change in changes]
            # Most fields change hands only once. A fight's last two flips make a round.
            contested = max(flips, default=0) >= min(2, self._min_flips - 1)
            if contested or (not changes and subject in self._remembered):
                write = Write(old, new, changes[0].writer if changes else comparison.active())
                writes = (*self._remembered.get(subject, ()), write)[-_REMEMBERED_WRITES:]
                with suppress(ValueError):  # These alone would take more than all the room.
                    self._remembered[subject] = writes

    def remembered(self, subject: Subject) -> tuple[Write, ...]:
        """Return the last writes to those fields of an object that keep changing hands."""
        with self._lock:
            return self._remembered.get(subject, ())

    def _count_with_family(self, subject: Subject, change: Change) -> int:
        """Return the flips so far. What comes under a new key each time is counted for its family."""
        history = self._count(subject, change)
        if change.family == change.address:
            return history.flips
        adder = history.other
        came_and_went = change.new is ABSENT and history.flips == 2 and history.values[0] == _mark(ABSENT)
        # An unknown writer may be the one that added it.
        if adder and came_and_went and change.writer != UNKNOWN:
            address = change.family
            self._count(subject, Change(address, address, ABSENT, change.old, UNKNOWN, adder.manager, False))
            self._count(subject, change._replace(address=address))
        family = self._fought.get((subject, change.family)) or self._quiet.get((subject, change.family))
        return max(history.flips, family.flips if family else 0)

    def _count(self, subject: Subject, change: Change) -> _History:
        key = subject, change.address
        history = self._fought.get(key) or self._quiet.pop(key, None)
        if history is None:
            history = _History(
                Side(change.previous, ABSENT, False), family=change.family, values=[_mark(change.old)]
            )
        mark = _mark(change.new)
        if change.writer.name != history.last.manager.name or (
            not history.flips and change.writer == UNKNOWN
        ):
            history.flips += 1
            history.insisted = history.insisted or mark in history.values
            history.other = history.last._replace(value=change.old)
        # Most fields change once. Their values are not worth the memory.
        history.last = Side(change.writer, change.new if history.insisted else ABSENT, change.guessed)
        if history.other and not history.insisted:
            history.other = history.other._replace(value=ABSENT)
        history.values = [*history.values, mark][-_REMEMBERED_VALUES:]
        if history.insisted and history.flips >= self._min_flips:
            self._fought[key] = history
        else:
            self._quiet[key] = history
            if len(self._quiet) > _MAX_FIELDS:
                del self._quiet[next(iter(self._quiet))]
        return history

    def contests(self) -> list[Contest]:
        with self._lock:
            fought = [(key, replace(self._fought[key])) for key in sorted(self._fought)]
        found = []
        families = {(subject, each.family) for (subject, address), each in fought if each.family != address}
        for (subject, address), history in fought:
            if (subject, address) in families:
                continue
            first, second = sorted(
                (history.other or history.last, history.last), key=lambda side: side.manager
            )
            if subject.resource == "secrets":
                first, second = (
                    s if s.value is ABSENT else s._replace(value=HIDDEN) for s in (first, second)
                )
            found.append(Contest(subject, address, (first, second), history.flips))
        return found


def _size(writes: tuple[Write, ...]) -> int:
    return sum(len(write.old) + len(write.new) for write in writes)


def _mark(value: Json) -> int:
    return 0 if value is ABSENT else hash(canonical(value))
