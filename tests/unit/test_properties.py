"""Seeded properties of the merge. `Store` applies every patch with an independent library."""

import copy
import json

import pytest
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st

from tests.testbed.documents import merged
from tests.testbed.reviews import ACK, policy, rule_policy
from tests.unit.store import Store
from webhook.core.decision import Request
from webhook.core.holds import HELD
from webhook.core.merge import decide

pytestmark = pytest.mark.usefixtures("each_deployer")
seeded = settings(
    max_examples=200,
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)

scalars = st.sampled_from([0, 1, 2, True, False, None, "", "a", "1"])
keys = st.sampled_from(["x", "y", "a/b", "~", "-", "0", "name", "w"])
values = st.recursive(
    scalars,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(keys, inner, max_size=2),
    max_leaves=4,
)
maps = st.dictionaries(keys, values, max_size=3)
elements = st.fixed_dictionaries({"name": st.sampled_from("abc")}, optional={"w": scalars, "x": scalars})
lists = st.lists(elements, max_size=3, unique_by=lambda element: element["name"])
tidy = st.fixed_dictionaries({"m": maps, "l": lists}, optional={"s": scalars, "free": values})
wild = st.fixed_dictionaries(
    {}, optional={"m": maps | values, "l": st.lists(elements | values, max_size=3) | values, "s": values}
)
PATHS = [
    "spec.s",
    "spec.m",
    "spec.m.*",
    "spec.l[name]",
    "spec.l[name].w",
    "spec.l[*].w",
    "spec.l[*]",
    "spec.**",
]
POLICIES = {
    (path, until): rule_policy(path, until=until) for path in PATHS for until in ("changed", "released")
}
AT_ANY_DEPTH = [POLICIES["spec.**", "changed"], POLICIES["spec.**", "released"]]
PLAIN = [each for each in POLICIES.values() if each not in AT_ANY_DEPTH]
PLAIN += [rule_policy("spec.m.x.y", "spec.l[name].w.x")]
OVERLAPPING = rule_policy(*(path for path in PATHS if path != "spec.**"))
any_policy = st.sampled_from([*PLAIN, *AT_ANY_DEPTH, OVERLAPPING, rule_policy(*PATHS)])


def text(value):
    return json.dumps(value, sort_keys=True)


def paths(store, outcome, cause=None):
    reasons = store.answer.decision.reasons
    return {each.path for each in reasons if each.outcome == outcome and cause in (None, each.cause)}


def holds(obj):
    held = obj["metadata"].get("annotations", {}).get(HELD)
    found = json.loads(held)["holds"] if held else {}
    # A second call sees repaired managedFields, which need not show the field manager of an update.
    return {path: {key: hold[key] for key in hold.keys() - {"by"}} for path, hold in found.items()}


def with_holds(obj, entries):
    held = json.dumps({"holds": entries, "v": 1}, sort_keys=True, separators=(",", ":"))
    return merged(obj, {"metadata": {"annotations": {HELD: held} if entries else None}})


def history(specs):
    return st.lists(st.tuples(st.sampled_from(["deploy", "control", "edit"]), specs), max_size=5)


def assert_repeating_changes_nothing(chosen, start, writes):
    store = Store(chosen, start)
    for writer, spec in writes:
        getattr(store, writer)(spec)
        first = store.object
        getattr(store, writer)(spec)
        assert text(store.object) == text(first)


@seeded
@given(st.sampled_from(PLAIN), wild | tidy, history(wild | tidy))
def test_the_same_write_again_changes_nothing(chosen, start, writes):
    assert_repeating_changes_nothing(chosen, start, writes)


@seeded
@example({}, [("control", {"l": [{"name": "a"}]}), ("deploy", {"l": []})])
@example({}, [("control", {"l": [{"name": "a"}]}), ("deploy", {"l": [{"name": "b"}]})])
@given(wild | tidy, history(wild | tidy))
def test_the_same_write_again_changes_no_value_where_paths_overlap(start, writes):
    """What one path keeps can let another pair its elements at last, and bring a hold up to date, once."""
    store = Store(OVERLAPPING, start)
    for writer, spec in writes:
        first = text(getattr(store, writer)(spec))
        assert text(getattr(store, writer)(spec)) == first
        second = store.object
        getattr(store, writer)(spec)
        assert text(store.object) == text(second)


@pytest.mark.parametrize("server_side", [True], ids=["flux"])
def test_the_same_write_again_changes_nothing_after_a_change_of_type():
    writes = [("control", {"m": 1, "s": 1})]
    assert_repeating_changes_nothing(POLICIES["spec.m.*", "changed"], {"m": {"x": 1}, "s": 1}, writes)


@seeded
@example(AT_ANY_DEPTH[0], {"l": []}, [("control", {"l": [], "m": {}}), ("deploy", {})])
@example(AT_ANY_DEPTH[1], {"l": []}, [("control", {"m": {}}), ("deploy", {"m": 0})])
@given(st.sampled_from(AT_ANY_DEPTH), wild | tidy, history(wild | tidy))
def test_the_same_write_again_changes_nothing_at_any_depth(chosen, start, writes):
    assert_repeating_changes_nothing(chosen, start, writes)


