"""Holds and policies that each release wrote or took, with what that release made of them."""

import json

import pytest

from tests.testbed.documents import owners
from tests.testbed.recorded import Review, released
from tests.testbed.reviews import admitted
from webhook.core.holds import HELD, RESTORED, decode, encode
from webhook.core.values import canonical, metadata_map
from webhook.policy import parse_policy
from webhook.server.reviewer import Reviewer

FIRST_KEYS = {"v", "holds", "of", "stored", "displaced", "shape", "created", "appliers", "value"}
KEYS = {
    "e673b93": FIRST_KEYS,
    "cfcb45a": FIRST_KEYS
    | {"mixed", "deleted", "by", "applied", "via"}
    | {"doubted", "origin", "targets", "nudged", "removed", "replicas", "moved"},
}
REFUSED = {"created/ended", "stored/ended", "shape/ended"}
"""Merges that the API server refuses. It is the server that lets those go, after the decision."""


def each(name):
    found = [
        pytest.param(then, id=f"{commit}-{then.get('test', number)}")
        for commit in KEYS
        for number, then in enumerate(released(commit, name))
    ]
    return pytest.mark.parametrize("then", found)


def stored_texts(then):
    annotations = metadata_map(then["request"]["oldObject"], "annotations")
    return [annotations[key] for key in (HELD, RESTORED) if key in annotations]


@each("holds.jsonl")
def test_holds_open_whole(then):
    assert stored_texts(then)
    for text in stored_texts(then):
        document = json.loads(text)
        for hold in document["holds"].values():
            if "deleted" in hold:
                hold["taken"] = hold.pop("deleted")
        assert (encode(decode(text)[0]) or '{"holds":{},"v":1}').encode() == canonical(document)


@each("holds.jsonl")
def test_holds_keep_and_end_as_they_did(then):
    review = Review(then)
    result = review.replay().decision.result
    if then["test"] in REFUSED:
        asked, policy, _ = review.arguments()
        result = admitted(Reviewer(policy), asked)
    assert {key: result[key] for key in result.keys() - {"metadata", "status"}} == then["result"]
    held = decode(metadata_map(result, "annotations").get(HELD))[0].holds
    assert sorted(address[1:] for address in held) == then["held"]


@each("holds.jsonl")
def test_a_deployer_that_forces_no_longer_owns_a_held_scalar_or_selector(then):
    result = Review(then).replay().decision.result
    held = decode(metadata_map(result, "annotations").get(HELD))[0].holds
    for address in held.keys() & {".spec.selector", ".spec.replicas", ".data.size"}:
        assert not {"kustomize-controller", "argocd-controller"} & {
            *owners(result, address.replace(".", "/"))
        }


@pytest.mark.parametrize("commit", KEYS)
def test_the_objects_have_every_key_of_their_release(commit):
    documents = [json.loads(text) for then in released(commit, "holds.jsonl") for text in stored_texts(then)]
    maps = [part for document in documents for part in (document, *document["holds"].values())]
    assert {key for part in maps for key in part} == KEYS[commit]


@each("policies.jsonl")
def test_policies_load_with_the_same_rules(then):
    own = [rule for rule in parse_policy(then["text"]).rules if "/" not in rule.name]
    assert [[r.name, r.basis.value, r.until, *(path.text for path in r.paths)] for r in own] == then["rules"]
