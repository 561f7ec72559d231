import cProfile
import json

import pytest

from tests.testbed.reviews import CONTROLLER, policy, request, rule_policy
from tests.unit.store import Store
from webhook.admission.review import answer
from webhook.core.annotations import MAX_ANNOTATION_BYTES
from webhook.core.cluster import ClusterCache
from webhook.core.holds import HELD, IGNORE

pytestmark = pytest.mark.usefixtures("each_deployer")
client_side = pytest.mark.parametrize("server_side", [False], ids=["helm"])


def fought(path, git, written, **keys):
    store = Store(rule_policy(path, **keys), git, keys.get("resource", "widgets.example.com"))
    store.control(written)
    return store


def same(a, b):
    return json.dumps(a, sort_keys=True) == json.dumps(b, sort_keys=True)


def a(**fields):
    return {"name": "a", **fields}


def b(**fields):
    return {"name": "b", **fields}


# path, Git, the controller's version, Git's next version, what is then stored
CASES = {
    "whole map": ("spec.m", {"m": {"x": 1}}, {"m": {"y": 2}}, {"m": {"x": 3}}, {"m": {"x": 3}}),
    "each key": (
        "spec.m.*",
        {"m": {"x": 1}},
        {"m": {"x": 1, "y": 2}},
        {"m": {"x": 3}},
        {"m": {"x": 3, "y": 2}},
    ),
    "matching keys": ('spec["a/*"]', {}, {"a/~-": 1}, {"b": 1}, {"b": 1, "a/~-": 1}),
    "deleted key": ("spec.*", {"x": 1, "y": 1}, {"y": 1}, {"x": 1, "y": 2}, {"y": 2}),
    "true is not 1": ("spec.x", {"x": 1}, {"x": 5}, {"x": True}, {"x": True}),
    "1 is not true": ("spec.x", {"x": [True]}, {"x": [1]}, {"x": [0]}, {"x": [0]}),
    "0 is a value": ("spec.x", {"x": 2}, {"x": 0}, {"x": 2, "y": 1}, {"x": 0, "y": 1}),
    "empty is a value": ("spec.x", {}, {"x": [1]}, {"x": []}, {"x": []}),
    "removal beside a change": (
        "spec.m",
        {"m": {"x": 1, "y": 1}},
        {"m": {"x": 2, "y": 1}},
        {"m": {"x": 1}},
        {"m": {"x": 1}},
    ),
    "kept elements keep their place": (
        "spec.l[name]",
        {"l": [a()]},
        {"l": [b(), a()]},
        {"l": [a(x=1)]},
        {"l": [b(), a(x=1)]},
    ),
    "deleted element": (
        "spec.l[name]",
        {"l": [a(), b()]},
        {"l": [a()]},
        {"l": [b(), a(x=1)]},
        {"l": [a(x=1)]},
    ),
    "one element for another": (
        "spec.l[name]",
        {"l": [a(), b()]},
        {"l": [b(), {"name": "c"}]},
        {"l": [a(), b(x=1)]},
        {"l": [b(x=1), {"name": "c"}]},
    ),
    "reordering": (
        "spec.l[name].w",
        {"l": [a(w=1), b(w=1)]},
        {"l": [a(w=5), b(w=6)]},
        {"l": [b(w=1), {"name": "c", "w": 1}, a(w=1)]},
        {"l": [b(w=6), {"name": "c", "w": 1}, a(w=5)]},
    ),
    "two keys": (
        "spec.l[port,protocol].n",
        {"l": [{"port": 53, "protocol": "TCP"}, {"port": 53, "protocol": "UDP"}]},
        {"l": [{"port": 53, "protocol": "TCP"}, {"port": 53, "protocol": "UDP", "n": 9}]},
        {"l": [{"port": 53, "protocol": "UDP"}]},
        {"l": [{"port": 53, "protocol": "UDP", "n": 9}]},
    ),
    "key types": (
        "spec.l[k].n",
        {"l": [{"k": 1}]},
        {"l": [{"k": 1, "n": 9}]},
        {"l": [{"k": "1"}]},
        {"l": [{"k": "1"}]},
    ),
    "odd key values": (
        "spec.l[k].n",
        {"l": [{"k": 'x"].[\n'}]},
        {"l": [{"k": 'x"].[\n', "n": 9}]},
        {"l": [{"k": 'x"].[\n', "y": 1}]},
        {"l": [{"k": 'x"].[\n', "y": 1, "n": 9}]},
    ),
    "one element": (
        "spec.l[name=a].w",
        {"l": [a(w=1)]},
        {"l": [a(w=5)]},
        {"l": [b(w=1), a(w=1)]},
        {"l": [b(w=1), a(w=5)]},
    ),
    "by content": (
        "spec.l[*].w",
        {"l": [{"to": "x", "w": 1}, {"to": "y", "w": 1}]},
        {"l": [{"to": "x", "w": 5}, {"to": "y", "w": 6}]},
        {"l": [{"to": "z", "w": 1}, {"to": "y", "w": 1, "new": 1}]},
        {"l": [{"to": "z", "w": 1}, {"to": "y", "w": 6, "new": 1}]},
    ),
    "not by position": (
        "spec.l[*].w",
        {"l": [{"type": "f", "to": "x", "w": 1}]},
        {"l": [{"type": "f", "to": "x", "w": 5}]},
        {"l": [{"type": "f", "to": "y", "w": 1}]},
        {"l": [{"type": "f", "to": "y", "w": 1}]},
    ),
    "removed element": (
        "spec.l[name].w",
        {"l": [a(), b()]},
        {"l": [a(w=5), b()]},
        {"l": [b()]},
        {"l": [b()]},
    ),
    "parent of another type": ("spec.p.x", {}, {"p": {"x": 1}}, {"p": "text"}, {"p": "text"}),
    "controller's own parent": (
        "spec.p.l[name]",
        {},
        {"p": {"l": [a()]}},
        {"y": 1},
        {"y": 1, "p": {"l": [a()]}},
    ),
    "name taken": (
        "spec.l[port]",
        {"l": [a(port=1)]},
        {"l": [a(port=1), b(port=2)]},
        {"l": [b(port=3)]},
        {"l": [b(port=3)]},
    ),
}


