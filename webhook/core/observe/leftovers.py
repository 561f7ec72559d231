"""What a deployer's apply leaves standing of the controller's, in a unit that is owned part by part."""

from dataclasses import replace

import orjson

from webhook.core.cases import Role
from webhook.core.fieldsets import FieldSet, Steps, element_step
from webhook.core.holds import Hold
from webhook.core.ownership import Claim, Manager
from webhook.core.policy import Rule
from webhook.core.units import Field, Unit
from webhook.core.values import ABSENT, Json, Location
from webhook.core.write import Write


def without_leftovers(write: Write, rule: Rule, unit: Unit, hold: Hold) -> tuple[Unit, list[Field]]:
    """Return the unit less the parts that only the controller owns, and those parts."""
    ownership, entry = write.ownership, write.own_entry()
    incoming = ownership.incoming
    theirs = [
        m for m in incoming if m != entry and (m.name == hold.by or write.role(m, rule) is Role.CONTROLLER)
    ]
    found: list[Field] = []

    fields = []
    for field in unit.fields if theirs and not unit.is_reference else ():
        claim = write.claim(field)
        nodes = ownership.owners(claim, incoming) if claim.exact else {}
        left = _prune(field.new, field.new_at or (), claim.steps, nodes, entry, theirs, found)
        fields.append(replace(field, new=left))
    if not found:
        return unit, []
    value = fields[0].new
    if unit.new is not unit.fields[0].new:
        present = [new for old, new in zip(unit.fields, fields, strict=True) if old.new is not ABSENT]
        value = {
            name: f.new for name, f in zip(unit.new, present, strict=True) if f.new is not ABSENT
        } or ABSENT
    return unit._replace(new=value, fields=fields), found


def _prune(
    value: Json,
    at: Location,
    steps: Steps,
    nodes: dict[Manager, FieldSet],
    entry: Manager,
    theirs: list[Manager],
    found: list[Field],
) -> Json:
    if value is ABSENT or nodes.keys().isdisjoint(theirs):
        return value
    if nodes.keys() <= {*theirs}:
        found.append(Field(value, value, at, at, "", "", claim=Claim(steps, True)))
        return ABSENT
    if not nodes.get(entry) or type(value) not in (dict, list):
        return value
    left, siblings = {}, list(nodes.values())
    # An element's keys stay with it, although the deployer may have left one to its default.
    keys = orjson.loads(steps[-1][2:]) if steps[-1].startswith("k:") else ()
    for key, item in value.items() if type(value) is dict else enumerate(value):
        step = f"f:{key}" if type(value) is dict else element_step(siblings, item) or ""
        below = {manager: node[step] for manager, node in nodes.items() if step in node and key not in keys}
        if (part := _prune(item, (*at, key), (*steps, step), below, entry, theirs, found)) is not ABSENT:
            left[key] = part
    return left if type(value) is dict else list(left.values())
