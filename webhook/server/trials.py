"""Which merges are worth a dry run, and the update that tries one."""

import re
from typing import NamedTuple

import orjson

from webhook.cluster.discovery import Resource
from webhook.core.decision import Decision, Request
from webhook.core.holds import HELD, RELEASE
from webhook.core.identity import same_content
from webhook.core.policy import Policy
from webhook.core.values import Json, lookup, metadata_map

MANAGER = "fieldkeeper-trial"

NEVER_TRIED = re.compile(r"secrets|.*\.(rbac\.authorization|admissionregistration)\.k8s\.io")
"""A Secret's values are sent nowhere, RBAC judges the account and not the object, and no admission policy
can confine a right over admission policies. The chart grants none of these."""
_SEGMENT = re.compile(r"[a-z0-9][a-z0-9.-]*")
_METADATA = ("labels", "finalizers", "ownerReferences")


class Trial(NamedTuple):
    resource: str
    path: str
    body: bytes


def is_trial(asked: Json) -> bool:
    """Anyone can claim the field manager, and gains only a dry run that is not merged."""
    return asked.get("dryRun") is True and lookup(asked, ("options", "fieldManager")) == MANAGER


def is_mixed(request: Request, decision: Decision, policy: Policy) -> bool:
    """Whether the result is neither what was sent nor what is stored, which the API server has accepted."""
    if decision.result is request.new or request.old is None or request.subresource or decision.denied:
        return False
    return _differ(request.old, decision.result, policy) and _differ(request.new, decision.result, policy)


def _differ(one: Json, other: Json, policy: Policy) -> bool:
    """Holds and a deployer's record of its manifest change in a pure revert too."""
    if not same_content(one, other, _METADATA):
        return True
    changed = metadata_map(one, "annotations").items() ^ metadata_map(other, "annotations").items()
    if not changed:
        return False
    records = filter(None, (writer.manifest_annotation for writer in policy.writers.values()))
    bookkeeping = (HELD, RELEASE, *records)
    return not all(key.startswith(bookkeeping) for key, _ in changed)


def trial_of(asked: Json, request: Request, result: Json) -> Trial | None:
    """Return the update that would store `result` over the reviewed version of the object."""
    group, version, plural = (asked["resource"].get(key) or "" for key in ("group", "version", "resource"))
    named = all(type(part) is str and _SEGMENT.fullmatch(part) for part in (group or "core", version, plural))
    if not named or request.name in ("", ".", "..") or NEVER_TRIED.fullmatch(request.resource):
        return None
    stored = request.old["metadata"]
    # A Namespace is reviewed with its own name for a namespace, so only the object shows its scope.
    path = Resource(group, version, plural, "").path(stored.get("namespace"), request.name)
    metadata = result["metadata"] | {"resourceVersion": stored.get("resourceVersion")}
    return Trial(request.resource, path, orjson.dumps(result | {"metadata": metadata}))
