"""Answering reviews with the policy in force, and reporting on them."""

import asyncio
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Protocol, TypeVar

from webhook import logs
from webhook.admission.review import Answer, answer, parse_review
from webhook.admission.schema import Schema
from webhook.core.cluster import ClusterCache
from webhook.core.decision import Decision, LetGo, Outcome, Request
from webhook.core.ignore_label import keep_ignore_label
from webhook.core.merge import decide
from webhook.core.rules import Policy
from webhook.core.values import Json
from webhook.server.merges import merge_of
from webhook.server.policy_check import check_policy
from webhook.server.probe import is_probe, probe_response
from webhook.server.reply import Reply, allowed, reply_of
from webhook.server.reports import count_answer, log_answer
from webhook.server.scaled import ScaledObjects, scaled_by
from webhook.server.trials import is_trial
from webhook.server.verifier import Verifier, deadline_of

Observer = Callable[[Answer, float], None]
"""Told of each answer and the seconds that it took. It must not block."""
_T = TypeVar("_T")


class Run(Protocol):
    """Runs work on the review's body, where one of its size belongs."""

    def __call__(self, work: Callable[[bytes], _T], /) -> Awaitable[_T]: ...


class Reviewer:
    def __init__(self, policy: Policy, verifier: Verifier | None = None) -> None:
        self.policy, self.verifier = policy, verifier or Verifier()
        self.cache = ClusterCache()
        self.scaled: ScaledObjects | None = None
        self.status: Callable[[], Json] = dict
        self.observers: list[Observer] = [log_answer, count_answer]
        self._reading_a_policy = asyncio.Lock()

    async def review(self, run: Run, started: float, query: bytes = b"", fail_closed: bool = False) -> Reply:
        """Answer a review, or raise NotAReview. `fail_closed` is for the entry that fails closed."""
        policy, scaled = self.policy, None

        def attempt(let_go: LetGo | None, schema: Schema | None) -> Awaitable[Reply]:
            return run(partial(self._reply, policy, let_go, schema, scaled))

        reply = await attempt(None, None)
        if reply.wanted and self.scaled and (scaled := await self.scaled.read(reply.wanted)):
            reply = await attempt(None, None)
        if reply.merge:
            reply = await self.verifier.verify(reply, reply.merge, attempt, deadline_of(started, query))
        if fail_closed and reply.answered and not _was_missed(reply.answered):
            return allowed(reply.answered.response["uid"])
        return reply

    async def review_ignored(self, run: Run, *_: object) -> Reply:
        """Answer for the entry that gets objects with the ignore label."""
        policy, cache = self.policy, self.cache

        def reply(body: bytes) -> Reply:
            return reply_of(answer(parse_review(body), policy, cache, keep_ignore_label))

        return await run(reply)

    async def review_policy(self, run: Run, *_: object) -> Reply:
        """Even a short policy can take long to read, so that is done in a thread, and in turn."""
        async with self._reading_a_policy:
            asked = await run(parse_review)
            return Reply((await asyncio.to_thread(check_policy, asked)).encode())

    def report(self, answered: Answer, seconds: float) -> None:
        for observe in self.observers:
            try:
                observe(answered, seconds)
            except Exception as error:
                logs.log(
                    "error", "could not report a review", error=type(error).__name__, trace=logs.trace(error)
                )

    def _reply(
        self, policy: Policy, let_go: LetGo | None, schema: Schema | None, scaled: Json, body: bytes
    ) -> Reply:
        asked = parse_review(body)
        # The match condition keeps trials away, but a registration may be older, or written by hand.
        if is_trial(asked):
            return allowed(asked["uid"])
        if is_probe(asked):
            return Reply(Answer(probe_response(asked, self.status())).encode())
        merge = None

        def deciding(request: Request, policy: Policy, cache: ClusterCache) -> Decision:
            """The merge is described here, since checking the patch uses the request up."""
            nonlocal merge
            decision = decide(request._replace(scaled=scaled) if scaled else request, policy, cache, let_go)
            if let_go or decision.kept is not None:
                merge = merge_of(asked, request, decision, schema, self.verifier.tries)
            return decision

        answered = answer(asked, policy, self.cache, deciding)
        wanted = answered.decision and answered.decision.wants_object and scaled_by(asked)
        return reply_of(answered, merge)._replace(wanted=wanted or None)


def _was_missed(answered: Answer) -> bool:
    """Whether a field is still to be kept. Otherwise the write has been judged, and stands."""
    reasons = answered.decision.reasons if answered.decision else ()
    return any(reason.outcome is Outcome.KEPT and not reason.audit for reason in reasons)
