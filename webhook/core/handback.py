"""Giving a deployer's value back when a hold's condition has failed and no apply may come."""

from typing import NamedTuple

from webhook.core.conditions import World
from webhook.core.decision import Request
from webhook.core.draft import Draft
from webhook.core.holds import IGNORE
from webhook.core.policy import Policy, Rule
from webhook.core.scope import in_scope
from webhook.core.values import ABSENT, Json, metadata_map
from webhook.core.write import Write


class HandBack(NamedTuple):
    result: Json
    fields: list[tuple[Rule, str]]


def hand_back(obj: Json, resource: str, policy: Policy, world: World) -> HandBack:
    """Return the object with each such value in place, and the rule and address of each."""
    metadata = obj["metadata"]
    if metadata.get("deletionTimestamp") or metadata_map(obj, "labels").get(IGNORE) == "true":
        return HandBack(obj, [])
    request = Request(resource, metadata.get("namespace", ""), metadata["name"], "", obj, obj)
    write = Write(request, policy, world)
    due, still_held = {}, set()
    for rule in policy.rules_for(resource):
        for unit in write.units(rule, obj) if not rule.audit and in_scope(rule, request) else ():
            hold = write.hold(rule, unit)
            if hold and write.condition(rule) is not False:
                still_held.add(unit.address)
            elif hold and rule.hand_back and hold.value is not ABSENT and not unit.fields[0].new_missing:
                due[unit.address] = (rule, unit.fields[0].new_at or (), hold.value)
    draft, fields = Draft(obj), []
    for address, (rule, at, value) in due.items():
        if address not in still_held:
            draft.put(at, value)
            fields.append((rule, address.removeprefix(".")))
    return HandBack(draft.root, fields)
