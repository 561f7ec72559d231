"""Answering reviews with the policy in force, and reporting on them."""

from collections.abc import Callable
from time import perf_counter

from webhook import logs
from webhook.admission.review import Answer, answer, parse_review
from webhook.core.conditions import UnknownWorld, World
from webhook.core.policy import Policy
from webhook.core.values import Json
from webhook.server.probe import is_probe, probe_response
from webhook.server.reports import count_answer, log_answer

Observer = Callable[[Answer, float], None]
"""Told of each answer and the seconds that it took. It must not block."""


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
        if is_probe(asked):
            return Answer(probe_response(asked, self.status())).encode()
        answered = answer(asked, self.policy, self.world)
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
