"""Reading and repairing `metadata.managedFields`.

The API server moves ownership before admission and does not recompute it afterwards, so a kept value
would otherwise belong to the writer that tried to overwrite it, or to nobody.
"""

from collections.abc import Iterable, Iterator
from typing import NamedTuple, TypeAlias

import orjson

from webhook.core.draft import Draft
from webhook.core.values import ABSENT, Json, Location, canonical, lookup

FieldSet: TypeAlias = dict[str, Json]
"""A FieldsV1 tree. An empty node is a member; "." makes a node with children a member too."""


class Manager(NamedTuple):
    """What identifies a managedFields entry. The API version counts only for updates."""

    name: str
    operation: str
    subresource: str = ""
    version: str = ""


class Claim(NamedTuple):
    """Where a field stands in a FieldsV1 tree. Not `exact`: it lies inside the atomic value at `steps`."""

    steps: tuple[str, ...]
    exact: bool


def _entries(obj: Json) -> dict[Manager, Json]:
    entries = {}
    for entry in (obj.get("metadata") or {}).get("managedFields") or ():
        operation = entry.get("operation", "")
        version = entry.get("apiVersion", "") if operation == "Update" else ""
        entries[Manager(entry.get("manager", ""), operation, entry.get("subresource", ""), version)] = entry
    return entries


def subtree(fields: FieldSet | None, steps: tuple[str, ...]) -> FieldSet | None:
    for step in steps:
        if fields is None:
            return None
        fields = fields.get(step)
    return fields


def members(fields: FieldSet, prefix: tuple[str, ...] = ()) -> Iterator[tuple[str, ...]]:
    if not fields:
        yield prefix
    for step, child in fields.items():
        yield from members(child, prefix if step == "." else (*prefix, step))


def gains(old: FieldSet | None, new: FieldSet) -> bool:
    if old is None:
        return True
    return old != new and any(step != "." and gains(old.get(step), child) for step, child in new.items())


def _union(a: FieldSet | None, b: FieldSet) -> FieldSet:
    if a is None or a == b:
        return b
    a, b = a or {".": {}}, b or {".": {}}
    return a | {step: _union(a.get(step), child) for step, child in b.items()}


def _sorted(fields: FieldSet) -> FieldSet:
    """The API server compares FieldsV1 as bytes, so in any order but its own the next apply is a write."""
    steps = sorted(fields, key=_rank) if len(fields) > 1 else fields
    return {step: _sorted(fields[step]) if fields[step] else fields[step] for step in steps}


def _rank(step: str) -> tuple[int, Json]:
    kind = ".fkvi".find(step[:1])
    return kind, step if kind < 2 else _value_rank(orjson.loads(step[2:]))


def _value_rank(value: Json) -> tuple[int, Json]:
    if isinstance(value, dict):
        return 4, [(key, _value_rank(item)) for key, item in sorted(value.items())]
    if isinstance(value, list):
        return 3, [_value_rank(item) for item in value]
    if value is None:
        return 5, 0
    return 2 if isinstance(value, bool) else 1 if isinstance(value, str) else 0, value


