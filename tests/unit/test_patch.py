"""A patch is proved before it is sent."""

import pytest

from tests.testbed.reviews import CONTROLLER, request, rule_policy
from webhook.admission.patch import BadPatch, prove
from webhook.admission.review import answer
from webhook.core.conditions import UnknownWorld


def test_a_patch_that_would_not_apply_is_not_sent(monkeypatch):
    monkeypatch.setattr("webhook.admission.review.make_patch", lambda *_: [{"op": "remove", "path": "/no"}])
    asked = request({"metadata": {}, "spec": {"w": 1}}, {"metadata": {}, "spec": {"w": 2}}, CONTROLLER)
    assert answer(asked, rule_policy("spec.w"), UnknownWorld()).response == {"uid": "7", "allowed": True}


@pytest.mark.parametrize(
    ("verb", "path"),
    [
        ("remove", "/b"),
        ("replace", "/a/b"),
        ("add", "/b/c"),
        ("replace", "/l/1"),
        ("replace", "/l/x"),
        ("add", "/a/k/x"),
    ],
)
def test_the_proof_is_as_strict_as_the_api_server(verb, path):
    source = {"a": {"k": "text"}, "l": [1]}
    with pytest.raises(BadPatch, match="does not apply"):
        prove([{"op": verb, "path": path, "value": 1}], source, source)
