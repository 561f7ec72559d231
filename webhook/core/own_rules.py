"""An object's own rules: the policy's `selfService` and `manualHolds` are offers, which it may take up."""

from collections.abc import Iterable

from webhook.core import keep_annotation, manual_holds
from webhook.core.review import Review
from webhook.core.rules import Rule


def bound(review: Review, rules: Iterable[Rule]) -> tuple[Rule, ...]:
    """Put the rules that an object at rest has after each offer."""
    annotated = keep_annotation.bound(review, rules)
    return tuple(
        e for rule in annotated for e in (manual_holds.rules_of(review, rule) if rule.manual else [rule])
    )
