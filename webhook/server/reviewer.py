"""Answering reviews with the policy in force, and reporting on them."""

from collections.abc import Callable
from time import perf_counter

from webhook import logs
from webhook.admission.patch import BadPatch
from webhook.admission.review import Answer, NotUnderstood, answer, parse_review
from webhook.core.conditions import UnknownWorld, World
from webhook.core.decision import Cause
from webhook.core.policy import Policy

Observer = Callable[[Answer, float], None]
"""Told of each answer and the seconds that it took. It must not block."""

_ALARMING = (Cause.DAMAGED_HOLDS, Cause.NO_ROOM, Cause.UNVERIFIED_MANAGER)
_MAX_LOGGED_REASONS = 50


class Reviewer:
    def __init__(self, policy: Policy) -> None:
        self.policy = policy
        self.world: World = UnknownWorld()
        self.observers: list[Observer] = [log_answer]

    def review(self, body: bytes) -> bytes:
        """Return the answer's body, or raise NotAReview."""
        started = perf_counter()
        answered = answer(parse_review(body), self.policy, self.world)
        encoded = answered.encode()
        seconds = perf_counter() - started
        for observe in self.observers:
            try:
                observe(answered, seconds)
            except Exception as error:
                logs.log(
                    "error", "could not report a review", error=type(error).__name__, trace=logs.trace(error)
                )
        return encoded


def log_answer(answered: Answer, seconds: float) -> None:
    request, error = answered.request, answered.error
    reasons = answered.decision.reasons if answered.decision else []
    if not (error or reasons or logs.enabled("debug")):
        return
    fields: dict[str, object] = {"uid": answered.response["uid"], "dryRun": answered.dry_run}
    if request:
        fields.update(
            resource=request.resource, namespace=request.namespace, name=request.name, user=request.user
        )
    if error:
        cause = str(error) if isinstance(error, NotUnderstood | BadPatch) else type(error).__name__
        return logs.log(
            "error", "allowed unchanged after an error", **fields, error=cause, trace=logs.trace(error)
        )
    level = "warning" if any(r.cause in _ALARMING for r in reasons) else "info" if reasons else "debug"
    logs.log(
        level,
        "reviewed",
        **fields,
        writer=answered.decision.writer if answered.decision else "",
        patched="patch" in answered.response,
        reasons=[
            {key: value for key, value in zip(reason._fields, reason, strict=True) if value}
            for reason in reasons[:_MAX_LOGGED_REASONS]
        ],
        microseconds=round(seconds * 1e6),
    )
