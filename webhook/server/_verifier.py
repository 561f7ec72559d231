"""`--verify-merges`: asking the API server whether it would accept a merge, before answering with it."""

import asyncio
import re
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from enum import StrEnum
from functools import partial
from time import perf_counter
from typing import NamedTuple, Protocol, TypeVar

from prometheus_client import Counter

from webhook import logs
from webhook.admission.review import Answer, _answer, parse_review
from webhook.background import Complaints
from webhook.cluster.client import ApiError, Client
from webhook.core.conditions import World
from webhook.core.decision import Decision, Request
from webhook.core.merge import _yielded, decide
from webhook.core.policy import Policy
from webhook.server._trials import MANAGER, Trial, is_mixed, trial_of
from webhook.server.reviewer import Reviewer, _allowed

VERIFIED = Counter(
    "fieldkeeper_merges_verified", "Merges tried as a dry run, by what that showed.", ["result"]
)

_SHARE = 0.5
"""Of the API server's timeout for a review, which it gives in the URL."""
_TIMEOUT = re.compile(rb"(?:^|&)timeout=(\d{1,2})s(?:&|$)")
_DEFAULT_TIMEOUT_SECONDS = 3
_MAX_IN_FLIGHT = 16
_MAX_FORBIDDEN = 50
_MAX_LOGGED_FIELDS = 10

_T = TypeVar("_T")


class Result(StrEnum):
    VALID = "valid"
    INVALID = "invalid"
    """The merge is to blame for a refusal."""
    REFUSED_ANYWAY = "refused-anyway"
    """The trial is refused with and without the merge."""
    RACED = "raced"
    """The object has changed since the API server read it for the write."""
    FORBIDDEN = "forbidden"
    UNKNOWN = "unknown"


class Run(Protocol):
    """Runs the work on a body where one of its size belongs."""

    def __call__(self, work: Callable[[bytes], _T], body: bytes) -> Awaitable[_T]: ...


class _Draft(NamedTuple):
    """An answer that is not sent or reported yet."""

    reply: bytes
    answered: Answer | None = None
    trial: Trial | None = None


