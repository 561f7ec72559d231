"""FieldsV1 trees, in which `managedFields` lists what a manager owns."""

import re
from collections.abc import Iterator, Set
from typing import TypeAlias

import orjson

from webhook.core.values import ABSENT, Json, canonical

FieldSet: TypeAlias = dict[str, Json]
"""A FieldsV1 tree. An empty node is a member; "." makes a node with children a member too."""
Steps: TypeAlias = tuple[str, ...]

_ESCAPED = re.compile(r"\\.|[&<>\u2028\u2029]")
_GO_ESCAPES = {each: f"\\u{ord(each):04x}" for each in "&<>\u2028\u2029"} | {
    "\\b": "\\u0008",
    "\\f": "\\u000c",
}


def subtree(fields: FieldSet | None, steps: Steps) -> FieldSet | None:
    for step in steps:
        if fields is None:
            return None
        fields = fields.get(step)
    return fields


def members(fields: FieldSet, prefix: Steps = ()) -> Iterator[Steps]:
    if not fields:
        yield prefix
        return
    stack = [(prefix, iter(fields.items()))]
    while stack:
        above, children = stack[-1]
        for step, child in children:
            at = above if step == "." else (*above, step)
            if child:
                stack.append((at, iter(child.items())))
                break
            yield at
        else:
            stack.pop()


def gains(old: FieldSet | None, new: FieldSet) -> bool:
    if old is None:
        return True
    return old != new and any(step != "." and gains(old.get(step), child) for step, child in new.items())


def union(a: FieldSet | None, b: FieldSet) -> FieldSet:
    if a is None or a == b:
        return b
    a, b = a or {".": {}}, b or {".": {}}
    return a | {step: union(a.get(step), child) for step, child in b.items()}


def restricted(fields: FieldSet, at: Steps, leaves: Set[Steps], among: bool) -> FieldSet | None:
    """Return the members that are among these leaves, or those that are not."""
    if not fields:
        return fields if (at in leaves) == among else None
    parts = {
        step: restricted(child, at if step == "." else (*at, step), leaves, among)
        for step, child in fields.items()
    }
    left = {step: part for step, part in parts.items() if part is not None}
    return {} if left.keys() == {"."} else left or None


def in_order(fields: FieldSet) -> FieldSet:
    """The API server compares FieldsV1 as bytes, so in any order but its own the next apply is a write."""
    steps = sorted(fields, key=_rank) if len(fields) > 1 else fields
    return {step: in_order(fields[step]) if fields[step] else fields[step] for step in steps}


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
        elements = [below(item, element_step(nodes, item)) for item in value]
        return [element for element in elements if element is not ABSENT]
    return value


def element_step(nodes: list[FieldSet], element: Json) -> str | None:
    if element is ABSENT:
        return None
    for node in nodes:
        # A node's children are all of one kind, so the first tells.
        for step in node:
            if step.startswith("v:"):
                return _spelled("v:", element, nodes)
            if step.startswith("k:") and isinstance(element, dict):
                return _spelled("k:", {key: element[key] for key in _keys(step).intersection(element)}, nodes)
            if step != ".":
                break
    return None


def _keys(step: str) -> frozenset[str]:
    """Return the names of the keys in a step such as `k:{"port":80}`."""
    return frozenset(orjson.loads(step[2:]))


def _spelled(kind: str, value: Json, nodes: list[FieldSet]) -> str:
    """Spell a step as the entries do. Go's encoders escape some characters that others leave."""
    step = kind + canonical(value).decode()
    for node in nodes:
        if step in node:
            return step
    return _ESCAPED.sub(lambda found: _GO_ESCAPES.get(found[0], found[0]), step)
