"""What Git has just removed from a list, which a controller's late write would bring back.

Such a write looks like a default. So the first one is not held; a real default comes again, and then is.
"""

from collections import Counter

from webhook.core.cases import Case, Role, Sent
from webhook.core.digests import unpack
from webhook.core.policy import Rule
from webhook.core.references import siblings
from webhook.core.units import Unit
from webhook.core.values import Leaf, leaves
from webhook.core.write import Write

_MAX_MARKS = 64


def removed(write: Write, cases: list[Case]) -> dict[str, str]:
    """Return the marks to remember after a deployer's write, by the list's address."""
    found = dict(write.removed)
    for case in cases:
        unit = case.unit
        if case.sent is Sent.NEW and type(unit.old) is list and (marks := _lost(write, case)):
            kept = sorted(marks) + sorted(unpack(found.get(unit.address, "")) - marks)
            found[unit.address] = "".join(sorted(kept[:_MAX_MARKS]))
    return found


def _lost(write: Write, case: Case) -> set[str]:
    """Of Git's own leaves, those that are gone and not merely changed."""
    unit, mark = case.unit, write.digests.mark
    gits = Counter(leaves(unit.old))
    if case.hold and (shape := unpack(case.hold.shape)):
        gits = Counter({leaf: count for leaf, count in gits.items() if mark(leaf) in shape})
    elif not case.hold:
        owners = write.ownership.owners(write.claim(unit.fields[0]))
        if Role.DEPLOYER not in map(write.role, owners):
            return set()
    sent = Counter(leaves(unit.new))
    fewer = _paths(gits) - _paths(sent)
    lost = [leaf for leaf in gits - sent if leaf[0] in fewer]
    # A value that Git has replaced with a reference is meant to come back.
    references, names = case.rule.references, siblings({path[-1]: True for path, _ in lost if path})
    if references and write.nudged:
        lost = [leaf for leaf in lost if leaf[0][-len(references.namespace) :] != references.namespace]
    keys = {key for _, _, key in references.find(unit.new)} if references and names else ()
    resolved = {name for key in keys if references for name in references.value_keys(key, names)}
    return {mark(leaf) for leaf in lost if resolved.isdisjoint(leaf[0][-1:])}


def _paths(counted: Counter[Leaf]) -> Counter[tuple[str, ...]]:
    return Counter(path for path, _ in counted.elements())


def answered(write: Write, rule: Rule) -> dict[str, bool]:
    """Return the remembered lists that a controller's write changes, and whether it brings anything back."""
    units = (unit for unit in write.units(rule, write.new) if unit.address in write.removed)
    return {unit.address: _is_late(write, unit) for unit in units if unit.old != unit.new}


def _is_late(write: Write, unit: Unit) -> bool:
    added = Counter(leaves(unit.new)) - Counter(leaves(unit.old))
    return not unpack(write.removed[unit.address]).isdisjoint(map(write.digests.mark, added))
