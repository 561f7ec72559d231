"""The cases that must move as one, since one rule keeps their paths under `together`."""

from webhook.core.cases import CHANGES, LOOSE, Case, Sent, Side
from webhook.core.paths import split
from webhook.core.policy import Basis, Rule
from webhook.core.write import Write


def tied(write: Write, cases: list[Case]) -> list[Case]:
    """Give the cases their ties. One that could never be kept gets none: what it changes counts as loose."""
    members: dict[Rule, dict[str, list[int]]] = {}
    for index, case in enumerate(cases):
        if case.rule.together and case.rule.paths[1:] and _is_contested(case):
            members.setdefault(case.rule, {}).setdefault(case.unit.address, []).append(index)
    for rule, by_address in members.items():
        changed = (u for u in write.units(rule, write.new) if not write.digests.same(u.old, u.new))
        loose = {_start(rule, unit.address) for unit in changed if unit.address not in by_address}
        for address, indexes in by_address.items():
            start = _start(rule, address)
            ties = frozenset([f"{rule.name} {start}", *([LOOSE] if start in loose else [])])
            for index in indexes:
                cases[index] = cases[index]._replace(ties=ties)
    return cases


def _is_contested(case: Case) -> bool:
    if case.side is not Side.AGAINST:
        return case.sent in (Sent.RESOLVED, Sent.UNDUE)
    keeps = case.evidence and (case.rule.basis is Basis.HOLD or case.rule.action == "keep")
    return bool(keeps and (case.sent in CHANGES or case.leftovers))


def _start(rule: Rule, address: str) -> str:
    return "".join(split(address.removeprefix("."))[: rule.together])
