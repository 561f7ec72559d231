"""Showing one decision: its reasons, its diff and its patch."""

from webhook.admission import wording
from webhook.admission.patch import make_patch
from webhook.cli import output
from webhook.core.decision import Decision, Outcome
from webhook.core.values import Json, lookup, metadata_map, same_content
from webhook.offline.store import Review

_STYLES = {Outcome.KEPT: "green", Outcome.DENIED: "bold red", Outcome.WARNED: "yellow"}


def _shown(obj: Json, review: Review) -> Json:
    """Leave out the server's own metadata; and of a Secret, show only whether a value is the one sent."""
    sent = review.request.new
    shown = {key: value for key, value in obj.items() if key != "status"}
    shown["metadata"] = {
        key: metadata_map(obj, key) for key in ("labels", "annotations") if metadata_map(obj, key)
    }
    if review.request.resource == "secrets":
        for at in (("data",), ("stringData",), ("metadata", "annotations")):
            if values := lookup(shown, at[:-1]).get(at[-1]):
                hidden = {
                    k: "<as sent>" if lookup(sent, (*at, k)) == v else "<kept>" for k, v in values.items()
                }
                lookup(shown, at[:-1])[at[-1]] = hidden
    return shown


def _patch(review: Review) -> list[Json]:
    patch = make_patch(review.request.new, review.decision.result)
    if review.request.resource != "secrets":
        return patch
    return [each | {"value": "<hidden>"} if "value" in each else each for each in patch]


def report(review: Review) -> Json:
    request, decision = review
    return {
        "resource": request.resource,
        "namespace": request.namespace,
        "name": request.name,
        "writer": decision.writer,
        "allowed": not decision.denied,
        "changesObject": changes(review),
        "reasons": [r._asdict() | {"text": wording.describe(r, decision.writer)} for r in decision.reasons],
        "patch": _patch(review),
    }


def changes(review: Review) -> bool:
    old, decision = review.request.old, review.decision
    return not decision.denied and (old is None or not same_content(old, decision.result))


def show(review: Review) -> None:
    request, decision = review
    where = f" in {request.namespace}" if request.namespace else ""
    output.line(f"{request.resource}/{request.name}{where}: {_verdict(review, decision)}", "bold")
    for reason in decision.reasons:
        output.line(f"  {wording.describe(reason, decision.writer)}", _STYLES.get(reason.outcome, ""))
    if patch := _patch(review):
        output.line()
        output.diff(_shown(request.new, review), _shown(decision.result, review), ("as sent", "as stored"))
        output.line()
        output.line("Patch:", "bold")
        for each in patch:
            value = f" {output.brief(each['value'])}" if "value" in each else ""
            output.line(f"  {each['op']} {each['path']}{value}")
    output.line()


def _verdict(review: Review, decision: Decision) -> str:
    if decision.denied:
        return "refused"
    if decision.result is review.request.new:
        return "goes through as sent"
    return "patched" if changes(review) else "undone entirely, so nothing changes"
