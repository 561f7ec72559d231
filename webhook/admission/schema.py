"""Whether a custom resource's schema might refuse a merge that cannot be tried.

The stored object and the write are each valid. So a rule holds for the merge if all that it reads is as
one of those two has it. No rule is evaluated: Kubernetes' CEL has functions that no library here has.

If a CRD has gained a rule that the stored value breaks, the merge is wrongly taken for safe. Only a trial
shows that.
"""

import re
from typing import NamedTuple

from webhook.core.values import ABSENT, Json, Location, canonical, lookup

_WHOLE: tuple[Location, ...] = ((),)
_MAX_PAIRS = 10_000
"""Of a list's elements that are compared. Past it, the merge counts as one that might be refused."""
_SELECTION = re.compile(r"\b(?:self|oldSelf)\b((?:\.\??\w+\b(?!\s*\())*)")
"""The fields that follow `self`, up to a function or an index. All below them counts as read."""
_ESCAPES = {"underscores": "__", "dot": ".", "dash": "-", "slash": "/"}
_ESCAPE = re.compile(r"__([a-z]+)__")


class Schema(NamedTuple):
    """As much of a CRD's schema as concerns more than one field."""

    rules: tuple[tuple[Location, ...], ...] = ()
    """For each rule, the fields that it reads."""
    required: frozenset[str] = frozenset()
    least: int = 0
    most: int | None = None
    keys: tuple[Location, ...] = ()
    """In which the elements of a list must differ."""
    properties: "dict[str, Schema] | None" = None
    each: "Schema | None" = None
    """Of a list's elements, or of a map's values."""


def reduced(node: Json) -> Schema | None:
    """Take an `openAPIV3Schema`. Return None if nothing in it concerns more than one field."""
    if type(node) is not dict or node.get("type", "object") not in ("object", "array"):
        return None
    rules = [_read_by(each["rule"]) for each in node.get("x-kubernetes-validations", ())]
    if node.keys() & {"oneOf", "anyOf", "allOf", "not", "enum"}:
        rules.append(tuple(_constrained(node, ())))
    keys = tuple((key,) for key in node.get("x-kubernetes-list-map-keys", ()))
    properties = {name: part for name, each in node.get("properties", {}).items() if (part := reduced(each))}
    schema = Schema(
        tuple(dict.fromkeys(rules)),
        frozenset(node.get("required", ())),
        node.get("minItems") or node.get("minProperties") or 0,
        node.get("maxItems", node.get("maxProperties")),
        _WHOLE if node.get("x-kubernetes-list-type") == "set" else keys,
        properties or None,
        reduced(node.get("items") or node.get("additionalProperties")),
    )
    return schema if schema != Schema() else None


def _read_by(rule: str) -> tuple[Location, ...]:
    selections = (text.replace("?", "").split(".")[1:] for text in _SELECTION.findall(rule))
    return tuple(dict.fromkeys(tuple(map(_unescaped, names)) for names in selections))


def _unescaped(name: str) -> str:
    """CEL spells `a-b` as `a__dash__b`, and a reserved word as `__namespace__`."""
    return _ESCAPE.sub(lambda found: _ESCAPES.get(found[1], found[1]), name)


def _constrained(node: Json, at: Location, inside: bool = False) -> list[Location]:
    """Return the fields that a node's `oneOf` and its like look at."""
    branches = [each for key in ("oneOf", "anyOf", "allOf") for each in node.get(key, ())]
    branches += [node["not"]] if "not" in node else []
    found = [field for branch in branches for field in _constrained(branch, at, True)]
    others = node.keys() - {"oneOf", "anyOf", "allOf", "not", "required", "properties"}
    if "enum" in node or (inside and others):
        return [at]
    if inside:
        found += [(*at, name) for name in (*node.get("required", ()), *node.get("properties", ()))]
    return found


def might_refuse(schema: Schema | None, merged: Json, valid: list[Json]) -> bool:
    """`valid` are the values that the stored object and the write have in this place of the schema."""
    if schema is None or type(merged) not in (dict, list) or merged in valid:
        return False
    alike = [each for each in valid if type(each) is type(merged)]
    for fields in schema.rules:
        if _values(merged, fields) not in (_values(each, fields) for each in alike):
            return True
    if len(merged) < schema.least or (schema.most is not None and len(merged) > schema.most):
        return True
    if type(merged) is list:
        if schema.keys and len({_values(element, schema.keys) for element in merged}) < len(merged):
            return True
        elements = {canonical(element): element for each in alike for element in each}
        mixed = [element for element in merged if schema.each and canonical(element) not in elements]
        return len(mixed) * len(elements) > _MAX_PAIRS or any(
            might_refuse(schema.each, element, [*elements.values()]) for element in mixed
        )
    return not schema.required <= merged.keys() or any(
        might_refuse((schema.properties or {}).get(key, schema.each), value, [e.get(key) for e in alike])
        for key, value in merged.items()
    )


def _values(value: Json, fields: tuple[Location, ...]) -> bytes:
    found = (lookup(value, at) for at in fields)
    return canonical([None if each is ABSENT else each for each in found])
