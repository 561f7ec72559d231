"""Holds and policies that release e673b93 wrote or took, each with what that release made of it."""

import json

import pytest

from tests.corpus.reviews import Review
from tests.testbed import REPOSITORY
from webhook.core.holds import HELD, decode, encode
from webhook.core.values import metadata_map
from webhook.policy import parse_policy


def released(name):
    return [json.loads(line) for line in (REPOSITORY / "tests/released" / name).read_text().splitlines()]


each_object = pytest.mark.parametrize("then", released("holds.jsonl"), ids=lambda each: each["test"])


@each_object
def test_holds_open_whole(then):
    text = metadata_map(then["request"]["oldObject"], "annotations")[HELD]
    assert encode(decode(text).by_address) == text


@each_object
def test_holds_keep_and_end_as_they_did(then):
    review = Review(then["test"], then["policy"], json.dumps(then["request"]), then["world"])
    result = review.replay().decision.result
    assert {key: result[key] for key in result.keys() - {"metadata", "status"}} == then["result"]
    held = decode(metadata_map(result, "annotations").get(HELD)).by_address
    assert sorted(address[1:] for address in held) == then["held"]


def test_the_objects_have_every_key_of_a_hold():
    texts = [
        metadata_map(each["request"]["oldObject"], "annotations")[HELD] for each in released("holds.jsonl")
    ]
    keys = {key for text in texts for hold in json.loads(text)["holds"].values() for key in hold}
    assert keys == {"of", "stored", "displaced", "shape", "created", "appliers", "value"}


@pytest.mark.parametrize("then", released("policies.jsonl"))
def test_policies_load_with_the_same_rules(then):
    own = [rule for rule in parse_policy(then["text"]).rules if "/" not in rule.name]
    assert [[r.name, r.basis.value, r.until, *(path.text for path in r.paths)] for r in own] == then["rules"]
