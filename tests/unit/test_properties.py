"""Seeded properties of the merge. `Store` applies every patch with an independent library."""

import copy
import json

from hypothesis import given, settings
from hypothesis import strategies as st

from tests.unit.store import ACK, Store, policy, rule_policy
from webhook.core.decision import Request
from webhook.core.merge import decide

seeded = settings(derandomize=True, max_examples=300, deadline=None, database=None)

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
any_policy = st.sampled_from(
    [*POLICIES.values(), rule_policy(*PATHS), rule_policy("spec.m.x.y", "spec.l[name].w.x")]
)


def text(value):
    return json.dumps(value, sort_keys=True)


def history(specs):
    return st.lists(st.tuples(st.sampled_from(["deploy", "control", "edit"]), specs), max_size=5)


@seeded
@given(any_policy, wild | tidy, history(wild | tidy))
def test_each_patch_applies_and_a_second_pass_changes_nothing(chosen, start, writes):
    store = Store(chosen, start)
    for writer, spec in writes:
        before = store.object
        getattr(store, writer)(spec)
        first = store.object
        getattr(store, writer)(first["spec"])
        assert text(store.object) == text(first)
        # The API server calls a webhook again when a later one has changed the object.
        store.object = before
        getattr(store, writer)(first["spec"])
        assert text(store.spec) == text(first["spec"])
        store.object = first


@seeded
@given(st.sampled_from(["changed", "released"]), tidy, history(tidy))
def test_only_declared_paths_are_touched(until, start, writes):
    def undeclared(spec):
        rest = [{key: value for key, value in element.items() if key != "w"} for element in spec["l"]]
        return text(spec | {"l": rest, "s": None})

    store = Store(rule_policy("spec.s", "spec.l[name].w", until=until), start)
    for writer, spec in writes:
        stored = getattr(store, writer)(spec)
        assert undeclared(stored) == undeclared(spec)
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
    for spec in controller_writes:
        if path.endswith(".w"):  # The controller works on Git's elements.
            weights = {element["name"]: element.get("w") for element in spec["l"]}
            spec = spec | {"l": [element | {"w": weights.get(element["name"])} for element in git["l"]]}
        store.control(spec)
    written, before, after = units(path, store.spec), units(path, git), units(path, edited)
    stored = units(path, store.deploy(edited))
    for name in {*before, *after}:
        if before.get(name) != after.get(name):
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
