"""Answering reviews with the policy in force, and reporting on them."""

from collections.abc import Callable
from time import perf_counter

from webhook import logs
from webhook.admission.review import Answer, answer, parse_review
from webhook.cluster import _backstop
from webhook.core.conditions import UnknownWorld, World
from webhook.core.decision import Outcome
from webhook.core.policy import Policy
from webhook.core.values import Json
from webhook.server._trials import is_trial
from webhook.server.probe import is_probe, probe_response
from webhook.server.reports import count_answer, log_answer

Observer = Callable[[Answer, float], None]
"""Told of each answer and the seconds that it took. It must not block."""


def _allowed(uid: str) -> bytes:
    return Answer({"uid": uid, "allowed": True}).encode()


class Reviewer:
    def __init__(self, policy: Policy) -> None:
        self.policy = policy
        self.world: World = UnknownWorld()
        self.status: Callable[[], Json] = dict
        self.observers: list[Observer] = [log_answer, count_answer]

    def review(self, body: bytes) -> bytes:
        """Return the answer's body, or raise NotAReview."""
        started = perf_counter()
        asked = parse_review(body)
        if asked.get("dryRun") is True and (reply := self._answer_own(asked)):
            return reply
        answered = answer(asked, self.policy, self.world)
        encoded = answered.encode()
        self._report(answered, perf_counter() - started)
        return encoded

    def _review_again(self, body: bytes) -> bytes:
        """Answer the entry that fails closed."""
        started = perf_counter()
        answered = answer(parse_review(body), self.policy, self.world)
        if not self._was_missed(answered):
            return _allowed(answered.response["uid"])
        self._report(answered, perf_counter() - started)
        return answered.encode()

    def _was_missed(self, answered: Answer) -> bool:
        """Whether a guarded field is still to be kept. Otherwise the write has been judged, and stands."""
        guarded = {rule.name for rule in _backstop.guarded(self.policy)}
        reasons = answered.decision.reasons if answered.decision else ()
        return any(reason.outcome is Outcome.KEPT and reason.rule in guarded for reason in reasons)

    def _answer_own(self, asked: Json) -> bytes | None:
        """Answer a dry run of fieldkeeper's own, unreported. A trial may come from any replica."""
        if is_trial(asked):
            return _allowed(asked["uid"])
        return Answer(probe_response(asked, self.status())).encode() if is_probe(asked) else None

    def _report(self, answered: Answer, seconds: float) -> None:
        for observe in self.observers:
            try:
                observe(answered, seconds)
            except Exception as error:
                logs.log(
                    "error", "could not report a review", error=type(error).__name__, trace=logs.trace(error)
                )