class Verifier:
    def __init__(self, reviewer: Reviewer, client: Client) -> None:
        self._reviewer, self._client = reviewer, client
        self._threads = ThreadPoolExecutor(_MAX_IN_FLIGHT, "trial")
        self._complaints = Complaints("verify", "cannot verify a merge, so it stands")
        self._forbidden: set[str] = set()
        for result in Result:
            VERIFIED.labels(result.value)

    def forbidden(self) -> list[str]:
        """The resources whose last trial RBAC refused."""
        return sorted(self._forbidden)

    async def review(self, body: bytes, query: bytes, run: Run, again: bool = False) -> bytes:
        """Return the answer's body, or raise NotAReview. While a trial is out, `run` is free for others."""
        started, policy = perf_counter(), self._reviewer.policy
        draft = await run(partial(self._draft, policy, False), body)
        if draft.trial:
            timeout = _TIMEOUT.search(query)
            deadline = started + _SHARE * (int(timeout[1]) if timeout else _DEFAULT_TIMEOUT_SECONDS)
            unmerged = partial(run, partial(self._draft, policy, True), body)
            result, draft = await self._verify(draft, draft.trial, unmerged, deadline)
            VERIFIED.labels(result.value).inc()
        if draft.answered:
            if again and not self._reviewer._was_missed(draft.answered):
                return _allowed(draft.answered.response["uid"])
            self._reviewer._report(draft.answered, perf_counter() - started)
        return draft.reply

    def _draft(self, policy: Policy, yields: bool, body: bytes) -> _Draft:
        asked = parse_review(body)
        if asked.get("dryRun") is True and (reply := self._reviewer._answer_own(asked)):
            return _Draft(reply)
        trial = None

        def deciding(request: Request, policy: Policy, world: World) -> Decision:
            nonlocal trial
            decision = (_yielded if yields else decide)(request, policy, world)
            if yields or is_mixed(request, decision, policy):
                trial = trial_of(asked, request, decision.result)
            return decision

        answered = _answer(asked, policy, self._reviewer.world, deciding)
        if trial is None or answered.error:
            return _Draft(answered.encode(), answered)
        return _Draft(answered.encode(), _lightened(answered), trial)

    async def _verify(
        self, merged: _Draft, trial: Trial, unmerged: Callable[[], Awaitable[_Draft]], deadline: float
    ) -> tuple[Result, _Draft]:
        refusal = await self._try(trial, deadline)
        self._forbidden.discard(trial.resource)
        if refusal is None:
            return Result.VALID, merged
        if _lacks_right(refusal):
            if len(self._forbidden) < _MAX_FORBIDDEN:
                self._forbidden.add(trial.resource)
            return Result.FORBIDDEN, merged
        if not (_is_race(refusal) or _is_judgement(refusal)):
            cause = f"the API server answered {refusal.status}" if refusal.status else str(refusal)
            self._complaints.report(ApiError(refusal.status, cause))
            return Result.UNKNOWN, merged

        yielded = await unmerged()
        if _is_race(refusal):
            # Storage will turn this attempt down and the next is reviewed anew, unless a 422 ends it first.
            return Result.RACED, _unsaid(yielded)
        second = await self._try(yielded.trial, deadline) if yielded.trial else None
        if second and _is_judgement(second):
            # Either the write is at fault or this account is unwelcome. Only a fault in a field is sure to
            # meet the writer too, who should then hear what it would with no webhook.
            own_fault = refusal._fields and str(refusal) != str(second)
            if own_fault and second._fields:
                return Result.REFUSED_ANYWAY, _unsaid(yielded)
            if not own_fault:
                return Result.REFUSED_ANYWAY, merged
        fields = refusal._fields[:_MAX_LOGGED_FIELDS]
        logs.log("warning", "a merge would be refused", path=trial.path, status=refusal.status, fields=fields)
        return Result.INVALID, yielded

    async def _try(self, trial: Trial, deadline: float) -> ApiError | None:
        def send() -> None:
            self._client._try_update(trial.path, trial.body, MANAGER, max(deadline - perf_counter(), 0.001))

        try:
            async with asyncio.timeout(deadline - perf_counter()):
                await asyncio.get_running_loop().run_in_executor(self._threads, send)
        except ApiError as error:
            return error
        except TimeoutError:
            return ApiError(0, "no answer within half of the review's timeout")
        except Exception as error:
            return ApiError(0, type(error).__name__)
        return None


def _lacks_right(error: ApiError) -> bool:
    return error.status == 403 and " cannot update resource " in str(error)


def _is_race(error: ApiError) -> bool:
    """Another webhook may answer 409 too, in its own words."""
    return error.status == 409 and str(error).startswith("Operation cannot be fulfilled")


def _is_judgement(error: ApiError) -> bool:
    """Validation answers 422. Webhooks, policies and quotas choose their code."""
    return 400 <= error.status < 500 and error.status not in (401, 404, 408, 429) and not _is_race(error)


def _lightened(answered: Answer) -> Answer:
    """Keep what reports need. Many trials can be out, and a parsed object is many times its size."""
    request, decision = answered.request, answered.decision
    assert request and decision
    metadata = {key: value for key, value in request.old["metadata"].items() if type(value) is str}
    old = {key: request.old.get(key) for key in ("apiVersion", "kind")} | {"metadata": metadata}
    return replace(
        answered, request=replace(request, old=old, new=old), decision=replace(decision, result=old)
    )


def _unsaid(draft: _Draft) -> _Draft:
    """The same patch with no warning or report, for a write that will not be stored."""
    if draft.answered is None:
        return draft
    response = {k: v for k, v in draft.answered.response.items() if k not in ("warnings", "auditAnnotations")}
    answered = replace(draft.answered, response=response, decision=None)
    return _Draft(answered.encode(), answered)
