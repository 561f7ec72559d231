"""Counting how often each field changes hands."""

import secrets
import threading
import zlib
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import orjson

from webhook.core.digests import short_digest
from webhook.core.managed_fields import Manager
from webhook.core.values import ABSENT, Json, canonical
from webhook.fights.changes import UNKNOWN, Change, Comparison

HIDDEN = "<hidden>"

_MAX_FIELDS = 100_000
"""Past this the oldest quiet fields are forgotten, so that a busy cluster cannot fill the memory."""
_REMEMBERED_VALUES = 8
_SALT = secrets.token_bytes(16)


class Subject(NamedTuple):
    resource: str
    namespace: str
    name: str


class Side(NamedTuple):
    manager: Manager
    value: Json
    guessed: bool


class Contest(NamedTuple):
    """One field that flips between two writers."""

    subject: Subject
    address: tuple[str, ...]
    path: str
    sides: tuple[Side, Side]
    flips: int


@dataclass(slots=True)
class _History:
    last: Side
    other: Side | None = None
    path: str = ""
    flips: int = 0
    insisted: bool = False
    """Some flip brought back an earlier value. Writers that only move a value onward are not fighting."""
    values: list[int] = field(default_factory=list)


def pack(obj: Json, secret: bool) -> bytes:
    """Return what can be fought over, compressed. A Secret's values do not get past this point."""
    metadata = obj["metadata"]
    kept = {key: metadata.get(key) for key in ("uid", "labels", "annotations")}
    entries = metadata.get("managedFields") or ()
    kept["managedFields"] = [entry for entry in entries if entry.get("subresource") != "status"]
    rest = {
        key: value for key, value in obj.items() if key not in ("apiVersion", "kind", "metadata", "status")
    }
    if secret:
        rest["data"], kept["annotations"] = _masked(rest.get("data")), _masked(kept["annotations"])
    return zlib.compress(canonical(rest | {"metadata": kept}), 1)


def _masked(values: dict[str, str] | None) -> dict[str, str]:
    return {key: short_digest(_SALT + canonical(value), 9) for key, value in (values or {}).items()}


class Tally:
    def __init__(self, min_flips: int) -> None:
        self.writes = 0
        self._min_flips = min_flips
        self._quiet: dict[tuple[Subject, tuple[str, ...]], _History] = {}
        self._fought: dict[tuple[Subject, tuple[str, ...]], _History] = {}
        self._lock = threading.Lock()

    def observe(self, subject: Subject, old: bytes | None, new: bytes | None) -> None:
        """Take two packed versions of an object."""
        if old is None or new is None:
            return
        before, after = (orjson.loads(zlib.decompress(packed)) for packed in (old, new))
        if before["metadata"]["uid"] != after["metadata"]["uid"]:
            return
        changes = list(Comparison(before, after).changes())
        with self._lock:
            self.writes += 1
            for change in changes:
                self._count((subject, change.address), change)

    def _count(self, key: tuple[Subject, tuple[str, ...]], change: Change) -> None:
        history = self._fought.get(key) or self._quiet.pop(key, None)
        if history is None:
            history = _History(
                Side(change.previous, ABSENT, False), path=change.path, values=[_mark(change.old)]
            )
        mark = _mark(change.new)
        if change.writer.name != history.last.manager.name or (
            not history.flips and change.writer is UNKNOWN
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

    def contests(self) -> list[Contest]:
        with self._lock:
            fought = [(key, replace(self._fought[key])) for key in sorted(self._fought)]
        found = []
        for (subject, address), history in fought:
            first, second = sorted(
                (history.other or history.last, history.last), key=lambda side: side.manager
            )
            if subject.resource == "secrets":
                first, second = (
                    s if s.value is ABSENT else s._replace(value=HIDDEN) for s in (first, second)
                )
            found.append(Contest(subject, address, history.path, (first, second), history.flips))
        return found


def _mark(value: Json) -> int:
    return 0 if value is ABSENT else hash(canonical(value))
