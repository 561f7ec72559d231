"""What the verifier needs to know of a merge, once the review's objects are used up."""

from typing import NamedTuple

import orjson

from webhook.admission.schema import Schema, might_refuse
from webhook.admission.validity import is_safe
from webhook.core.decision import Decision, Request
from webhook.core.values import Json, same_content
from webhook.server.trials import Trial, trial_of

_MAX_STORED_BYTES = 1_500_000
"""Just below etcd's default limit, which a dry run does not meet."""


class Merge(NamedTuple):
    resource: str
    version: str
    kept: tuple[str, ...]
    trial: Trial | None
    mixed: bool
    """Outside the metadata it is neither what is stored nor what was sent."""
    safe: bool
    """Whether to answer with it if it cannot be tried."""
    too_large: bool


def merge_of(asked: Json, request: Request, decision: Decision, schema: Schema | None, tries: bool) -> Merge:
    """Without a schema, a merge is safe if one of its sides is independent."""
    old, new, merged = request.old, request.new, decision.result
    trial = trial_of(asked, request, merged) if tries else None
    mixed = not (same_content(old, merged, ()) or same_content(new, merged, ()))
    if schema is None:
        safe = is_safe(request.resource, old, new, merged)
    else:
        safe = not might_refuse(schema, merged, [old, new])
    too_large = mixed and _size(merged) > _MAX_STORED_BYTES and _size(merged) > max(_size(old), _size(new))
    version = str(asked["resource"].get("version"))
    return Merge(request.resource, version, decision.kept or (), trial, mixed, safe, too_large)


def _size(obj: Json) -> int:
    """The API server drops the managedFields of an object that is too large."""
    return len(orjson.dumps(obj | {"metadata": obj.get("metadata", {}) | {"managedFields": None}}))
