"""Reading `metadata.managedFields`: who owns which leaves."""

import re
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple, TypeAlias

import orjson

from webhook.core.values import ABSENT, Json, Location, canonical, lookup

FieldSet: TypeAlias = dict[str, Json]
"""A FieldsV1 tree. An empty node is a member; "." makes a node with children a member too."""
Steps: TypeAlias = tuple[str, ...]

NOBODY = "before-first-apply"
"""The API server's name for the owner of fields that predate field tracking."""
MERGED = "ancient-changes"
"""It merges all but ten updaters into this entry, which may so have been a deployer's."""
UNVERIFIED = "unverified"
BY_MEMBER, BY_ACCOUNT = "fieldkeeper-hold:", "fieldkeeper-keep:"
"""Before an account, as the name of a `/scale` entry: under a manual hold, and under `keep-for`."""

_ESCAPED = re.compile(r"\\.|[&<>\u2028\u2029]")
_GO_ESCAPES = {each: f"\\u{ord(each):04x}" for each in "&<>\u2028\u2029"} | {
    "\\b": "\\u0008",
    "\\f": "\\u000c",
}


class Manager(NamedTuple):
    """What identifies an entry. The API version counts only for updates."""

    name: str
    operation: str
    subresource: str = ""
    version: str = ""

    @property
    def applies(self) -> bool:
        return self.operation == "Apply"

    def unverified(self) -> "Manager":
        return self._replace(name=f"{UNVERIFIED}-{self.name}"[:128])


Owners: TypeAlias = Mapping[Manager, FieldSet]


class FieldPath(NamedTuple):
    """Where a value stands in a FieldsV1 tree. Not `exact`: it lies inside the atomic value at `steps`."""

    steps: Steps
    exact: bool = True


class ManagedFields(NamedTuple):
    """The entries as they are stored, and as the API server has moved them for a write."""

    stored_entries: dict[Manager, Json]
    sent_entries: dict[Manager, Json]
    before: Owners
    sent: Owners
    active: list[Manager]
    """The managers whose entry shows that they made the write. One that only removes leaves none."""

    def locate(self, obj: Json, location: Location) -> FieldPath:
        """Only the entries themselves say which values are atomic."""
        nodes = [*self.before.values(), *self.sent.values()]
        steps: list[str] = []
        for step in location:
            obj = obj.get(step, ABSENT) if type(obj) is dict else lookup(obj, (step,))
            key = element_step(nodes, obj) if isinstance(step, int) else "f:" + step
            if not any(nodes) and (key is None or (steps and nodes and location[0] != "metadata")):
                return FieldPath(tuple(steps), False)
            key = key or "?"  # Nobody owns an element that is in neither list.
            steps.append(key)
            nodes = [node[key] for node in nodes if key in node]
        return FieldPath(tuple(steps))

    def nodes(self, steps: Steps) -> list[FieldSet]:
        return [*owners_at(self.before, steps).values(), *owners_at(self.sent, steps).values()]


def read(stored: Json, sent: Json) -> ManagedFields:
    was, now = entries_of(stored), entries_of(sent)
    before = {manager: entry.get("fieldsV1") or {} for manager, entry in was.items()}
    after = {manager: entry.get("fieldsV1") or {} for manager, entry in now.items()}
    active = [
        manager
        for manager, entry in now.items()
        if (old := was.get(manager)) != entry
        if old is None or old.get("time") != entry.get("time") or gains(before[manager], after[manager])
    ]
    return ManagedFields(was, now, before, after, active)


def entries_of(obj: Json) -> dict[Manager, Json]:
    found = {}
    for entry in (obj.get("metadata") or {}).get("managedFields") or ():
        operation = entry.get("operation", "")
        version = entry.get("apiVersion", "") if operation == "Update" else ""
        found[Manager(entry.get("manager", ""), operation, entry.get("subresource", ""), version)] = entry
    return found


def claimed(name: str) -> str:
    """Return the field manager that a writer gave, if the webhook has renamed its entry."""
    return name.removeprefix(f"{UNVERIFIED}-")


