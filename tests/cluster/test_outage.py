"""`outage: refuse`: which writes the API server sends to the entry that fails closed."""

import pytest

from tests.testbed.api import ApiError, reference
from tests.testbed.arena import BYSTANDER, OPERATOR, Arena
from tests.testbed.cases import UNFORCED
from tests.testbed.controllers import Person
from tests.testbed.deployers import DeployError
from tests.testbed.documents import merged
from tests.testbed.fights import ack_service, flagger_service
from tests.testbed.player import ClusterPlay
from tests.testbed.processes import wait_for
from tests.testbed.scenario import scenarios

RULE = {"name": "tuned", "resources": ["cm", "widgets.example.com"], "of": "operator", "outage": "refuse"}
RULE["keep"] = ["data.*", "spec.parts[name].weight", "spec.deep.**", "spec.groups[id].parts[name].*"]
POLICY = {
    "presets": [{"name": name, "outage": "refuse"} for name in ("ack", "flagger")],
    "writers": {"operator": {"users": [OPERATOR], "fieldManagers": ["operator"]}},
    "rules": [RULE, RULE | {"name": "open", "keep": ["metadata.labels.open"], "outage": "pass"}],
}
SETTINGS = reference("v1", "ConfigMap", "settings") | {"data": {"a.b": "git", "b": "git"}}
WIDGET = reference("example.com/v1", "Widget", "w")
TUNED = {"data": {"a.b": "tuned"}}


@pytest.fixture
def switch(namespace, webhooks):
    """While the webhook is up, a write that reaches the fail-closed entry is refused too: none should."""

    def to(up):
        namespace.use(webhooks.serving(POLICY).with_fail_closed(up, answers=False))

    to(True)
    return to


def refused():
    return pytest.raises((ApiError, DeployError), match=r"failed calling webhook .*outage")


@pytest.mark.parametrize(
    "deployer", ["flux", "flux-tenant", "kapp", "argocd", "helm", "helm-ssa", "kubectl-ssa", "applicationset"]
)
def test_a_revert_is_refused_and_the_hold_outlasts_it(deployer, namespace, switch):
    arena = Arena(namespace, SETTINGS, deployer)
    arena.deploy()
    arena.patch(TUNED)
    arena.deploy()
    switch(False)
    # Unseen, the controller's write would take the field back, and an unforced apply end in its old conflict.
    value = "tuned" if deployer in UNFORCED else "tuned on"
    arena.patch({"data": {"a.b": value}})
    with refused():
        arena.deploy()
    switch(True)
    assert arena.deploy()["data"]["a.b"] == value


@pytest.mark.parametrize("deployer", ["flux", "kapp"])
def test_a_write_that_ends_the_last_hold_is_judged_once(deployer, namespace, webhooks):
    """It has lost the annotation, as a PUT in an outage has, so it does reach the entry that fails closed."""
    namespace.use(webhooks.serving(POLICY).with_fail_closed(True, answers=True))
    arena = Arena(namespace, SETTINGS, deployer)
    arena.deploy()
    arena.patch(TUNED)
    assert (arena.deploy({"data": {"a.b": "new"}})["data"]["a.b"], arena.held) == ("new", None)

    def endings():
        own = [each for each in namespace.webhook.logs() if each.get("namespace") == namespace.name]
        return [each for each in own if not each["dryRun"] and "ended" in str(each["reasons"])]

    assert len(wait_for(endings, "the log")) == 1


@pytest.mark.parametrize("start", [flagger_service, ack_service])
@pytest.mark.parametrize("deployer", ["flux", "kapp"])
def test_the_founding_fights(start, deployer, namespace, switch):
    fight = start(namespace, deployer)
    fight.writes_in(2)
    held = fight.stored()["spec"]
    fight.manifest["metadata"]["annotations"] = {"commit": "next"}
    switch(False)
    with refused():
        fight.round()
    namespace.use(None)
    assert fight.round()[0].after["spec"] != held