@pytest.mark.parametrize(("path", "git", "written", "edited", "expected"), CASES.values(), ids=CASES)
def test_a_revert_is_undone_and_a_change_lands(path, git, written, edited, expected):
    store = fought(path, git, written)
    before = store.object
    for _ in range(2):
        store.deploy(git)
        assert same(store.object, before)
    assert same(store.deploy(edited), expected)
    assert same(store.deploy(edited), expected)


def test_a_removal_lands_unless_it_is_an_apply_that_stops_declaring(server_side):
    store = fought("spec.x", {"x": 1, "y": 1}, {"x": 2, "y": 1})
    assert store.deploy({"y": 1}) == ({"x": 2, "y": 1} if server_side else {"y": 1})
    assert store.held is None


@client_side
def test_null_is_a_value():
    """The model's server-side apply drops a null before admission."""
    test_a_revert_is_undone_and_a_change_lands("spec.x", {}, {"x": 1}, {"x": None}, {"x": None})


def test_a_removed_parent_is_not_made_again(server_side):
    """An apply removes only the deployer's part of the parent."""
    left = {"p": {"x": 1}} if server_side else {}
    test_a_revert_is_undone_and_a_change_lands("spec.p.x", {"p": {"y": 1}}, {"p": {"x": 1, "y": 1}}, {}, left)


def test_later_writes_do_not_replace_gits_last_value():
    store = fought("spec.w", {"w": 100}, {"w": 90})
    store.control({"w": 70})
    assert store.deploy({"w": 100}) == {"w": 70}
    assert store.deploy({"w": 90}) == {"w": 90}
    assert store.held is None


def test_a_hold_ends_when_the_controller_returns():
    store = fought("spec.w", {"w": 100}, {"w": 90})
    store.control({"w": 100})
    assert store.causes == [("ended", "returned")]
    assert "annotations" not in store.object["metadata"]


def test_released_keeps_against_a_change_and_says_so():
    store = fought("spec.w", {"w": 100}, {"w": 90}, until="released")
    assert store.deploy({"w": 1}) == {"w": 90}
    assert "not in effect" in store.answer.response["warnings"][0]


def test_released_is_no_evidence():
    store = Store(rule_policy("spec.w", until="released"), {"w": 1})
    assert store.deploy({"w": 2}) == {"w": 2}
    assert store.causes == [("passed", "no-evidence")]


def test_a_keep_wins_where_rules_overlap():
    rule = {"resources": ["widgets.example.com"], "keep": ["spec.w"], "of": "operator"}
    rules = [rule | {"name": "one"}, rule | {"name": "two", "until": "released"}]
    store = Store(policy(writers={"operator": {"users": [CONTROLLER]}}, rules=rules), {"w": 1})
    store.control({"w": 2})
    assert [store.deploy({"w": 3}), store.deploy({"w": 3})] == [{"w": 2}, {"w": 2}]