def signed(prefix: str, account: str) -> str:
    """The API server drops all entries if a name is not printable, or has more than 128 bytes."""
    return "".join(filter(str.isprintable, prefix + account)).encode()[:128].decode(errors="ignore")


def signer(name: str) -> str:
    """Return the account with which an entry is signed, if any."""
    return name.partition(":")[2] if name.startswith((BY_MEMBER, BY_ACCOUNT)) else ""


def annotation_steps(key: str) -> Steps:
    return "f:metadata", "f:annotations", f"f:{key}"


def subtree(fields: FieldSet | None, steps: Steps) -> FieldSet | None:
    for step in steps:
        if fields is None:
            return None
        fields = fields.get(step)
    return fields


def owners_at(owners: Owners, steps: Steps) -> dict[Manager, FieldSet]:
    """Who owns any of a value, and which part."""
    found = {}
    for manager, node in owners.items():
        for step in steps:
            if step not in node:
                break
            node = node[step]
        else:
            found[manager] = node
    return found


def leaves_at(owners: Owners, paths: Iterable[Steps]) -> dict[Manager, set[Steps]]:
    found: dict[Manager, set[Steps]] = {}
    for steps in paths:
        for manager, node in owners_at(owners, steps).items():
            found.setdefault(manager, set()).update(members(node, steps) if node else (steps,))
    return found


def every(leaves: Mapping[Manager, set[Steps]]) -> set[Steps]:
    return set().union(*leaves.values())


def members(fields: FieldSet, prefix: Steps = ()) -> Iterator[Steps]:
    pending = [(prefix, fields)]
    while pending:
        at, node = pending.pop()
        if not node:
            yield at
        pending += [(at if step == "." else (*at, step), child) for step, child in node.items()]


def gains(old: FieldSet | None, new: FieldSet) -> bool:
    if old is None:
        return True
    for step, child in new.items():
        if step != "." and (was := old.get(step)) != child and gains(was, child):
            return True
    return False


def children(value: Json, nodes: list[FieldSet]) -> Iterator[tuple[str | int, str | None, Json]]:
    """Yield each key or index of a map or list, with its step among these nodes, and its value."""
    if type(value) is dict:
        yield from ((key, "f:" + key, item) for key, item in value.items())
    elif type(value) is list:
        yield from ((index, element_step(nodes, item), item) for index, item in enumerate(value))


def owned_part(value: Json, nodes: list[FieldSet], every: list[FieldSet]) -> Json:
    """Return what some managers' nodes own of a value. Only `every` manager's show whether it is atomic."""
    if not (nodes and any(every)) or type(value) not in (dict, list):
        return value if nodes else ABSENT
    parts = {
        key: owned_part(item, *([node[step] for node in each if step in node] for each in (nodes, every)))
        if step
        else item
        for key, step, item in children(value, every)
    }
    parts = {key: part for key, part in parts.items() if part is not ABSENT}
    return parts if type(value) is dict else list(parts.values())


def element_step(nodes: list[FieldSet], element: Json) -> str | None:
    for node in nodes if element is not ABSENT else ():
        # A node's children are all of one kind, so the first tells.
        step = next((each for each in node if each != "."), "")
        if step.startswith("v:"):
            return _spelled("v:", element, nodes)
        if step.startswith("k:") and isinstance(element, dict):
            return _spelled("k:", {key: element[key] for key in list_keys(step) if key in element}, nodes)
    return None


def list_keys(step: str) -> list[str]:
    """Return the names of the keys in a step such as `k:{"port":80}`."""
    return list(orjson.loads(step[2:])) if step.startswith("k:") else []


def _spelled(kind: str, value: Json, nodes: list[FieldSet]) -> str:
    """Spell a step as the entries do. Go's encoders escape some characters that others leave."""
    step = kind + canonical(value).decode()
    if any(step in node for node in nodes):
        return step
    return _ESCAPED.sub(lambda found: _GO_ESCAPES.get(found[0], found[0]), step)
