"""The annotation `fieldkeeper.io/keep` as people type it, and its bounds."""

import json

import pytest

from webhook.policy import parse_policy

HEAD = {"apiVersion": "fieldkeeper.io/v1", "kind": "Policy", "presets": []}
(OFFER,) = parse_policy(json.dumps(HEAD | {"selfService": {"resources": ["deployments.apps"]}})).rules


def read(keep, keep_for=""):
    reading = OFFER.reads("deployments.apps", keep, keep_for)
    return (reading.rules[0].paths if reading.rules else ()), " ".join(reading.faults)


@pytest.mark.parametrize(
    "text",
    [
        "\ufeffspec.replicas\r\n\r\n  spec.paused  \r\n",
        "spec.replicas, spec.paused",
        "spec.replicas spec.paused spec.replicas",
        "- spec.replicas  # the HPA's\n- 'spec.paused'\n",
        '["spec.replicas", "spec.paused"]',
        "/spec/replicas\n.spec.paused",
    ],
)
def test_spellings(text):
    clean, _ = read("spec.replicas\nspec.paused\n")
    assert len(clean) == 2 and read(text) == (clean, "")


@pytest.mark.parametrize(
    ("keep", "keep_for", "cause"),
    [
        ("", "", "it has 0 paths"),
        ("status.replicas", "", "bad path 'status.replicas'"),
        ("metadata.finalizers", "", "bad path"),
        ("spec.containers[", "", "bad path"),
        ("\n".join(f"spec.a{n}" for n in range(33)), "", "write 1 to 32"),
        ("spec." + "a" * 4092, "", "longer than 4,096 bytes"),
        ("spec.replicas", "flager", "flagger"),
        ("spec.replicas", "flux", "NAMESPACE/ACCOUNT"),
    ],
)
def test_what_keeps_nothing_names_its_cause(keep, keep_for, cause):
    paths, faults = read(keep, keep_for)
    assert not paths and cause in faults
