"""Audit mode names the fields that enforcing keeps, and writes nothing."""

import re

import pytest

from tests.testbed.api import reference
from tests.testbed.arena import OPERATOR, Arena
from tests.testbed.cases import CASES, UNFORCED, applier_of, install_kind, scenario_for
from tests.testbed.kubelet import sample_sum
from tests.testbed.namespace import Namespace
from tests.testbed.player import ClusterPlay
from tests.testbed.processes import free_port, wait_for
from webhook.offline.stage import Refused

NAMES = sorted(path.stem for path in CASES.glob("*.yaml"))


def named_fields(scenario, deployer, plane, webhooks, mode):
    """Play up to the first deploy after a controller's write. From there on the two clusters differ."""
    scenario = scenario.model_copy(update={"policy": scenario.policy | {"mode": mode}})
    namespace = Namespace(plane)
    play = ClusterPlay(scenario, deployer, namespace, webhooks)
    play.stage.switch_webhook(True)
    play.stage.create_context(play.scenario.context or [])
    warnings, written = [], False
    for step in play.scenario.steps:
        if deployer not in step.unless and deployer in (step.only or [deployer]):
            try:
                warnings += play.act(step)
            except Refused as refused:  # A lost fight can end so, after admission.
                warnings += [*refused.warnings, str(refused)]
        written |= step.action in ("write", "reconcile")
        if written and step.action == "deploy":
            break
    namespace.close()
    verb = "would keep" if mode == "audit" else "kept"
    if mode == "audit":
        assert not [line for line in namespace.webhook.logs() if line.get("patched")]
    return set(re.findall(rf"fieldkeeper: {verb} (.+?) against .*?\(rule ([\w/-]+)", "\n".join(warnings)))


@pytest.mark.parametrize("name", NAMES or [pytest.param("", marks=pytest.mark.skip("there is no ../shared"))])
def test_on_the_shared_cases(name, upstream_plane, webhooks):
    install_kind(upstream_plane.api, name)
    found = set()
    for deployer in {applier_of(name), "flux", "kapp"}.difference(UNFORCED):
        enforced, audited = (
            named_fields(scenario_for(name, deployer), deployer, upstream_plane, webhooks, mode)
            for mode in ("enforce", "audit")
        )
        assert audited == enforced, deployer
        found |= enforced
    assert found


def test_the_warning_the_metric_and_the_event(namespace, webhooks):
    rule = {"name": "tuned", "resources": ["configmaps"], "keep": ["data.*"], "of": "operator"}
    policy = {"mode": "audit", "presets": [], "writers": {"operator": {"users": [OPERATOR]}}, "rules": [rule]}
    arena = Arena(namespace, reference("v1", "ConfigMap", "settings") | {"data": {"a": "git", "b": "git"}})
    arena.deploy()
    arena.patch({"data": {"a": "early"}})
    port = free_port()
    webhook = webhooks.serving(policy, namespace.plane.kubeconfig, ["--metrics-port", str(port)])
    namespace.use(webhook.behind_match_condition())

    def warned():
        outcome = arena.deployer.deploy(arena.git)
        assert outcome.after["data"] == arena.git["data"] and arena.held is None
        return " ".join(dict.fromkeys(outcome.warnings))

    assert "cannot tell a revert from a change in Git" in warned()
    arena.patch({"data": {"a": "tuned", "b": "tuned"}})
    arena.git["data"]["b"] = "new"
    sure = "would keep data.a of operator against flux (rule tuned, audit mode)"
    sure += ": the write would have reverted it"
    assert warned() == f"fieldkeeper: {sure}"
    wait_for(lambda: sure in str(namespace.api.items("v1", "Event", namespace.name)), "the Event")
    assert (
        sample_sum(("127.0.0.1", port), "fieldkeeper_fields_kept_total", mode="audit", dry_run="false") == 2
    )
