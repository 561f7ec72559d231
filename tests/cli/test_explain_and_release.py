import pytest

from tests.testbed.api import reference
from tests.testbed.arena import OPERATOR, Arena
from tests.testbed.command import assert_refused, data, fieldkeeper, succeeded
from tests.testbed.documents import annotations
from tests.testbed.fights import ack_service, flagger_service
from tests.testbed.webhooks import DEFAULT_POLICY
from webhook.core.holds import HELD, IGNORE, RELEASE


@pytest.fixture
def run(namespace, webhooks):
    return under(namespace, webhooks, DEFAULT_POLICY)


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
    expected = [namespace.name, "service.ecs.services.k8s.aws/orders", "spec.loadBalancers"]
    (row,) = [row.split() for row in rows if row.split()[:3] == expected]
    assert row[3].startswith("system:serviceaccount:ack-system:") and row[5] == "ack/spec"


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


MEMORY = "spec.template.spec.containers[name=app].resources.requests.memory"
RESIZED = {"name": "resized", "resources": ["deployments.apps"], "keep": [MEMORY], "of": "operator"}
WRITERS = {"operator": {"users": [OPERATOR], "fieldManagers": ["operator"]}}


class Resized(Arena):
    def __init__(self, namespace, name="cart", **keep):
        pod = {"metadata": {"labels": {"app": name}}, "spec": {"containers": self._containers("64Mi")}}
        git = reference("apps/v1", "Deployment", name)
        git |= {"spec": {"selector": {"matchLabels": {"app": name}}, "template": pod}}
        git["metadata"]["annotations"] = {
            f"fieldkeeper.io/{key.replace('_', '-')}": keep[key] for key in keep
        }
        super().__init__(namespace, git)
        self.deploy()

    def _containers(self, memory):
        return [{"name": "app", "image": "app:1", "resources": {"requests": {"memory": memory}}}]

    def resize(self):
        obj = self.live
        obj["spec"]["template"]["spec"]["containers"][0] |= self._containers("256Mi")[0]
        self.patch({"spec": obj["spec"]})

    def redeployed(self):
        return self.deploy()["spec"]["template"]["spec"]["containers"][0]["resources"]["requests"]["memory"]


def under(namespace, webhooks, policy):
    webhook = webhooks.serving(policy)
    namespace.use(webhook)
    flags = ["-n", namespace.name, "--policy", webhook.policy_file]
    return lambda *arguments: fieldkeeper(*arguments, *flags, plane=namespace.plane)


def test_explain_says_when_a_deploy_would_still_revert(namespace, webhooks):
    cart = Resized(namespace)
    cart.resize()
    run = under(namespace, webhooks, {"writers": WRITERS, "rules": [RESIZED]})
    assert "Caveat:    no hold yet" in succeeded(run("explain", "deploy/cart"))
    assert cart.redeployed() == "64Mi"
    cart.resize()
    assert "Caveat" not in succeeded(run("explain", "deploy/cart"))
    assert cart.redeployed() == "256Mi"


def test_explain_does_not_doubt_a_controller_in_audit_mode(namespace, webhooks):
    run = under(namespace, webhooks, {"selfService": {"resources": ["deployments.apps"], "mode": "audit"}})
    Resized(namespace, keep=MEMORY).resize()
    text = succeeded(run("explain", "deploy/cart"))
    assert "audit mode stores no holds" in text and "nothing shows" not in text


def test_explain_names_misspellings_in_the_annotation(namespace, webhooks):
    run = under(namespace, webhooks, {"selfService": {"resources": ["deployments.apps"]}})
    namespace.create(reference("v1", "ServiceAccount", "resizer"))
    Resized(namespace, "right", keep=MEMORY, keep_for=f"{namespace.name}/resizer")
    Resized(namespace, "wrong", keep="spec.replica", keep_for=f"{namespace.name}/resiser")
    assert data(run("explain", "deploy/right", "-o", "json"))["annotationFaults"] == []
    path, account = data(run("explain", "deploy/wrong", "-o", "json"))["annotationFaults"]
    assert "spec.replica finds nothing" in path and "did you mean 'replicas'?" in path
    assert f"did you mean '{namespace.name}/resizer'?" in account


def test_release_of_unused_holds_leaves_the_others(namespace, webhooks):
    policy = {"writers": WRITERS, "selfService": {"resources": ["deployments.apps"]}}
    under(namespace, webhooks, policy | {"rules": [RESIZED | {"match": {"names": ["ruled"]}}]})
    ruled, annotated = Resized(namespace, "ruled"), Resized(namespace, "annotated", keep=MEMORY)
    ruled.resize(), annotated.resize()
    assert ruled.held and annotated.held
    run = under(namespace, webhooks, policy)
    cleared = data(run("release", "--all", "--unused", "-o", "json"))
    assert [(each["object"], each["error"]) for each in cleared] == [("deployment.apps/ruled", "")]
    assert ruled.held is None and annotated.redeployed() == "256Mi"
    assert_refused(
        fieldkeeper("release", "--all", "--unused", plane=namespace.plane), "has to know the policy"
    )