def test_duplicate_keys_are_left_alone():
    store = fought("spec.l[name].w", {"l": [a(w=1)]}, {"l": [a(w=5)]})
    assert store.deploy({"l": [a(w=1), a(w=1, x=1)]}) == {"l": [a(w=1), a(w=1, x=1)]}
    assert ("passed", "ambiguous") in store.causes


@pytest.mark.parametrize("server_side", [True], ids=["flux"])
def test_an_undone_apply_leaves_the_owners_as_they_were():
    def owners():
        return {
            e["manager"]: (e["operation"], e["fieldsV1"]) for e in store.object["metadata"]["managedFields"]
        }

    store = fought("spec.*", {"w": 1, "x": 1}, {"w": 2, "x": 1, "added": 3})
    for _ in range(2):
        assert owners() == {
            "kustomize-controller": ("Apply", {"f:spec": {"f:x": {}}}),
            "operator": ("Update", {"f:spec": {"f:added": {}, "f:w": {}}}),
        }
        assert store.deploy({"w": 1, "x": 1}) == {"w": 2, "x": 1, "added": 3}


@client_side
def test_a_merged_revert_is_a_revert():
    store = fought("spec.m", {"m": {"x": 1}}, {"m": {"x": 2, "y": 3}})
    assert store.deploy({"m": {"x": 1, "y": 3}}) == {"m": {"x": 2, "y": 3}}
    assert store.deploy({"m": {"x": 1, "y": 4}}) == {"m": {"x": 1, "y": 4}}


def test_empty_null_and_absent_are_equal_on_built_in_kinds():
    store = fought("spec.l", {"l": None}, {"l": [1]}, resource="services")
    assert [store.deploy({"l": []}), store.deploy({})] == [{"l": [1]}, {"l": [1]}]


def test_fields_that_move_together_land_together():
    def weights(x, y):
        return {"l": [{"r": [a(w=x), b(w=y)]}]}

    store = fought("spec.l[*].r[name].w", weights(100, 0), weights(70, 30), together="spec.l[*]")
    assert store.deploy(weights(100, 0)) == weights(70, 30)
    assert store.deploy(weights(100, 5)) == weights(100, 5)


def test_an_edit_goes_through_and_gains_nothing():
    store = fought("spec.w", {"w": 1}, {"w": 2})
    assert store.edit({"w": 3}) == {"w": 3}
    assert store.deploy({"w": 1}) == {"w": 1}


def test_holds_are_read_from_the_stored_object_only():
    held = fought("spec.w", {"w": 1}, {"w": 2}).object
    store = Store(rule_policy("spec.w"), {"w": 1})
    store.send(held, "admin", "kubectl-edit")
    assert (store.spec, store.held) == ({"w": 2}, None)


def test_holds_of_another_object_are_void():
    store = fought("spec.w", {"w": 1}, {"w": 2})
    store.object["metadata"]["uid"] = "2"
    store.object["metadata"]["annotations"][HELD] = store.held.replace("shop/web/", "shop/other/")
    assert store.deploy({"w": 1}) == {"w": 1}


def test_a_new_object_loses_the_annotation():
    store = fought("spec.w", {"w": 1}, {"w": 2})
    copied, store.object = store.object, None
    store.send(copied, CONTROLLER)
    assert store.held is None


@pytest.mark.parametrize(
    "metadata", [{"labels": {IGNORE: "true"}}, {"deletionTimestamp": "2026-01-01T00:00:00Z"}]
)
def test_ignored_and_deleted_objects_are_left_alone(metadata):
    store = fought("spec.w", {"w": 1}, {"w": 2})
    store.object["metadata"] |= metadata
    assert store.deploy({"w": 1}) == {"w": 1}
    assert store.patch == []


@pytest.mark.parametrize(
    "text",
    [
        "",
        "{",
        "[]",
        '{"v":2,"holds":{}}',
        '{"v":1,"holds":{"a":1}}',
        '{"v":1,"holds":{"a[":{}}}',
        '{"v":true}',
    ],
)
def test_damaged_holds_let_the_write_through_and_heal(text):
    store = Store(rule_policy("spec.w"), {"w": 2})
    store.object["metadata"]["annotations"] = {HELD: text}
    store.deploy({"w": 1})
    assert (store.patch, store.causes) == ([], [("passed", "damaged-holds")])
    store.control({"w": 2})
    assert store.deploy({"w": 1}) == {"w": 2}