def test_all_else_goes_through(namespace, switch):
    def held(name, deployer="flux", change=TUNED, **metadata):
        git = merged(SETTINGS, {"metadata": {"name": name, "labels": {"open": "git"}, **metadata}})
        arena = Arena(namespace, git, deployer)
        arena.deploy()
        arena.patch(change)
        return arena

    edited, patched, third, ignored = map(held, ("edited", "patched", "third", "ignored"))
    unheld = held("unheld", change={})
    unguarded = held("unguarded", change={"metadata": {"labels": {"open": "tuned"}}})
    agreeing, leaving = held("agreeing"), held("leaving", finalizers=["example.com/wait"])
    switch(False)
    person = Person(namespace.api)
    assert person.kubectl("edit", edited.address, {"data": {"a.b": "1"}}).wrote
    assert person.kubectl("patch", patched.address, {"data": {"a.b": None}}).wrote
    assert person.kubectl("replace", patched.address, {"data": {"a.b": "2"}}).wrote
    assert third.patch({"data": {"a.b": "3"}}, BYSTANDER, "program")["data"]["a.b"] == "3"
    assert unheld.deploy({"data": {"a.b": "4"}})["data"]["a.b"] == "4"
    assert unguarded.deploy()["metadata"]["labels"]["open"] == "git"
    assert agreeing.deploy({"data": {"a.b": "tuned", "b": "5"}})["data"]["b"] == "5"
    assert (
        ignored.deploy({"metadata": {"labels": {"fieldkeeper.io/ignore": "true"}}})["data"]
        == SETTINGS["data"]
    )
    namespace.api.delete(leaving.address)
    assert leaving.deploy()["data"] == SETTINGS["data"]


def test_only_the_held_element_is_guarded(namespace, switch):
    def spec(a, b, deep=1):
        parts = [{"name": "a b", "weight": a}, {"name": "7", "weight": b}]
        return {"spec": {"parts": parts, "deep": {"x": {"y": deep, "z": b}}}}

    arena = Arena(namespace, WIDGET | spec(1, 1))
    arena.deploy()
    arena.patch(spec(9, 1, 9))
    switch(False)
    assert arena.deploy(spec(9, 2, 9))["spec"] == spec(9, 2, 9)["spec"]
    for change in (spec(1, 2, 9), spec(9, 2, 1), {"spec": {"parts": [], "deep": [1]}}, {"spec": None}):
        with refused():
            arena.deploy(change)


@pytest.mark.parametrize("size", [20, 45, 1500])
def test_no_size_of_object_makes_the_condition_fail(size, namespace, webhooks):
    """That would refuse the write while the webhook is up."""

    def spec(value, extra=0):
        parts = [{"name": f"p{n}", "weight": value if n < 40 else extra} for n in range(size)]
        groups = [{"id": n, "parts": parts[:size]} for n in range(3)]
        deep = {f"k{n}": {f"k{m}": value if n + m < 3 else extra for m in range(4)} for n in range(size)}
        return {"spec": {"parts": parts, "groups": groups, "deep": deep}}

    namespace.use(webhooks.serving(POLICY).with_fail_closed(True, answers=True))
    arena = Arena(namespace, WIDGET | spec(1))
    arena.deploy()
    arena.patch(spec(2))
    assert arena.deploy(spec(1, 3))["spec"]["parts"][-1]["weight"] == (3 if size > 40 else 2)


def guarded(policy):
    presets = policy.get("presets", ["ack", "flagger", "kapp"])
    refuse = {"outage": "refuse"}
    return policy | {
        "presets": [({"name": each} if isinstance(each, str) else each) | refuse for each in presets],
        "rules": [each | refuse for each in policy.get("rules", [])],
    }


UP = {name: each for name, each in scenarios().items() if all(s.action != "webhook" for s in each.steps)}


@pytest.mark.parametrize("name", [name for name in UP if name.startswith(("flagger/", "promises/"))])
def test_while_the_webhook_is_up_nothing_changes(name, namespace, webhooks):
    scenario = UP[name].model_copy(update={"policy": guarded(UP[name].policy)})

    class FailingClosed:
        def serving(self, *arguments):
            return webhooks.serving(*arguments).with_fail_closed(True, answers=True)

    ClusterPlay(scenario, scenario.deployers[0], namespace, FailingClosed()).run()


def test_gits_value_in_a_hold_misleads_no_condition(namespace, switch):
    """The condition reads the annotation as text."""
    odd = {"seen": "0", "replicas": "1", "x": {"displaced": '"}{\\'}}
    arena = Arena(
        namespace, WIDGET | {"spec": {"deep": {"list": [odd], "text": '"guarded":true}\\'}}}, "pulumi"
    )
    arena.deploy()
    arena.patch({"spec": {"deep": {"list": [], "text": "tuned"}}})
    assert arena.holds["spec.deep.list"]["git"] == [odd]
    switch(False)
    with refused():
        arena.deploy()
    assert (
        arena.deploy({"spec": {"deep": {"list": [], "text": "tuned"}, "replicas": 3}})["spec"]["replicas"]
        == 3
    )
