"""Which objects count for a `while: exists` that has an `unless`."""

import pytest

from webhook.cluster.relations import mentions
from webhook.policy import parse_policy

POLICY = """
apiVersion: fieldkeeper.io/v1
kind: Policy
presets: []
rules:
  - name: count
    resources: [deployments.apps]
    keep: [spec.replicas]
    of: controllers
    while: {exists: scalers.example.com, name: spec.target, unless: {spec.state: VALUE}}
"""


@pytest.mark.parametrize(
    ("typed", "state", "counts"),
    [
        ("true", True, False),
        ('"true"', True, False),
        ("true", False, True),
        ("False", "False", False),
        ('"False"', "True", True),
        ("0", 0, False),
        ("[0, 1]", 10, True),
        ('"*"', "3", False),
        ('"*"', "", True),
        ('"*"', None, True),
    ],
)
def test_a_value_as_it_is_typed(typed, state, counts):
    conditions = parse_policy(POLICY.replace("VALUE", typed), "policy.yaml").rules[0].watched
    scaler = {"metadata": {"namespace": "shop"}, "spec": {"target": "web", "state": state}}
    assert bool(mentions(conditions, scaler)) == counts
