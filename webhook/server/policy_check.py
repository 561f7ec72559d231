"""Refusing the write that would store a bad policy, so that its author hears of it."""

from webhook import __version__
from webhook.admission import wording
from webhook.admission.review import Answer
from webhook.cluster.policy_source import KEY
from webhook.core.values import Json, lookup
from webhook.policy import PolicyError, parse_policy
from webhook.versions import CHART_VERSION, outdated


def check_policy(asked: Json) -> Answer:
    """Answer a review of the policy's ConfigMap. A write that leaves the policy as it is always passes."""
    response = {"uid": asked["uid"], "allowed": True}
    was, text = (lookup(asked, (key, "data", KEY)) for key in ("oldObject", "object"))
    if (text == was and asked.get("operation") == "UPDATE") or not (faults := _faults(text)):
        return Answer(response)
    lines = [wording.printable(fault)[: wording.MAX_LENGTH] for fault in faults]
    # An upgrade brings the policy before the server that knows its new keys.
    chart = lookup(asked, ("object", "metadata", "annotations", CHART_VERSION))
    if type(chart) is str and outdated(__version__, chart):
        said = [f"version {__version__} cannot read {line}" for line in lines]
        return Answer(response | {"warnings": wording.warnings(said)})
    return Answer(response | wording.refusal([f"cannot use {lines[0]}", *lines[1:]]))


def _faults(text: Json) -> list[str]:
    if type(text) is not str:
        return [f"the ConfigMap: it has no key {KEY}"]
    try:
        parse_policy(text, KEY)
    except PolicyError as error:
        return str(error).splitlines()
    return []
