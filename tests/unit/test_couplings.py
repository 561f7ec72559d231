"""What the sets of fields that must agree cost."""

import sys

import pytest

from tests.testbed.reviews import CONTROLLER, request, rule_policy
from webhook.admission.review import read_request
from webhook.core import observe
from webhook.core.merge import decide
from webhook.core.observe.couplings import tied

POD = "spec.template.spec"


def calls_in_a_revert(monkeypatch, git, tuned, resource, *keep):
    policy, calls = rule_policy(*keep, resource=resource), 0

    def count(frame, event, argument):
        nonlocal calls
        calls += event in ("call", "c_call")

    def counted(write, cases):
        sys.setprofile(count)
        try:
            return tied(write, cases)
        finally:
            sys.setprofile(None)

    stored = decide(read_request(request(git, tuned, CONTROLLER, resource=resource)), policy).result
    revert = read_request(request(stored, git, "ci", "helm", resource))
    assert decide(revert, policy).result["spec"] == tuned["spec"]
    with monkeypatch.context() as patched:
        patched.setattr(observe, "tied", counted)
        decide(revert, policy)
    return calls


def test_a_field_with_no_partner_costs_next_to_nothing(monkeypatch):
    git, tuned = ({"metadata": {}, "spec": {"selector": {"app": app}}} for app in ("a", "a-primary"))
    assert calls_in_a_revert(monkeypatch, git, tuned, "services", "spec.selector") < 15


def workload(count, size):
    resources = {"requests": {"memory": size}, "limits": {"memory": size}}
    mounts = [{"name": size, "mountPath": "/a"}]
    containers = [{"name": f"c{n}", "resources": resources, "volumeMounts": mounts} for n in range(count)]
    return {
        "metadata": {},
        "spec": {"template": {"spec": {"containers": containers, "volumes": [{"name": size}]}}},
    }


@pytest.mark.parametrize("inside", ["", "[name].*"])
def test_the_work_is_linear(monkeypatch, inside):
    keep = (f"{POD}.volumes", f"{POD}.containers{inside}")
    small, large = (
        calls_in_a_revert(monkeypatch, workload(n, "a"), workload(n, "b"), "deployments.apps", *keep)
        for n in (5, 40)
    )
    assert large < 8.5 * small
