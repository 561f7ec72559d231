"""Reading and repairing `metadata.managedFields`.

The API server moves ownership before admission and does not recompute it afterwards, so a kept value
would otherwise belong to the writer that tried to overwrite it, or to nobody.
"""

from collections.abc import Iterable, Set
from typing import NamedTuple

from webhook.core.draft import Draft
from webhook.core.fieldsets import (
    FieldSet,
    Steps,
    element_step,
    gains,
    in_order,
    members,
    restricted,
    subtree,
    union,
)
from webhook.core.values import Json, Location, lookup
from webhook.core.versions import is_older

NOBODY = "before-first-apply"
"""The API server's name for the owner of fields that predate field tracking."""


class Manager(NamedTuple):
    """What identifies a managedFields entry. The API version counts only for updates."""

    name: str
    operation: str
    subresource: str = ""
    version: str = ""


class Claim(NamedTuple):
    """Where a field stands in a FieldsV1 tree. Not `exact`: it lies inside the atomic value at `steps`."""

    steps: Steps
    exact: bool


def claimed(name: str) -> str:
    """Return the field manager that a writer gave, if the webhook has renamed its entry."""
    return name.removeprefix("unverified-")


def _entries(obj: Json, versions: dict[str, None]) -> tuple[dict[Manager, Json], dict[Manager, FieldSet]]:
    """Return each manager's entry and its fields, and add the entries' API versions to `versions`."""
    entries, fields = {}, {}
    listed: list[dict[str, Json]] = (obj.get("metadata") or {}).get("managedFields") or []
    for entry in listed:
        operation, version = entry.get("operation", ""), entry.get("apiVersion", "")
        name, subresource = entry.get("manager", ""), entry.get("subresource", "")
        manager = Manager(name, operation, subresource, version if operation == "Update" else "")
        entries[manager], fields[manager], versions[version] = entry, entry.get("fieldsV1") or {}, None
    return entries, fields


def annotation_claim(key: str) -> Claim:
    return Claim(("f:metadata", "f:annotations", f"f:{key}"), True)


class Ownership:
    def __init__(self, old: Json, new: Json) -> None:
        self._api_version = new.get("apiVersion", "")
        versions = {self._api_version: None}
        self._old_entries, self.before = _entries(old, versions)
        self._new_entries, self.incoming = _entries(new, versions)
        self._mixed = versions != {self._api_version: None}
        """Whether an entry is in another API version than the write."""
        self._active: list[Manager] | None = None
        self.after = self.incoming.copy()
        self.repaired = False
        self._draft = Draft(None)

    def active(self) -> list[Manager]:
        """The managers whose entry shows that they made this write. One that only removes leaves none."""
        if self._active is None:
            self._active = [
                manager
                for manager, entry in self._new_entries.items()
                if (old := self._old_entries.get(manager)) != entry
                if old is None
                or old.get("time") != entry.get("time")
                or gains(self.before[manager], self.incoming[manager])
            ]
        return self._active

    def claim(self, obj: Json, location: Location) -> Claim:
        """Find a location's place. Only the entries themselves say which values are atomic."""
        nodes = [*self.before.values(), *self.incoming.values()]
        steps: list[str] = []
        for step in location:
            if steps and nodes and not any(nodes) and location[0] != "metadata":
                return Claim(tuple(steps), False)
            if isinstance(step, int):
                obj = lookup(obj, (step,))
                key = element_step(nodes, obj)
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
        found = {
            manager: part
            for manager, fields in (self.before if state is None else state).items()
            if (part := subtree(fields, claim.steps)) is not None
        }
        return found

    def restore(self, claim: Claim) -> None:
        """Give a field back to whoever owned it before the write."""
        for manager in {**self.before, **self.after}:
            self.put(manager, claim, subtree(self.before.get(manager), claim.steps))

    def transfer(
        self,
        claim: Claim,
        sources: Iterable[Manager],
        heirs: Iterable[Manager],
        leaves: Set[Steps] | None = None,
    ) -> None:
        """Move what `sources` own of a field, or of these leaves in it, to each of `heirs` or to nobody."""
        moved = None
        for manager in sources:
            part, rest = subtree(self.after.get(manager), claim.steps), None
            if part is not None and leaves is not None:
                part, rest = (restricted(part, claim.steps, leaves, among) for among in (True, False))
            if part is not None:
                moved = union(moved, part)
                self.put(manager, claim, rest)
        if moved is not None:
            for manager in heirs:
                self.put(manager, claim, union(subtree(self.after.get(manager), claim.steps), moved))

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
            return self.unchanged_entries()
        entries = {
            m: self._new_entries.get(m) or self._old_entries.get(m) or self._fresh(m) for m in self.after
        }
        return self._moved_on(entries, self.after) or self._listed(entries, self.after)

    def unchanged_entries(self) -> list[Json]:
        """Return the entries for a write that changes no owner."""
        return self._moved_on(self._old_entries, self.before) or list(self._old_entries.values())

    def moves_on(self) -> bool:
        """Whether an undone write is stored all the same, to bring entries to its API version."""
        return self._moved_on(self._old_entries, self.before) is not None

    def moves_back(self) -> bool:
        """Whether all that an apply does is to take back an entry that `_moved_on` has moved."""
        return (
            self._mixed
            and self.after == self.before
            and any(
                is_older(entry.get("apiVersion", ""), old.get("apiVersion", "")) and not old.get("time")
                for manager, entry in self._new_entries.items()
                if (old := self._old_entries.get(manager))
            )
        )

    def _moved_on(self, entries: dict[Manager, Json], state: dict[Manager, FieldSet]) -> list[Json] | None:
        """Return the list with what was put back in this write's API version, or None if nothing moves.

        Once a version is retired, an entry that names it fails every apply. So none may stay behind where
        the write would have moved it or taken its fields. What a writer at an older version puts back
        stays where it is, or two writers would move an entry to and fro.
        """
        if not self._mixed:
            return None
        version, moved = self._api_version, False
        entries, state = entries.copy(), state.copy()
        for manager, entry in list(entries.items()):
            was, sent = entry.get("apiVersion", ""), self._new_entries.get(manager)
            if manager.operation != "Update":
                if sent and sent.get("apiVersion") == version != was and not is_older(version, was):
                    entries[manager], moved = entry | {"apiVersion": version}, True
                elif not sent and manager in self.after and is_older(was, version):
                    # With no time, it can be told from an entry that its own writer has moved.
                    timeless = {key: value for key, value in entry.items() if key != "time"}
                    entries[manager], moved = timeless | {"apiVersion": version}, True
            elif is_older(was, version) and (back := self._put_back(manager)):
                part, rest = (restricted(state[manager], (), back, among) for among in (True, False))
                if not part:
                    continue
                heir, moved = manager._replace(version=version), True
                entries.setdefault(heir, entry | {"apiVersion": version})
                state[heir] = union(state.get(heir) or None, part)
                if rest:
                    state[manager] = rest
                else:
                    del state[manager]
        return self._listed(entries, state) if moved else None

    def _put_back(self, manager: Manager) -> set[Steps]:
        after, incoming = self.after.get(manager), self.incoming.get(manager)
        if not after or after is incoming:
            return set()
        return set(members(after)).difference(members(incoming or {}))

    def _listed(self, known: dict[Manager, Json], state: dict[Manager, FieldSet]) -> list[Json]:
        entries = []
        for manager, fields in state.items():
            entry = known[manager]
            entries.append(
                entry if entry.get("fieldsV1") is fields else entry | {"fieldsV1": in_order(fields)}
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
