import cProfile

import pytest

from tests.testbed.reviews import ACK, policy
from tests.unit.store import Store

pytestmark = pytest.mark.usefixtures("each_deployer")


def ref(name):
    return {"from": {"name": name}}


def ack(git, written, preset="ack"):
    store = Store(policy(presets=[preset]), git, "things.any.services.k8s.aws", ACK)
    store.control(written)
    return store


@pytest.mark.parametrize(
    ("reference", "value"),
    [
        ("targetGroupRef", "targetGroupARN"),
        ("vpcRef", "vpcID"),
        ("functionRef", "functionName"),
        ("roleRef", "role"),
        ("subnetRefs", "subnetIDs"),
        ("subnetRefs", "subnets"),
        ("policyRefs", "policies"),
        ("addressRefs", "addresses"),
        ("vpcRefs", "vpc"),
    ],
)
def test_the_naming_convention(reference, value, server_side):
    wrap = (lambda item: [item]) if reference.endswith("s") else (lambda item: item)
    git, written = {"n": {reference: wrap(ref("a"))}}, {"n": {value: wrap("id-a")}}
    store = ack(git, written)
    assert store.deploy(git) == written
    # An apply or a patch leaves the value beside the reference. The store itself merges an apply.
    beside = {} if server_side else written["n"]
    assert store.deploy({"n": git["n"] | beside}) == written
    moved = {reference: wrap(ref("b"))}
    assert store.deploy({"n": moved | beside}) == {"n": moved}


def sent(name, port):
    return {"port": port, "groupRef": ref(name)}


def resolved(name, port):
    return {"port": port, "groupARN": f"arn:{name}", "added": [name]}


def test_elements_keep_their_values_while_git_changes_others():
    store = ack({"l": [sent("a", 1), sent("b", 2)]}, {"l": [resolved("b", 2), resolved("a", 1)]})
    assert store.deploy({"l": [sent("a", 1), sent("b", 2)]}) == {"l": [resolved("b", 2), resolved("a", 1)]}
    git = {"l": [sent("c", 3), sent("a", 1), sent("d", 2)]}
    assert store.deploy(git) == {"l": [sent("c", 3), resolved("a", 1), sent("d", 2)]}
    written = {"l": [resolved("a", 1), resolved("d", 2), resolved("c", 3)]}
    store.control(written)
    assert store.deploy(git) == written


def test_elements_that_cannot_be_told_apart_are_held_as_a_list():
    git, written = {"l": [sent("a", 1), sent("b", 1)]}, {"l": [resolved("b", 1), resolved("a", 1)]}
    store = ack(git, written)
    assert store.deploy(git) == written
    assert store.deploy({"l": [sent("a", 1)]}) == {"l": [sent("a", 1)]}


@pytest.mark.parametrize(
    "late",
    [
        {"count": 1, "l": [sent("a", 1)]},
        {"count": 2, "l": [resolved("a", 9)]},
        {"count": 2, "l": []},
    ],
)
def test_a_late_write_does_not_hold_back_git(late):
    git = {"count": 2, "l": [sent("a", 1)]}
    assert ack(git, late).deploy(git) == git


def test_a_late_write_does_not_bring_back_a_removed_element():
    git = {"l": [sent("a", 1)]}
    store = ack(git, {"l": [resolved("a", 1), resolved("b", 2)]})
    assert store.deploy(git) == {"l": [resolved("a", 1)]}


def test_a_manifest_with_both_is_stored_with_a_warning():
    store = ack({}, {})
    both = {"vpcRef": ref("a"), "vpcID": "id"}
    assert store.deploy(both) == both
    assert "both" in store.answer.response["warnings"][0]


def test_the_reference_form_corrects_the_controller():
    git = {"l": [sent("a", 1)], "n": {"vpcRef": ref("a")}}
    store = ack(git, {"l": [resolved("a", 1)], "n": {"vpcID": "id", "filled": 1}}, "ack-refs")
    assert store.spec == {"l": [sent("a", 1)], "n": {"vpcRef": ref("a"), "filled": 1}}


def test_switching_to_the_reference_form_lets_the_reference_land():
    git = {"l": [sent("a", 1)]}
    store = ack(git, {"l": [resolved("a", 1)]})
    store.policy = policy(presets=["ack-refs"])
    assert store.deploy(git) == git


def grid(size):
    return [{"row": index % 50, "column": index // 50} for index in range(size)]


def many_references(size):
    return {f"t{index}Ref": ref("a") for index in range(size)}


@pytest.mark.parametrize(
    ("git", "written"),
    [
        (lambda n: {"l": grid(n)}, lambda n: {"l": [cell | {"x": 1} for cell in reversed(grid(n))]}),
        (lambda n: {"m": many_references(n)}, lambda n: {"m": {f"t{i}ARN": "a" for i in range(n)}}),
        (lambda n: {"l": [many_references(n)]}, lambda n: {"l": [{f"t{i}ARN": "a" for i in range(n)}]}),
    ],
)
def test_work_grows_linearly(git, written):
    def calls(size):
        with cProfile.Profile() as profile:
            ack(git(size), written(size)).deploy(git(size))
        return sum(entry.callcount for entry in profile.getstats())

    assert calls(800) < 6 * calls(200)
