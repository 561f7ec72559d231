"""An answer that is ready to be sent, and is not reported yet."""

from dataclasses import replace
from typing import NamedTuple

from webhook import logs
from webhook.admission import wording
from webhook.admission.review import Answer
from webhook.core.values import Json
from webhook.server.merges import Merge
from webhook.server.scaled import Wanted


class Reply(NamedTuple):
    body: bytes
    answered: Answer | None = None
    """What to report once it is sent."""
    merge: Merge | None = None
    """What to verify before it is sent."""
    wanted: Wanted | None = None
    """The object to read, and to answer again with."""

    def warning(self, text: str) -> "Reply":
        """The same with one more warning, which only the writer hears."""
        if self.answered is None:
            return self
        response = self.answered.response
        warnings = [*response.get("warnings", ()), *wording.warnings([wording.printable(text)])]
        return _encoded(replace(self.answered, response=response | {"warnings": warnings}))

    def unsaid(self) -> "Reply":
        """The same patch with no warning or report, for a write that will not be stored."""
        if self.answered is None:
            return self
        said = ("warnings", "auditAnnotations")
        response = {key: value for key, value in self.answered.response.items() if key not in said}
        return _encoded(replace(self.answered, response=response, decision=None))


def _encoded(answered: Answer) -> Reply:
    return Reply(answered.encode(), answered)


def allowed(uid: str) -> Reply:
    return Reply(Answer({"uid": uid, "allowed": True}).encode())


def reply_of(answered: Answer, merge: Merge | None = None) -> Reply:
    """Keep only what reports need: many answers can wait, and a parsed object is many times its size."""
    if request := answered.request:
        answered.request = request._replace(
            old=request.old and _identity(request.old), new=_identity(request.new)
        )
    if answered.decision:
        answered.decision = answered.decision._replace(result=None)
    if error := answered.error:
        # Its frames hold the request and this answer, in a cycle that the collector is slow to find.
        answered.trace = logs.trace(error)
        error.__traceback__ = error.__context__ = error.__cause__ = None
    return Reply(answered.encode(), answered, None if answered.error else merge)


def _identity(obj: Json) -> Json:
    metadata = obj.get("metadata")
    items = metadata.items() if type(metadata) is dict else ()
    texts = {key: value for key, value in items if type(value) is str}
    return {"apiVersion": obj.get("apiVersion"), "kind": obj.get("kind"), "metadata": texts}
