"""Never storing a reference beside its resolved value, which the controller would refuse."""

from functools import cache, partial

from webhook.core.decision import Cause, Outcome
from webhook.core.draft import Draft
from webhook.core.edits import Edit, obstacle, undo
from webhook.core.ownership import subtree
from webhook.core.paths import key_token
from webhook.core.policy import Rule
from webhook.core.references import References, Siblings, siblings
from webhook.core.values import ABSENT, Location, canonical, equal, lookup
from webhook.core.write import Write


def keep_references(write: Write, rule: Rule, references: References) -> list[Edit]:
    """Correct a controller's write so that references stay. A list with any goes back as it was."""
    edits = []
    for unit in write.units(rule, write.new):
        whole = unit.is_reference or isinstance(unit.old, list)
        if not whole or unit.new is ABSENT or equal(unit.old, unit.new):
            continue
        if next(references.find(unit.old), None) and not obstacle(write, unit):
            write.say(Outcome.KEPT, Cause.RESOLVED, rule, unit.address)
            if not rule.audit:
                edits += undo(write, unit)
    return edits


def separate(write: Write, rule: Rule, references: References) -> None:
    """Where a write leaves both a reference and its value, drop the one that the deployer does not declare.

    If it declares both, there is no telling which is meant, and the controller's own error is the answer.
    """
    result = write.result
    draft = Draft(result)
    changed = cache(partial(_changed, write))
    for root in {path.leading_keys for path in rule.paths}:
        scope = lookup(result, root)
        if scope is ABSENT or references.suffix.encode() not in canonical(scope):
            continue
        beside: dict[Location, Siblings] = {}
        for at, parent, key in references.find(scope, root):
            if at not in beside:
                beside[at] = siblings(parent)
            for value_key in references.value_keys(key, beside[at]):
                reference, value = (*at, key), (*at, value_key)
                address = "".join(f"[{s}]" if isinstance(s, int) else key_token(s) for s in reference)
                if not write.who.deployer:
                    both_before = all(lookup(write.old, place) is not ABSENT for place in (reference, value))
                    drop = None if both_before or not changed(_up_to_list(value)) else value
                elif not (changed(_up_to_list(value)) or _owns(write, value)):
                    drop = value
                elif not (changed(_up_to_list(reference)) or _owns(write, reference)):
                    drop = reference
                else:
                    write.say(Outcome.WARNED, Cause.REFERENCE_AND_VALUE, rule, address, value_key)
                    continue
                if drop and lookup(draft.root, drop) is not ABSENT:
                    write.say(Outcome.REPAIRED, Cause.REFERENCE_AND_VALUE, rule, address, str(drop[-1]))
                    if not rule.audit:
                        draft.put(drop, ABSENT)
                        claim = write.ownership.claim(result, drop)
                        if claim.exact:
                            write.ownership.transfer(claim, list(write.ownership.after), [])
    write.result = draft.root


def _up_to_list(at: Location) -> Location:
    """Positions in a list mean nothing, and it is sent whole."""
    return at[: next((depth for depth, step in enumerate(at) if isinstance(step, int)), len(at))]


def _changed(write: Write, at: Location) -> bool:
    return not equal(lookup(write.old, at), lookup(write.new, at))


def _owns(write: Write, at: Location) -> bool:
    entry = write.ownership.incoming.get(write.own_entry())
    return subtree(entry, write.ownership.claim(write.result, at).steps) is not None
