"""Writing `metadata.managedFields`, in the form in which the API server would."""

import re
from collections.abc import Iterable

import orjson

from webhook.core.draft import Draft
from webhook.core.managed_fields import (
    FieldSet,
    ManagedFields,
    Manager,
    Owners,
    Steps,
    leaves_at,
    members,
    subtree,
)
from webhook.core.values import Json

_VERSION = re.compile(r"(?:(.*)/)?v(\d{1,9})(?:(alpha|beta|api)(\d{1,9}))?", re.ASCII)
_STAGES = ("alpha", "beta", "api", None)
_ORDER = ("operation", "time", "manager", "apiVersion", "subresource")


class OwnersDraft:
    """A copy of some owners, to be changed leaf by leaf. It shares what is unchanged with them."""

    def __init__(self, owners: Owners, before: Owners) -> None:
        self.owners, self._before, self._draft = dict(owners), before, Draft(None)

    def has(self, manager: Manager, leaf: Steps) -> bool:
        node = subtree(self.owners.get(manager), leaf)
        return node is not None and (not node or "." in node)

    def add(self, manager: Manager, leaves: Iterable[Steps]) -> None:
        for leaf in [leaf for leaf in leaves if not self.has(manager, leaf)]:
            node = self.owners[manager] = self._draft.writable(self.owners.get(manager, {}))
            was = self._before.get(manager)
            for step in leaf[:-1]:
                # A parent that went with its last child comes back as the member that it was.
                child, was = node.get(step), was and was.get(step)
                child = child or ({".": {}} if child is not None or "." in (was or ()) else {})
                node[step] = node = self._draft.writable(child)
            node[leaf[-1]] = node[leaf[-1]] | {".": {}} if node.get(leaf[-1]) else {}

    def remove(self, manager: Manager, leaves: Iterable[Steps]) -> None:
        for leaf in [leaf for leaf in leaves if self.has(manager, leaf)]:
            steps = (*leaf, ".") if subtree(self.owners[manager], leaf) else leaf
            trail = [self._draft.writable(self.owners[manager])]
            self.owners[manager] = trail[0]
            for step in steps[:-1]:
                trail[-1][step] = child = self._draft.writable(trail[-1][step])
                trail.append(child)
            for step, node in zip(reversed(steps), reversed(trail), strict=True):
                del node[step]
                if node:
                    if node.keys() == {"."}:
                        node.clear()
                    break
            else:
                del self.owners[manager]

    def move(self, leaves: Iterable[Steps], source: Manager, receiver: Manager) -> None:
        moving = [leaf for leaf in leaves if self.has(source, leaf)]
        self.remove(source, moving)
        self.add(receiver, moving)

    def reset(self, steps: Steps, owners: Owners) -> None:
        """Make the owners of a value those that it has among `owners`."""
        wanted, present = leaves_at(owners, [steps]), leaves_at(self.owners, [steps])
        for manager, leaves in wanted.items():
            self.add(manager, leaves)
        for manager, leaves in present.items():
            self.remove(manager, leaves.difference(wanted.get(manager, ())))


def listed(managed: ManagedFields, owners: Owners, version: str, undone: bool) -> list[Json]:
    """Return the entries for these owners, after a write in this API version.

    The server skips storage only if the entries match position by position, and a fresh time can reorder
    them. So where nothing but times would change, the stored entries are returned.
    """
    stored, sent = managed.stored_entries, managed.sent_entries
    if owners == managed.before and (undone or list(sent) != list(stored)):
        return _in_version(managed, stored, owners, version) or list(stored.values())
    known = {m: sent.get(m) or stored.get(m) or _fresh(m, version) for m in owners}
    return _in_version(managed, known, owners, version) or _with_fields(known, owners)


def in_order(entries: Iterable[Json]) -> list[Json]:
    return sorted(entries, key=lambda entry: [entry.get(key) or "" for key in _ORDER])


def _with_fields(known: dict[Manager, Json], owners: Owners) -> list[Json]:
    return in_order(
        known[m] if known[m].get("fieldsV1") is fields else known[m] | {"fieldsV1": _sorted(fields)}
        for m, fields in owners.items()
    )


def _fresh(manager: Manager, version: str) -> Json:
    entry = {"manager": manager.name, "operation": manager.operation, "fieldsType": "FieldsV1"}
    entry["apiVersion"] = manager.version or version
    return entry | {"subresource": manager.subresource} if manager.subresource else entry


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


def _in_version(
    managed: ManagedFields, entries: dict[Manager, Json], owners: Owners, version: str
) -> list[Json] | None:
    """Return the list with what was put back in this write's API version, or None if nothing moves.

    Once a version is retired, an entry that names it fails every apply. So none may stay behind where the
    write would have moved it or taken its fields. What a writer at an older version puts back stays where
    it is, or two writers would move an entry to and fro.
    """
    behind = {m: entry for m, entry in entries.items() if entry.get("apiVersion", "") != version}
    if not behind:
        return None
    moved, draft = {}, OwnersDraft(owners, {})
    for manager, entry in behind.items():
        was, sent = entry.get("apiVersion", ""), managed.sent_entries.get(manager)
        if manager.operation == "Update":
            back = set(members(owners[manager])) - set(members(managed.sent.get(manager, {})))
            if back and is_older(was, version):
                receiver = manager._replace(version=version)
                moved[receiver] = entries.get(receiver) or entry | {"apiVersion": version}
                draft.move(back, manager, receiver)
        elif sent and sent.get("apiVersion") == version and not is_older(version, was):
            moved[manager] = entry | {"apiVersion": version}
        elif not sent and is_older(was, version):
            # With no time, it can be told from an entry that its own writer has moved.
            moved[manager] = {key: entry[key] for key in entry if key != "time"} | {"apiVersion": version}
    return _with_fields(entries | moved, draft.owners) if moved else None


def moves_back(managed: ManagedFields) -> bool:
    """Whether a write takes an entry back to the API version from which the webhook has moved it."""
    return any(
        not old.get("time") and is_older(entry.get("apiVersion", ""), old.get("apiVersion", ""))
        for manager, entry in managed.sent_entries.items()
        if (old := managed.stored_entries.get(manager))
    )


def is_older(version: str, than: str) -> bool:
    """Compare two apiVersions. It is false across groups, and for a name of another form."""
    a, b = _VERSION.fullmatch(version), _VERSION.fullmatch(than)
    return a is not None and b is not None and a[1] == b[1] and _age(a) < _age(b)


def _age(found: re.Match[str]) -> tuple[int, int, int]:
    return int(found[2]), _STAGES.index(found[3]), int(found[4] or 0)
