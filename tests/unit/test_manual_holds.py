"""The request for a manual hold, its policy key, and its clock."""

import json

import pytest

from tests.testbed.reviews import policy
from tests.unit.store import Store
from webhook.core.manual_holds import MAX_FIELDS
from webhook.offline import store as model
from webhook.policy import PolicyError

OFFER = {"groups": "system:serviceaccounts:oncall", "resources": "widgets.example.com", "longest": "1h"}
MEMBER = "system:serviceaccount:oncall:pager"
GOOD = {"seconds": 600, "reason": "incident", "paths": []}


def ask(store, asked):
    annotations = store.object["metadata"].get("annotations", {})
    text = asked if type(asked) is str else json.dumps(asked)
    metadata = store.object["metadata"] | {"annotations": annotations | {"fieldkeeper.io/hold": text}}
    store.send(store.object | {"metadata": metadata}, MEMBER, "fieldkeeper-hold")
    return store.answer.response.get("status", {}).get("message", "")


def edited(spec, changes, **keys):
    store = Store(policy(manualHolds=OFFER | keys), spec)
    assert not ask(store, GOOD)
    store.update(store.object | {"spec": spec | changes}, model.Client(MEMBER, "k9s"))
    return store


@pytest.mark.parametrize(
    "asked",
    [
        "",
        "[]",
        "2h",
        *(GOOD | {"seconds": each} for each in (0, -1, "600", 1.5, None)),
        *(GOOD | {"reason": each} for each in ("", "x" * 201, "a\nb", "\x1b[2J", 7)),
        *(GOOD | {"paths": each} for each in ("spec", [7], ["spec..a"], ["a\nb"], [""], ["a" * 5000])),
    ],
)
def test_a_malformed_request_is_refused(asked):
    store = Store(policy(manualHolds=OFFER), {"a": 1})
    assert "the request is malformed" in ask(store, asked)
    assert store.held is None


def test_in_audit_mode_there_is_none():
    assert "is in audit mode" in ask(Store(policy(mode="audit", manualHolds=OFFER), {"a": 1}), GOOD)


def test_it_lasts_to_the_second(clock):
    store = edited({"a": 1}, {"a": 2})
    clock[0] += 599
    assert store.deploy({"a": 1}) == {"a": 2}
    clock[0] += 1
    assert store.deploy({"a": 1}) == {"a": 1}
    assert store.held is None


def test_a_shorter_longest_ends_it_sooner(clock):
    store = edited({"a": 1}, {"a": 2})
    store.policy = policy(manualHolds=OFFER | {"longest": "1m"})
    clock[0] += 61
    assert store.deploy({"a": 1}) == {"a": 1}


def test_a_second_request_never_narrows_it():
    store = edited({"a": 1, "b": 1}, {})
    ask(store, GOOD | {"paths": ["spec.a"]})
    assert "paths" not in json.loads(store.held)["manual"]


def test_fields_past_the_limit_are_let_go_with_a_warning():
    spec = {f"key{number}": 1 for number in range(MAX_FIELDS + 2)}
    store = edited(spec, dict.fromkeys(spec, 2))
    assert f"a manual hold takes {MAX_FIELDS} fields" in store.answer.response["warnings"][0]
    assert list(store.deploy(spec).values()).count(2) == MAX_FIELDS


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"longest": 8}, "write a time with its unit"),
        ({"longest": "soon"}, "write a time with its unit"),
        ({"groups": []}, "'groups' is empty"),
        ({"group": "oncall"}, "did you mean 'groups'?"),
        ({"resources": ["*.example.com"]}, "name each resource"),
        ({"resources": ["deploymnts"]}, "bad resource"),
    ],
)
def test_a_bad_policy(keys, cause):
    with pytest.raises(PolicyError) as error:
        policy(manualHolds=OFFER | keys)
    assert cause in str(error.value)


def test_groups_as_people_type_them():
    (offer,) = policy(manualHolds=OFFER | {"groups": ["oncall, sre", "CN=On Call,OU=ops"]}).rules
    assert offer.of[0].groups.patterns == ("oncall", "sre", "CN=On Call,OU=ops")
