"""Choosing between a merge and the write as it was sent, so that no kept field gets a write refused.

No verdict is remembered, and pure reverts are tried too, since an admission policy can arrive at any time.
"""

import asyncio
import re
from collections.abc import Awaitable, Callable
from time import perf_counter

from prometheus_client import Counter

from webhook import logs
from webhook.admission.schema import Schema
from webhook.cluster.schemas import Schemas
from webhook.core.decision import Cause, LetGo
from webhook.core.review import BUILT_IN_GROUPS
from webhook.server.merges import Merge
from webhook.server.reply import Reply
from webhook.server.trials import NO_RIGHT, Finding, Result, Trials

VERIFIED = Counter(
    "fieldkeeper_merges_verified", "Merges tried as a dry run, by what that showed.", ["result"]
)

_SHARE = 2 / 3
"""Of the API server's timeout for a review, which it gives in the URL."""
_TIMEOUT = re.compile(rb"(?:^|&)timeout=(\d{1,2})s(?:&|$)")
_DEFAULT_TIMEOUT_SECONDS = 3
_GRACE_SECONDS = 0.15
"""To find what is safe to keep, once a trial has used all its time."""
_MAX_NARROWER = 16
"""So many narrower merges find one field at fault among a hundred."""
_TOO_LARGE = Finding(Result.INVALID, "etcd's limit on an object's size")
_OFF = Finding(Result.FORBIDDEN, "trials are off")

Redo = Callable[[LetGo | None, Schema | None], Awaitable[Reply]]
"""Answers the review again, and judges by the schema whether that is safe."""


def deadline_of(started: float, query: bytes) -> float:
    timeout = _TIMEOUT.search(query)
    return started + _SHARE * (int(timeout[1]) if timeout else _DEFAULT_TIMEOUT_SECONDS)


class Verifier:
    """With no cluster nothing is tried, and no custom resource is known to have a rule."""

    def __init__(self, trials: Trials | None = None, schemas: Schemas | None = None) -> None:
        self._trials, self._schemas, self.tries = trials, schemas, trials is not None
        for result in Result:
            VERIFIED.labels(result.value)

    async def verify(self, merged: Reply, merge: Merge, redo: Redo, deadline: float) -> Reply:
        found = await self._try(merged, deadline)
        result, reply = found.result, merged
        if result is Result.INVALID:
            result, reply = await self._refused(merged, merge, found, redo, deadline)
        elif result is Result.RACED:
            # Storage will turn this attempt down and the next is reviewed anew, unless a 422 ends it first.
            reply = (await redo(LetGo(Cause.UNTRIED), None)).unsaid()
        elif result is not Result.VALID:
            schema = await self._schema(merge, deadline) if result is Result.FORBIDDEN else None
            reply = await _untried(merged, merge, found.by, schema, redo, deadline)
        if self._trials and merge.trial:
            VERIFIED.labels(result.value).inc()
        return reply

    async def _try(self, reply: Reply, deadline: float) -> Finding:
        if reply.merge and reply.merge.too_large:
            return _TOO_LARGE
        if self._trials and reply.merge and reply.merge.trial:
            return await self._trials.run(reply.merge.trial, deadline)
        return NO_RIGHT if self._trials else _OFF

    async def _refused(
        self, merged: Reply, merge: Merge, refusal: Finding, redo: Redo, deadline: float
    ) -> tuple[Result, Reply]:
        """Try the write as it was sent, to see whether the merge is to blame."""
        let_go = LetGo(Cause.INVALID, refusal.by)
        reply = await redo(let_go, None)
        second = await self._try(reply, deadline)
        if second == refusal and refusal.fields:
            return Result.REFUSED_ANYWAY, merged
        if second == refusal:  # It may be this account that is unwelcome, and then the trial shows nothing.
            why = f"{refusal.by} refuses any trial"
            return Result.REFUSED_ANYWAY, await _untried(merged, merge, why, None, redo, deadline)
        if second.fields:  # The writer is sure to meet this too, and hears what it would with no webhook.
            return Result.REFUSED_ANYWAY, reply.unsaid()

        async def accepted(narrower: LetGo) -> Reply | None:
            tried = await redo(narrower, None)
            return tried if (await self._try(tried, deadline)).result is Result.VALID else None

        if second.result is Result.VALID:
            reply = await _widest(let_go, merge.kept, accepted, deadline) or reply
        path = merge.trial and merge.trial.path
        logs.log("warning", "a merge would be refused", path=path, by=refusal.by)
        if refusal.message:
            reply = reply.warning(f"the refusal was: {refusal.message}")
        return Result.INVALID, reply

    async def _schema(self, merge: Merge, deadline: float) -> Schema | None:
        """Return None for a built-in kind, and where the CRD cannot be read."""
        if merge.resource.partition(".")[2] in BUILT_IN_GROUPS:
            return None
        if not (self._schemas and merge.mixed):
            return Schema()
        try:
            async with asyncio.timeout(deadline - perf_counter()):
                return await self._schemas.get(merge.resource, merge.version)
        except TimeoutError:
            return None


async def _untried(
    merged: Reply, merge: Merge, why: str, schema: Schema | None, redo: Redo, deadline: float
) -> Reply:
    async def if_safe(let_go: LetGo | None) -> Reply | None:
        reply = await redo(let_go, schema)
        return reply if not reply.merge or reply.merge.safe else None

    if schema == Schema() or (merge.safe if schema is None else await if_safe(None)):
        return merged
    let_go = LetGo(Cause.UNTRIED, why)
    return await _widest(let_go, merge.kept, if_safe, deadline + _GRACE_SECONDS) or await redo(let_go, None)


async def _widest(
    let_go: LetGo, kept: tuple[str, ...], passes: Callable[[LetGo], Awaitable[Reply | None]], deadline: float
) -> Reply | None:
    """Keep fields again, by halves, so that a count does not go with a limit that is refused."""
    best, parts = None, _halves(kept)
    refused: list[tuple[str, ...]] = []
    for _ in range(_MAX_NARROWER):
        if not parts or perf_counter() >= deadline:
            break
        part = parts.pop(0)
        wider = let_go._replace(still_kept=let_go.still_kept.union(part))
        if reply := await passes(wider):
            # A request may pass now that its limit is kept.
            best, let_go, parts, refused = reply, wider, parts + refused, []
        elif part[1:]:
            parts += _halves(part)
        else:
            refused.append(part)
    return best


def _halves(fields: tuple[str, ...]) -> list[tuple[str, ...]]:
    middle = len(fields) // 2
    return [fields[:middle], fields[middle:]] if middle else []
