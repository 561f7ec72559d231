"""Answering one AdmissionReview. Whatever goes wrong inside, the write is allowed unchanged."""

from binascii import b2a_base64
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import orjson

from webhook.admission import wording
from webhook.admission.patch import check_patch, make_patch
from webhook.core.cluster import ClusterCache
from webhook.core.decision import Decision, Request
from webhook.core.limits import MAX_DEPTH, TooLarge, is_too_deep
from webhook.core.merge import decide
from webhook.core.rules import Policy
from webhook.core.values import Json

API_VERSION = "admission.k8s.io/v1"
_MAX_RESOURCE_LENGTH = 317
"""A DNS label, a dot and a DNS subdomain. Caches have it in their keys."""


class NotAReview(ValueError):
    """The body is no AdmissionReview, so there is no uid to answer to."""


class NotUnderstood(ValueError):
    pass


@dataclass(slots=True)
class Answer:
    response: dict[str, Json]
    request: Request | None = None
    decision: Decision | None = None
    dry_run: bool = False
    error: Exception | None = None
    trace: Sequence[str] = ()
    """Where the error was raised, once its traceback is dropped."""

    def encode(self) -> bytes:
        return orjson.dumps({"apiVersion": API_VERSION, "kind": "AdmissionReview", "response": self.response})


def parse_review(body: bytes) -> Json:
    """Return the review's `request`."""
    try:
        review = orjson.loads(body)
    except orjson.JSONDecodeError as error:
        raise NotAReview(f"the body is not JSON: {error.msg}" if body else "the body is empty") from None
    return unwrap(review)


def unwrap(review: Json) -> Json:
    if not isinstance(review, dict) or review.get("kind") != "AdmissionReview":
        raise NotAReview("the body's kind is not AdmissionReview")
    if review.get("apiVersion") != API_VERSION:
        raise NotAReview(f"the AdmissionReview's apiVersion is not {API_VERSION}")
    asked = review.get("request")
    if not isinstance(asked, dict) or not isinstance(asked.get("uid"), str) or not asked["uid"]:
        raise NotAReview("the AdmissionReview has no request with a uid")
    return asked


def read_request(asked: dict[str, Json]) -> Request | None:
    """Return None for an operation that writes no object."""
    operation = asked.get("operation")
    if operation in ("DELETE", "CONNECT"):
        return None
    if operation not in ("CREATE", "UPDATE"):
        raise NotUnderstood("operation is not known")
    for key in ("resource", "object", "userInfo", *(("oldObject",) if operation == "UPDATE" else ())):
        if not isinstance(asked.get(key), dict):
            raise NotUnderstood(f"{key} is missing or not an object")
    resource: dict[str, Json] = asked["resource"]
    user: dict[str, Json] = asked["userInfo"]
    plural: Json = resource.get("resource")
    group = resource.get("group")
    request = Request(
        f"{plural}.{group}" if group else plural,
        asked.get("namespace") or "",
        asked.get("name") or "",
        user.get("username") or "",
        asked["object"],
        asked["oldObject"] if operation == "UPDATE" else None,
        tuple(user.get("groups") or ()),
        (asked.get("options") or {}).get("fieldManager") or "",
        asked.get("subResource") or "",
    )
    texts = (request.resource, request.namespace, request.name, request.user, request.field_manager)
    if set(map(type, texts)) != {str}:
        raise NotUnderstood("a name is not a string")
    if len(request.resource) > _MAX_RESOURCE_LENGTH:
        raise NotUnderstood(f"the resource's name has more than {_MAX_RESOURCE_LENGTH} characters")
    return request


def answer(
    asked: Json,
    policy: Policy,
    cache: ClusterCache,
    deciding: Callable[[Request, Policy, ClusterCache], Decision] = decide,
) -> Answer:
    """Answer a review's `request`. Its `object` is used up: the patch is checked on it."""
    result = Answer({"uid": asked["uid"], "allowed": True}, dry_run=asked.get("dryRun") is True)
    try:
        result.request = request = read_request(asked)
        if request is not None:
            decision = deciding(request, policy, cache)
            result.response |= _respond(request, decision)
            result.decision = decision
    except Exception as error:
        result.error = _explained(error)
    return result


def _explained(error: Exception) -> Exception:
    """Depth is not measured beforehand, which would cost every review a walk."""
    if is_too_deep(error):
        return NotUnderstood(f"the object is nested more than {MAX_DEPTH} levels deep")
    return NotUnderstood(str(error)) if isinstance(error, TooLarge) else error


def _respond(request: Request, decision: Decision) -> dict[str, Json]:
    response: dict[str, Json] = {}
    told: dict[str, list[str]] = {}
    for reason in decision.reasons:
        if wording.is_told(reason):
            told.setdefault(str(reason.outcome), []).append(wording.describe(reason, decision.writer))
    if told:
        lines = [line for lines in told.values() for line in lines]
        response["auditAnnotations"] = {
            outcome: "; ".join(lines[: wording.MAX_WARNINGS]) for outcome, lines in told.items()
        }
        if decision.denied:
            return response | wording.refusal(lines)
        response["warnings"] = wording.warnings(lines)
    if decision.result is not request.new and (operations := make_patch(request.new, decision.result)):
        response["patchType"] = "JSONPatch"
        response["patch"] = b2a_base64(orjson.dumps(operations), newline=False).decode()
        check_patch(operations, request.new, decision.result)
    return response
