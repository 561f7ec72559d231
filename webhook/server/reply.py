"""An answer that is ready to be sent, and is not reported yet."""

from typing import NamedTuple

from webhook import logs
from webhook.admission.review import Answer
from webhook.core.values import Json
from webhook.server.trials import Trial


class Reply(NamedTuple):
    body: bytes
    answered: Answer | None = None
    """What to report once it is sent."""
    trial: Trial | None = None
    """What to try before it is sent."""


def allowed(uid: str) -> Reply:
    return Reply(Answer({"uid": uid, "allowed": True}).encode())


def reply_of(answered: Answer, trial: Trial | None = None) -> Reply:
    """Keep only what reports need: many answers can wait, and a parsed object is many times its size."""
    if request := answered.request:
        request.old, request.new = request.old and _identity(request.old), _identity(request.new)
    if answered.decision:
        answered.decision.result = None
    if error := answered.error:
        # Its frames hold the request and this answer, in a cycle that the collector is slow to find.
        answered.trace = logs.trace(error)
        error.__traceback__ = error.__context__ = error.__cause__ = None
    return Reply(answered.encode(), answered, None if answered.error else trial)


def _identity(obj: Json) -> Json:
    metadata = obj.get("metadata")
    items = metadata.items() if type(metadata) is dict else ()
    texts = {key: value for key, value in items if type(value) is str}
    return {"apiVersion": obj.get("apiVersion"), "kind": obj.get("kind"), "metadata": texts}