def test_the_stored_format_opens():
    store = Store(rule_policy("spec.w"), {"w": 2})
    text = '{"holds":{"spec.w":{"displaced":["+kKxQEyYM8Kk"],"of":"operator","stored":"K+wNdBCIqIhl"}},"v":1}'
    store.object["metadata"]["annotations"] = {HELD: text}
    assert store.deploy({"w": 1}) == {"w": 2}
    made, (stored,) = (
        json.loads(fought("spec.w", {"w": 1}, {"w": 2}).held),
        json.loads(text)["holds"].values(),
    )
    assert made["v"] == 1 and made["holds"]["spec.w"].items() >= stored.items()


def test_holds_never_overflow_the_annotations():
    store = Store(rule_policy("spec.w"), {"w": 1})
    store.object["metadata"]["annotations"] = {"a": "é" * (MAX_ANNOTATION_BYTES // 2 - 10)}
    store.control({"w": 2})
    assert (store.patch, store.causes) == ([], [("passed", "no-room")])


def test_audit_mode_makes_no_hold():
    assert fought("spec.w", {"w": 1}, {"w": 2}, mode="audit").patch == []


@pytest.mark.parametrize(
    ("match", "applies"),
    [
        ({"namespaces": ["sh*"], "names": "web"}, True),
        ({"namespaces": ["bank"]}, False),
        ({"excludeNamespaces": ["shop"]}, False),
        ({"names": ["db"]}, False),
        ({"labels": {"team": "*"}}, False),
    ],
)
def test_scope(match, applies):
    assert bool(fought("spec.w", {"w": 1}, {"w": 2}, match=match).held) is applies


@pytest.mark.parametrize(
    "damage",
    [
        {"object": None},
        {"oldObject": 3},
        {"operation": "X"},
        {"userInfo": {"username": 1}},
        {"object": {"metadata": 1}},
    ],
)
def test_a_review_that_is_not_understood_is_allowed_unchanged(damage):
    asked = request({"spec": {"w": 1}}, {"spec": {"w": 2}}, CONTROLLER) | damage
    answered = answer(asked, rule_policy("spec.w"), ClusterCache())
    assert answered.response == {"uid": "7", "allowed": True}
    assert answered.error


def test_a_put_that_carries_the_holds_adopts_nothing():
    store = fought("spec.x", {"x": 1}, {"x": 2})
    held = store.held
    metadata = store.object["metadata"]
    marked = metadata | {"labels": {"kapp.k14s.io/app": "1"}}
    identity = {"kapp.k14s.io/identity": "v1"}

    store.send(
        store.object | {"metadata": marked | {"annotations": identity | {HELD: held}}}, "ci", agent="kapp"
    )
    assert store.answer.decision.writer == "kapp"
    assert store.held == held
    store.send(store.object | {"metadata": marked | {"annotations": identity}}, "ci", agent="kapp")
    assert store.held is None


def test_work_on_release_marks_grows_linearly():
    def calls(size):
        git = {"m": {f"k{index}": 1 for index in range(size)} | {"stays": 1}}
        store = Store(
            policy(rules=[{"name": "pin", "resources": "widgets.example.com", "keep": "spec.m"}]), git
        )
        store.edit({"m": {"stays": 1}})
        with cProfile.Profile() as profile:
            assert store.deploy(git) == git
        return sum(entry.callcount for entry in profile.getstats())

    assert calls(800) < 6 * calls(200)


@pytest.mark.parametrize("holder", ["oldObject", "object"])
def test_audit_mode_leaves_the_annotation_as_a_deploy_sends_it(holder):
    fields = {"f:spec": {"f:size": {}}}
    entry = {"manager": "kustomize-controller", "operation": "Apply", "apiVersion": "v1", "fieldsV1": fields}
    obj = {"apiVersion": "v1", "metadata": {"uid": "1", "managedFields": [entry]}, "spec": {"size": 1}}
    asked = request(obj, obj, "flux", "kustomize-controller")
    held = '{"holds":{},"seen":"2026-01-01T00:00:00Z","v":1}'
    asked[holder]["metadata"]["annotations"] = {HELD: held}
    answered = answer(asked, rule_policy("spec.size", mode="audit"), ClusterCache())
    assert not answered.error and "patch" not in answered.response
