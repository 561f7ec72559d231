"""Storing references in a form that the controller takes: never beside their values, and new where due."""

from webhook.core.decision import Cause, Outcome
from webhook.core.draft import Draft
from webhook.core.fieldsets import subtree
from webhook.core.ownership import Claim
from webhook.core.paths import key_token
from webhook.core.policy import Rule
from webhook.core.references import References, Siblings, siblings
from webhook.core.spellings import spellings
from webhook.core.values import ABSENT, Json, Location, canonical, equal, lookup
from webhook.core.write import Write


def separate(write: Write, rule: Rule, references: References) -> list[Claim]:
    """Where a write leaves both a reference and its value, drop the one that the deployer does not declare.

    If it declares both, there is no telling which is meant, and the controller's own error is the answer.
    """
    result = write.result
    draft, dropped = Draft(result), []
    compared: dict[Location, bool] = {}
    for root in rule.roots:
        scope = lookup(result, root)
        if scope is ABSENT or references.suffix.encode() not in canonical(scope):
            continue
        beside: dict[Location, Siblings] = {}
        for at, parent, key in references.find(scope, root):
            if at not in beside:
                beside[at] = siblings(parent)
            for value_key in references.value_keys(key, beside[at]):
                reference, value = (*at, key), (*at, value_key)
                address = _address(reference)
                if not write.who.deployer:
                    both_before = all(lookup(write.old, place) is not ABSENT for place in (reference, value))
                    drop = None if both_before or not _changed(write, value, compared) else value
                elif not (_changed(write, value, compared) or _owns(write, value)):
                    drop = value
                elif not (_changed(write, reference, compared) or _owns(write, reference)):
                    drop = reference
                else:
                    write.say(Outcome.WARNED, Cause.REFERENCE_AND_VALUE, rule, address, value_key)
                    continue
                if drop and lookup(draft.root, drop) is not ABSENT:
                    write.say(Outcome.REPAIRED, Cause.REFERENCE_AND_VALUE, rule, address, str(drop[-1]))
                    draft.put(drop, ABSENT)
                    dropped.append(write.ownership.claim(result, drop))
    write.result = draft.root
    return dropped


def _changed(write: Write, place: Location, compared: dict[Location, bool]) -> bool:
    at = _up_to_list(place)
    if at not in compared:
        compared[at] = not equal(lookup(write.old, at), lookup(write.new, at))
    return compared[at]


def nudge(write: Write, rule: Rule, stirred: bool) -> None:
    """Respell a reference if only that would wake the controller, and keep it so until Git's next change."""
    namespace, draft = write.request.namespace, Draft(write.result)
    if not (stirred or write.nudged):
        return
    if not equal(_unspelled(rule, write.old, namespace), _unspelled(rule, write.result, namespace)):
        write.nudged = False
        return
    places = spellings(rule, write.old, namespace)
    for index, at in enumerate(places):
        value = lookup(write.old, at)
        if stirred and not index:
            value, write.nudged = namespace if value is ABSENT else ABSENT, True
            write.say(Outcome.REPAIRED, Cause.STALE_REFERENCE, rule, _address(at))
        if value != lookup(write.result, at):
            draft.put(at, value)
            write.edited = True
    write.result = draft.root


def _unspelled(rule: Rule, obj: Json, namespace: str) -> list[Json]:
    draft = Draft(obj)
    for at in spellings(rule, obj, namespace):
        draft.put(at, namespace)
    return [None if (part := lookup(draft.root, root)) is ABSENT else part for root in rule.roots]


def _address(at: Location) -> str:
    return "".join(f"[{step}]" if isinstance(step, int) else key_token(step) for step in at)


def _up_to_list(at: Location) -> Location:
    """Positions in a list mean nothing, and it is sent whole."""
    return at[: next((depth for depth, step in enumerate(at) if isinstance(step, int)), len(at))]


def _owns(write: Write, at: Location) -> bool:
    entry = write.ownership.incoming.get(write.own_entry())
    return subtree(entry, write.ownership.claim(write.result, at).steps) is not None
