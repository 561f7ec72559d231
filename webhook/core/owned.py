"""Public names for keeping fields that need no hold."""

from webhook.core._cases import Edit
from webhook.core._judge import judge
from webhook.core._observe.owners import cases, is_protected
from webhook.core._observe.people import taken_over
from webhook.core.policy import Basis, Rule
from webhook.core.reverts import _edits
from webhook.core.write import Write

__all__ = ["edits_taken_over", "is_protected", "protect"]


def protect(write: Write, rule: Rule, rules: list[Rule]) -> list[Edit]:
    return _edits(write, rule, judge(list(cases(write, rule, rules))))


def edits_taken_over(write: Write, rules: list[Rule]) -> list[str]:
    pins = [rule for rule in rules if rule.basis is Basis.PIN and not rule.audit and write.is_against(rule)]
    return [unit.address for rule in pins for unit in taken_over(write, rule)]
