"""One trial: the dry run that asks the API server about a merge, and what its answer means.

A trial runs under the webhook's own account, since impersonation would be a real right to write. Its answer
shows the object's `status`, and whether a guess at an immutable field is right.
"""

import asyncio
import re
from enum import StrEnum
from time import perf_counter
from typing import NamedTuple

import orjson
from cachetools import LRUCache

from webhook.background import Complaints
from webhook.cluster.async_client import AsyncClient
from webhook.cluster.client import ApiError
from webhook.cluster.discovery import Resource
from webhook.core.decision import Request
from webhook.core.holds import TRIAL_MANAGER
from webhook.core.values import Json, lookup

NEVER_TRIED = re.compile(r"secrets|.*\.(rbac\.authorization|admissionregistration)\.k8s\.io")
"""A Secret's values are sent nowhere, RBAC judges the account and not the object, and no admission policy
can confine a right over admission policies. The chart grants none of these."""
SEGMENT = re.compile(r"[a-z0-9][a-z0-9.-]*")
_FORBIDDEN_SECONDS = 5
"""So long no trial follows one that RBAC refused, which keeps them from filling the audit log."""
_MAX_FORBIDDEN = 256
_MAX_NAMED_FIELDS = 3
_PREFIX = re.compile(r'\S+ "[^"]*" is (?:forbidden|invalid): ')
_REFUSER = re.compile(
    r"""ValidatingAdmissionPolicy '[\w.-]+'|admission webhook "[\w.-]+"|\w+ quota: ([\w.-]+)"""
)


class Result(StrEnum):
    VALID = "valid"
    INVALID = "invalid"
    REFUSED_ANYWAY = "refused-anyway"
    """The trial is refused with and without the merge."""
    RACED = "raced"
    """The object has changed since the API server read it for the write."""
    FORBIDDEN = "forbidden"
    UNKNOWN = "unknown"


class Trial(NamedTuple):
    resource: str
    namespace: str
    path: str
    body: bytes


class Finding(NamedTuple):
    result: Result
    by: str = ""
    """What refused the trial, or why there is no verdict. Unlike the message, it quotes no value."""
    message: str = ""
    fields: tuple[str, ...] = ()


NO_RIGHT = Finding(Result.FORBIDDEN, "the account has no right to")


def is_trial(asked: Json) -> bool:
    """Anyone can claim the field manager, and gains only a dry run that is not merged."""
    return asked.get("dryRun") is True and lookup(asked, ("options", "fieldManager")) == TRIAL_MANAGER


def trial_of(asked: Json, request: Request, result: Json) -> Trial | None:
    """Return the update that would store `result` over the reviewed version of the object.

    It names that version and the uid, so a made-up review learns nothing of an object that it has not seen.
    """
    group, version, plural = (asked["resource"].get(key) or "" for key in ("group", "version", "resource"))
    named = all(type(part) is str and SEGMENT.fullmatch(part) for part in (group or "core", version, plural))
    stored = request.old.get("metadata") or {}
    seen = {key: stored.get(key) for key in ("uid", "resourceVersion")}
    if (
        not named
        or request.name in ("", ".", "..")
        or not all(seen.values())
        or seen["resourceVersion"] == "0"
    ):
        return None
    if request.subresource or NEVER_TRIED.fullmatch(request.resource):
        return None
    # A Namespace is reviewed with its own name for a namespace, so only the object shows its scope.
    namespace = stored.get("namespace") or ""
    path = Resource(group, version, plural, "").path(namespace, request.name)
    metadata = result["metadata"] | seen
    metadata.pop("managedFields", None)  # The API server takes the stored ones, and refuses nothing for them.
    return Trial(request.resource, namespace, path, orjson.dumps(result | {"metadata": metadata}))


class Trials:
    def __init__(self, client: AsyncClient) -> None:
        self._client = client
        self._complaints = Complaints("verify", "cannot try a merge")
        self._forbidden: LRUCache[tuple[str, str], float] = LRUCache(_MAX_FORBIDDEN)

    def forbidden(self) -> list[str]:
        """The resources whose last trial in some namespace RBAC refused."""
        return sorted({resource for resource, _ in list(self._forbidden)})

    async def run(self, trial: Trial, deadline: float) -> Finding:
        place = (trial.resource, trial.namespace)
        if perf_counter() < self._forbidden.get(place, 0):
            return NO_RIGHT
        finding = await self._ask(trial, deadline)
        if finding is NO_RIGHT:
            self._forbidden[place] = perf_counter() + _FORBIDDEN_SECONDS
        else:
            self._forbidden.pop(place, None)
        if finding.result is Result.UNKNOWN:
            self._complaints.report(ApiError(0, finding.by))
        return finding

    async def _ask(self, trial: Trial, deadline: float) -> Finding:
        seconds = max(deadline - perf_counter(), 0.001)
        try:
            async with asyncio.timeout(seconds):
                await self._client.try_update(trial.path, trial.body, TRIAL_MANAGER, seconds)
        except ApiError as error:
            return _finding(error)
        except TimeoutError:
            return Finding(Result.UNKNOWN, "no answer in time")
        except Exception as error:
            return Finding(Result.UNKNOWN, type(error).__name__)
        return Finding(Result.VALID)


def _finding(error: ApiError) -> Finding:
    """Validation answers 422. Webhooks, policies and quotas choose their code."""
    status, message = error.status, str(error)
    message = message[prefix.end() :] if (prefix := _PREFIX.match(message)) else message
    if named := _REFUSER.match(message):
        return Finding(Result.INVALID, f"quota {named[1]}" if named[1] else named[0], message, error.fields)
    if status == 403 and " cannot update resource " in message:
        return NO_RIGHT
    if status == 409:
        return Finding(Result.RACED)
    if not 400 <= status < 500 or status in (401, 404, 408, 429):
        return Finding(Result.UNKNOWN, f"the API server answered {status}" if status else "no answer")
    fields = [field for field in dict.fromkeys(error.fields) if field not in ("", "<nil>")]
    by = f"the validation of {', '.join(fields[:_MAX_NAMED_FIELDS])}" if fields else "the API server"
    return Finding(Result.INVALID, by, message, error.fields)
