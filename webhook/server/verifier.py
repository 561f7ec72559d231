"""`--verify-merges`: asking the API server whether it would accept a merge, before answering with it."""

import asyncio
import re
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from enum import StrEnum
from time import perf_counter

from prometheus_client import Counter

from webhook import logs
from webhook.background import Complaints
from webhook.cluster.client import ApiError, Client
from webhook.server.reply import Reply
from webhook.server.trials import MANAGER, Trial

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

Unmerged = Callable[[], Awaitable[Reply]]
"""Answers the review again, with the write's content left as it was sent."""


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


class Verifier:
    def __init__(self, client: Client) -> None:
        self._client = client
        self._threads = ThreadPoolExecutor(_MAX_IN_FLIGHT, "trial")
        self._complaints = Complaints("verify", "cannot verify a merge, so it stands")
        self._forbidden: set[str] = set()
        for result in Result:
            VERIFIED.labels(result.value)

    def forbidden(self) -> list[str]:
        """The resources whose last trial RBAC refused."""
        return sorted(self._forbidden)

    async def verify(
        self, merged: Reply, trial: Trial, unmerged: Unmerged, started: float, query: bytes
    ) -> Reply:
        """Choose between the merge and the write as it was sent."""
        timeout = _TIMEOUT.search(query)
        deadline = started + _SHARE * (int(timeout[1]) if timeout else _DEFAULT_TIMEOUT_SECONDS)
        result, reply = await self._verify(merged, trial, unmerged, deadline)
        VERIFIED.labels(result.value).inc()
        return reply

    async def _verify(
        self, merged: Reply, trial: Trial, unmerged: Unmerged, deadline: float
    ) -> tuple[Result, Reply]:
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
            own_fault = refusal.fields and str(refusal) != str(second)
            if own_fault and second.fields:
                return Result.REFUSED_ANYWAY, _unsaid(yielded)
            if not own_fault:
                return Result.REFUSED_ANYWAY, merged
        fields = refusal.fields[:_MAX_LOGGED_FIELDS]
        logs.log("warning", "a merge would be refused", path=trial.path, status=refusal.status, fields=fields)
        return Result.INVALID, yielded

    async def _try(self, trial: Trial, deadline: float) -> ApiError | None:
        def send() -> None:
            self._client.try_update(trial.path, trial.body, MANAGER, max(deadline - perf_counter(), 0.001))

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


def _unsaid(reply: Reply) -> Reply:
    """The same patch with no warning or report, for a write that will not be stored."""
    if reply.answered is None:
        return reply
    response = {k: v for k, v in reply.answered.response.items() if k not in ("warnings", "auditAnnotations")}
    answered = replace(reply.answered, response=response, decision=None)
    return Reply(answered.encode(), answered)
