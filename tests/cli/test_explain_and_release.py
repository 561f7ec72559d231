import pytest

from tests.testbed.api import reference
from tests.testbed.command import assert_refused, data, fieldkeeper, succeeded
from tests.testbed.documents import annotations
from tests.testbed.fights import ack_service, flagger_service
from webhook.core.holds import HELD, IGNORE, RELEASE


@pytest.fixture
def run(namespace, webhooks):
    namespace.use(webhooks.serving())
    return lambda *arguments: fieldkeeper(*arguments, "-n", namespace.name, plane=namespace.plane)


def fought(namespace, start, deployer):
    fight = start(namespace, deployer)
    fight.writes_in(2)
    return fight


def test_explain_an_object(namespace, run):
    fought(namespace, flagger_service, "flux")
    report = data(run("explain", "svc/wiki", "-o", "json"))
    selector = next(entry for entry in report["kept"] if entry["path"] == "spec.selector")
    assert selector.items() >= {"of": "flagger", "against": "gitops", "rule": "flagger/selector"}.items()
    assert "none of canaries.flagger.app names it" in selector["endsWhen"]
    assert {"rule": "kapp/ownership", "reason": "its match leaves out this object's labels"} in report[
        "idleRules"
    ]
    text = succeeded(run("explain", "Service/wiki"))
    assert 'Stored:    {"app":"wiki-primary"}' in text
    assert "metadata.labels.team" in text

    namespace.api.patch(namespace.object, {"metadata": {"labels": {IGNORE: "true"}}})
    assert "the namespace has the label" in succeeded(run("explain", "services/wiki"))
    assert data(run("explain", "-o", "json")) == []


def test_kubectl_spellings(namespace, run):
    fought(namespace, flagger_service, "flux")
    words = ["release", "svc", "wiki", "spec.selector", "--dry-run=server", "-o=json", f"-n={namespace.name}"]
    expected = {"object": "service/wiki", "released": ["spec.selector"], "dryRun": True}
    assert data(fieldkeeper(*words, plane=namespace.plane)) == expected
    assert "spec.selector" in succeeded(run("explain", "svc", "wiki"))


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["release", "svc/.."], "'..' is not a name"),
        (["release", "--all", "--dry-run", "-n", ""], "the namespace is empty"),
        (["explain", "-n", "misspelt"], '"misspelt" not found'),
        (["explain", "svc/a", "svc/b"], "give one object"),
    ],
)
def test_a_slip_reaches_nothing_else(namespace, words, cause):
    assert_refused(fieldkeeper(*words, plane=namespace.plane), cause)


def test_explain_lists_holds(namespace, run):
    fought(namespace, ack_service, "flux")
    rows = succeeded(run("explain", "-A")).splitlines()
    expected = [namespace.name, "service.ecs.services.k8s.aws/orders", "spec.loadBalancers", "ack", "gitops"]
    assert expected in [row.split()[:5] for row in rows]


@pytest.mark.parametrize("deployer", ["flux", "kubectl", "kapp", "helm"])
def test_release_lets_git_win_once(namespace, run, deployer):
    fight = fought(namespace, flagger_service, deployer)
    succeeded(run("release", "svc/wiki", "spec.selector"))
    fight.controller.reconcile(fight.stored())
    after = fight.deployer.deploy(fight.manifest).after
    assert after["spec"]["selector"]["app"] == "wiki"
    assert after["metadata"]["labels"]["app"] == "wiki"
    assert RELEASE not in annotations(after)
    fight.controller.reconcile(after)
    assert fight.deployer.deploy(fight.manifest).after["spec"]["selector"] == {"app": "wiki-primary"}


def test_release_of_a_whole_object_and_then_of_all(namespace, run):
    fight = fought(namespace, ack_service, "flux")
    target = "services.ecs/orders"
    succeeded(run("release", target, "--dry-run"))
    assert RELEASE not in annotations(fight.stored())
    succeeded(run("release", target))
    assert "targetGroupRef" in fight.round()[0].after["spec"]["loadBalancers"][0]

    succeeded(run("release", target))
    before = fight.stored()
    assert {HELD, RELEASE} <= annotations(before).keys()
    assert [each["error"] for each in data(run("release", "--all", "-o", "json"))] == [""]
    assert not annotations(fight.stored()).keys() & {HELD, RELEASE}
    assert fight.stored()["spec"] == before["spec"]


def test_bad_input(namespace, run):
    fought(namespace, flagger_service, "flux")
    assert_refused(run("explain", "servise/wiki"), "did you mean 'service'?")
    assert_refused(run("explain", "svc/none"), "not found")
    assert_refused(run("explain", "wiki"), "KIND/NAME")
    assert_refused(run("release", "svc/wiki", "spec.type"), "kept are: spec.selector")
    namespace.create(reference("v1", "ServiceAccount", "nobody"))
    powerless = ["--kubeconfig", namespace.plane.kubeconfig_for(namespace.name, "nobody")]
    assert_refused(run("release", "svc/wiki", *powerless), "forbidden")
    assert_refused(run("release", "--all", *powerless), "incomplete")