class Ownership:
    def __init__(self, old: Json, new: Json) -> None:
        self._old_entries, self._new_entries = _entries(old), _entries(new)
        self._api_version = new.get("apiVersion", "")
        self.before = {manager: e.get("fieldsV1") or {} for manager, e in self._old_entries.items()}
        self.incoming = {manager: e.get("fieldsV1") or {} for manager, e in self._new_entries.items()}
        self.after = self.incoming.copy()
        self.repaired = False
        self._draft = Draft(None)

    def active(self) -> list[Manager]:
        """The managers whose entry shows that they made this write. One that only removes leaves none."""
        return [
            manager
            for manager, entry in self._new_entries.items()
            if (old := self._old_entries.get(manager)) is None
            or old.get("time") != entry.get("time")
            or gains(self.before[manager], self.incoming[manager])
        ]

    def claim(self, obj: Json, location: Location) -> Claim:
        """Find a location's place. Only the entries themselves say which values are atomic."""
        nodes = [*self.before.values(), *self.incoming.values()]
        steps: list[str] = []
        for step in location:
            if steps and nodes and not any(nodes) and location[0] != "metadata":
                return Claim(tuple(steps), False)
            if isinstance(step, int):
                obj = lookup(obj, (step,))
                key = _element_step(nodes, obj)
                if key is None:
                    return Claim(tuple(steps), False)
            else:
                obj = obj.get(step) if type(obj) is dict else None
                key = "f:" + step
            steps.append(key)
            nodes = [node[key] for node in nodes if key in node]
        return Claim(tuple(steps), True)

    def owners(self, claim: Claim, state: dict[Manager, FieldSet] | None = None) -> dict[Manager, FieldSet]:
        """Who owned any of a field before the write, or in `state`, and which part."""
        return {
            manager: part
            for manager, fields in (self.before if state is None else state).items()
            if (part := subtree(fields, claim.steps)) is not None
        }

    def restore(self, claim: Claim) -> None:
        """Give a field back to whoever owned it before the write."""
        for manager in {**self.before, **self.after}:
            self.put(manager, claim, subtree(self.before.get(manager), claim.steps))

    def transfer(self, claim: Claim, sources: Iterable[Manager], heirs: Iterable[Manager]) -> None:
        """Move what `sources` own of a field to each of `heirs`, or to nobody."""
        moved = None
        for manager in sources:
            if (part := subtree(self.after.get(manager), claim.steps)) is not None:
                moved = _union(moved, part)
                self.put(manager, claim, None)
        if moved is not None:
            for manager in heirs:
                self.put(manager, claim, _union(subtree(self.after.get(manager), claim.steps), moved))

    def put(self, manager: Manager, claim: Claim, part: FieldSet | None) -> None:
        if subtree(self.after.get(manager), claim.steps) == part:
            return
        self.repaired = True
        node = self.after[manager] = self._draft.writable(self.after.get(manager, {}))
        model = self.before.get(manager)
        trail = [node]
        for step in claim.steps[:-1]:
            model = model.get(step) if model else None
            child = node.get(step)
            if not child:
                child = {".": {}} if child is not None or (model and "." in model) else {}
            child = node[step] = self._draft.writable(child)
            node = child
            trail.append(node)
        if part is not None:
            node[claim.steps[-1]] = part
            return
        for step, node in zip(reversed(claim.steps), reversed(trail), strict=True):
            del node[step]
            if node:
                if len(node) == 1 and "." in node:
                    node.clear()
                return
        del self.after[manager]

    def entries(self, undone: bool) -> list[Json]:
        """Return the repaired list, in the API server's order so that the next write does not re-sort it.

        The server skips storage only if the entries match position by position, and a fresh time can
        reorder them. So where nothing but times changed, the old entries are returned.
        """
        if self.after == self.before and (undone or list(self._new_entries) != list(self._old_entries)):
            return list(self._old_entries.values())
        entries = []
        for manager, fields in self.after.items():
            entry = self._new_entries.get(manager) or self._old_entries.get(manager) or self._fresh(manager)
            entries.append(
                entry if entry.get("fieldsV1") is fields else entry | {"fieldsV1": _sorted(fields)}
            )
        order = ("operation", "time", "manager", "apiVersion", "subresource")
        return sorted(entries, key=lambda entry: [entry.get(key) or "" for key in order])

    def _fresh(self, manager: Manager) -> Json:
        entry = {
            "manager": manager.name,
            "operation": manager.operation,
            "apiVersion": manager.version or self._api_version,
            "fieldsType": "FieldsV1",
        }
        return entry | {"subresource": manager.subresource} if manager.subresource else entry


def owned_part(value: Json, nodes: list[FieldSet]) -> Json:
    """Return what these managers' nodes for a value own of it."""
    if not any(nodes):
        return value if nodes else ABSENT

    def below(item: Json, step: str | None) -> Json:
        return item if step is None else owned_part(item, [node[step] for node in nodes if step in node])

    if isinstance(value, dict):
        parts = {key: below(item, "f:" + key) for key, item in value.items()}
        return {key: part for key, part in parts.items() if part is not ABSENT}
    if isinstance(value, list):
        elements = [below(item, _element_step(nodes, item)) for item in value]
        return [element for element in elements if element is not ABSENT]
    return value


def _element_step(nodes: list[FieldSet], element: Json) -> str | None:
    if element is ABSENT:
        return None
    for node in nodes:
        for step in node:
            if step.startswith("v:"):
                return "v:" + canonical(element).decode()
            if step.startswith("k:") and isinstance(element, dict):
                keys = orjson.loads(step[2:])
                return "k:" + canonical({key: element[key] for key in keys if key in element}).decode()
    return None
