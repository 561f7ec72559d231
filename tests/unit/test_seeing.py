"""What holds say for people, and the bounds on that."""

import json
from collections import Counter

import pytest

from tests.testbed.reviews import CONTROLLER, rule_policy
from tests.unit.store import Store
from webhook.cluster.hold_gauge import MAX_NAMESPACES, OTHER, bounded


def holds(store):
    return json.loads(store.held)["holds"]


def test_time_alone_causes_no_write(clock, each_deployer):
    store = Store(rule_policy("spec.a"), {"a": {"size": 1}})
    store.control({"a": {"size": 2}})
    first = store.held
    clock[0] += 3600
    store.deploy({"a": {"size": 1}})
    assert store.held == first
    store.control({"a": {"size": 3}})
    shown = {"account": CONTROLLER, "since": "2027-01-15T08:00:00Z", "git": {"size": 1}}
    assert {key: holds(store)["spec.a"][key] for key in shown} == shown


def test_a_value_that_git_lacks_is_null():
    store = Store(rule_policy("spec.a"), {"b": 1})
    store.control({"a": 1, "b": 1})
    assert holds(store)["spec.a"]["git"] is None


def test_what_is_for_people_gives_way_to_the_holds_themselves():
    for count, left in ((50, {"account", "since"}), (100, set())):
        spec = {f"key{number}": "x" * 190 for number in range(count)}
        store = Store(rule_policy("spec.*"), spec)
        store.control(dict.fromkeys(spec, "y"))
        assert holds(store)["spec.key0"].keys() & {"account", "since", "git"} == left
        assert store.deploy(spec) == dict.fromkeys(spec, "y")


def test_the_gauge_names_only_the_namespaces_with_the_most_holds():
    counts = Counter({(f"team-{number}", "rule"): number for number in range(1, MAX_NAMESPACES + 4)})
    found = bounded(counts)
    assert len(found) == MAX_NAMESPACES + 1
    assert (found[OTHER, "rule"], found.total()) == (1 + 2 + 3, counts.total())


@pytest.mark.parametrize("server_side", [False])
def test_a_value_that_is_only_news_to_the_hold_is_no_change(each_deployer):
    store = Store(rule_policy("spec.a", until="released"), {"a": 1})
    store.edit({"a": 2})
    store.control({"a": 3})
    before = store.object
    store.deploy({"a": 1})
    assert store.object == before
    store.deploy({"a": 1, "b": 1})
    assert (holds(store)["spec.a"]["git"], "overridden" in holds(store)["spec.a"]) == (1, False)
    store.deploy({"a": 5, "b": 1})
    assert (holds(store)["spec.a"]["git"], holds(store)["spec.a"]["overridden"]) == (5, True)