@pytest.mark.parametrize("server_side", [False], ids=["helm"])
@seeded
@given(any_policy, wild | tidy, history(wild | tidy))
def test_a_second_call_for_one_write_changes_only_holds_and_only_after_a_keep(chosen, start, writes):
    """It sees the stored value arrive. So a hold may end as adopted, or be as it was before the write."""
    store = Store(chosen, start)
    for writer, spec in writes:
        before = holds(store.object)
        getattr(store, writer)(spec)
        first, kept = store.object, paths(store, "kept")
        store.reinvoke()
        after = holds(store.object)
        assert text(with_holds(store.object, after)) == text(
            with_holds(first, after if kept else holds(first))
        )
        if chosen in PLAIN:
            adopted = paths(store, "ended", "adopted")
            others = {path: hold for path, hold in holds(first).items() if path not in kept}
            assert after == others | {path: before[path] for path in before.keys() & kept - adopted}
        store.object = first


def test_a_second_call_takes_a_kept_value_for_one_that_git_has_dropped():
    """That is why the chart has `reinvocationPolicy: Never`. A patch does not show what it declares."""
    store = Store(POLICIES["spec.s", "changed"], {"s": 1, "t": 1})
    store.control({"s": 2, "t": 1})
    assert store.deploy({"s": 1, "t": 1}) == {"s": 2, "t": 1}
    store.reinvoke()
    assert store.spec == {"s": 2, "t": 1}
    assert (store.held is None) is store.server_side


@seeded
@given(st.sampled_from(["changed", "released"]), tidy, history(tidy))
def test_only_declared_paths_are_touched(until, start, writes):
    def undeclared(spec):
        rest = [{key: value for key, value in element.items() if key != "w"} for element in spec["l"]]
        return text(spec | {"l": rest, "s": None})

    store = Store(rule_policy("spec.s", "spec.l[name].w", until=until), start)
    for writer, spec in writes:
        stored = getattr(store, writer)(spec)
        assert undeclared(stored) == undeclared(store.sent.new["spec"])
        assert writer == "deploy" or text(stored) == text(spec)


def units(path, spec):
    if path == "spec.s":
        return {"s": text(spec["s"])} if "s" in spec else {}
    if path == "spec.l[name]":
        return {element["name"]: text(element) for element in spec["l"]}
    return {element["name"]: text(element["w"]) for element in spec["l"] if "w" in element}


@seeded
@given(st.sampled_from(["spec.s", "spec.l[name]", "spec.l[name].w"]), tidy, st.lists(tidy, max_size=3), tidy)
def test_a_real_change_always_lands(path, git, controller_writes, edited):
    store = Store(POLICIES[path, "changed"], git)
    if store.server_side:  # The model's apply drops a null before admission.
        git, edited = (merged({}, spec) for spec in (git, edited))
    for spec in controller_writes:
        if path.endswith(".w"):  # The controller works on Git's elements.
            weights = {element["name"]: element.get("w") for element in spec["l"]}
            spec = spec | {"l": [element | {"w": weights.get(element["name"])} for element in git["l"]]}
        store.control(spec)
    written, before, after = units(path, store.spec), units(path, git), units(path, edited)
    stored = units(path, store.deploy(edited))
    for name in {*before, *after}:
        # An apply that stops declaring a scalar leaves the controller's own value to the controller.
        if store.server_side and path == "spec.s" and name not in after and written.get(name) != before[name]:
            assert stored.get(name) == written.get(name)
        elif before.get(name) != after.get(name):
            assert stored.get(name) == after.get(name)
        else:
            assert stored.get(name) == written.get(name)


references = st.fixed_dictionaries({"from": st.fixed_dictionaries({"name": st.sampled_from("abc")})})
balancers = st.lists(st.fixed_dictionaries({"port": st.integers(1, 2), "groupRef": references}), max_size=3)


@seeded
@given(st.lists(st.tuples(balancers, st.booleans(), st.randoms(use_true_random=False)), max_size=4))
def test_what_is_stored_always_resolves_to_what_git_says(rounds):
    def resolve(element):
        if "groupARN" in element:
            return element
        return {"port": element["port"], "groupARN": element["groupRef"]["from"]["name"]}

    store = Store(policy(presets=["ack"]), {"l": []}, "things.any.services.k8s.aws", ACK)
    for git, reconciles, random in rounds:
        stored = store.deploy({"l": git})["l"]
        assert all(len(element) == 2 for element in stored)
        assert sorted(text(resolve(each)) for each in stored) == sorted(text(resolve(each)) for each in git)
        if reconciles:
            store.control({"l": random.sample([resolve(element) for element in stored], len(stored))})
            settled = store.object
            store.deploy({"l": git})
            assert store.object == settled


@seeded
@given(any_policy, wild, wild, wild)
def test_the_inputs_are_left_unchanged(chosen, git, written, edited):
    store = Store(chosen, git)
    store.control(written)
    new = store.object | {"spec": edited}
    request = Request(store.resource, "shop", "web", "ci", new, store.object, field_manager="helm")
    pristine = copy.deepcopy(request)
    decide(request, chosen)
    assert request == pristine
