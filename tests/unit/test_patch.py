"""A patch is checked before it is sent."""

import jsonpatch
import pytest

from tests.testbed.reviews import CONTROLLER, request, rule_policy
from webhook.admission.patch import BadPatch, check_patch, make_patch
from webhook.admission.review import answer
from webhook.core.cluster import ClusterCache


def test_a_patch_that_would_not_apply_is_not_sent(monkeypatch):
    monkeypatch.setattr("webhook.admission.review.make_patch", lambda *_: [{"op": "remove", "path": "/no"}])
    asked = request({"metadata": {}, "spec": {"w": 1}}, {"metadata": {}, "spec": {"w": 2}}, CONTROLLER)
    assert answer(asked, rule_policy("spec.w"), ClusterCache()).response == {"uid": "7", "allowed": True}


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
def test_the_check_is_as_strict_as_the_api_server(verb, path):
    source = {"a": {"k": "text"}, "l": [1]}
    with pytest.raises(BadPatch, match="does not apply"):
        check_patch([{"op": verb, "path": path, "value": 1}], source, source)


def test_a_patch_that_gives_another_object_is_not_sent():
    with pytest.raises(BadPatch, match="another object"):
        check_patch([{"op": "add", "path": "/a", "value": {"k": 1}}], {}, {"a": {"k": 2}})


@pytest.mark.parametrize("key", ["-", "0", "01", "1_0", "", "a/b", "~", "~1", "\n", "%2F", "ü"])
def test_any_key_is_patched(key):
    source = {"add": {}, "replace": {key: [1]}, "remove": {key: 1}, key: {key: 1}}
    target = {"add": {key: None}, "replace": {key: [2]}, "remove": {}, key: {key: {}}}
    operations = make_patch(source, target)
    assert len(operations) == 4
    assert jsonpatch.apply_patch(source, operations) == target
    check_patch(operations, source, target)
