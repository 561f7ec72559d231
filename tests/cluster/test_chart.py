"""Installing, upgrading and removing the chart."""

import pytest

from tests.cluster.test_peace import assert_peace
from tests.testbed.api import ApiError, reference
from tests.testbed.authority import issuer_of
from tests.testbed.control_plane import ControlPlane
from tests.testbed.documents import Object, annotations
from tests.testbed.fights import ack_service, flagger_service
from tests.testbed.installation import Installation
from tests.testbed.namespace import Namespace
from tests.testbed.processes import wait_for


def versions(release: Installation) -> dict[str, str]:
    stored = map(release.api.get, release.manifests())
    return {release.api.path(obj): obj["metadata"]["resourceVersion"] for obj in stored}


def condition_names(release: Installation) -> list[set[str]]:
    entries = release.api.get(release.registration)["webhooks"]
    return [{condition["name"] for condition in entry.get("matchConditions", [])} for entry in entries]


def may(release: Installation, verb: str, resource: str, **attributes: str) -> bool:
    review = reference("authorization.k8s.io/v1", "SubjectAccessReview", "")
    review["spec"] = {
        "user": f"system:serviceaccount:{release.namespace}:fieldkeeper",
        "resourceAttributes": {"verb": verb, "resource": resource, **attributes},
    }
    return release.api.create(review).object["status"]["allowed"]


def test_an_install_ends_both_founding_fights(release: Installation, tenant: Namespace) -> None:
    release.install()
    release.wait_until_called()
    for start in (flagger_service, ack_service):
        fight = start(tenant, "flux")
        fight.round()
        assert_peace(fight)
    assert release.metric("fieldkeeper_fields_kept_total", writer="flux") > 0
    assert release.metric("fieldkeeper_errors_total") == 0
    assert [line for line in release.logs() if line["level"] == "error"] == []

    # The replicas started together.
    first, second = release.pods
    (ca,) = release.trusted()
    assert issuer_of(first.certificate(), [ca]) and issuer_of(second.certificate(), [ca])
    assert first.probe("startupProbe") and first.probe("livenessProbe")


def test_the_release_is_confined(release: Installation) -> None:
    release.upgrade({"networkPolicy": {"enabled": True}, "metrics": {"dashboard": {"enabled": True}}})
    # The namespace enforces restricted Pod Security.
    pod = release.reference("Pod") | {"spec": release.deployment()["spec"]["template"]["spec"]}
    assert release.api.create(pod, dry_run=True).warnings == []
    own = {"namespace": release.namespace}
    wait_for(lambda: may(release, "get", "secrets", name="fieldkeeper-ca", **own), "the role binding")
    assert not may(release, "list", "secrets", **own)
    assert not may(release, "get", "secrets", name="fieldkeeper-ca", namespace="default")
    assert not may(release, "create", "secrets", namespace="default")
    assert not may(release, "update", "configmaps", name="fieldkeeper-policy", **own)
    group = "admissionregistration.k8s.io"
    assert not may(release, "update", "mutatingwebhookconfigurations", name="another", group=group)


def test_what_is_left_out_can_be_written_while_the_webhook_is_down(
    release: Installation, tenant: Namespace
) -> None:
    release.install({"replicaCount": 1})
    release.wait_until_called()
    ignore = {"labels": {"fieldkeeper.io/ignore": "true"}}
    ignored = Namespace(release.plane)
    release.api.patch(ignored.object, {"metadata": ignore})
    release.pods[0].kill()

    def is_accepted(namespace: str, metadata: Object) -> bool:
        service = reference("v1", "Service", "probe", namespace) | {"spec": {"ports": [{"port": 80}]}}
        service["metadata"] |= {"annotations": {"fieldkeeper.io/held": "{}"}, **metadata}
        try:
            return bool(release.api.create(service, dry_run=True))
        except ApiError as error:
            assert "failed calling webhook" in str(error)
            return False

    assert not is_accepted(tenant.name, {})
    assert is_accepted(tenant.name, ignore)
    for namespace in (release.namespace, "kube-system", "kube-node-lease", ignored.name):
        assert is_accepted(namespace, {}), namespace
    release.upgrade({"webhook": {"failurePolicy": "Ignore"}})
    wait_for(lambda: is_accepted(tenant.name, {}), "writes to pass under Ignore")


@pytest.mark.parametrize("helm", ["helm3", "helm4"])
def test_upgrading_and_uninstalling(helm: str, release: Installation, tenant: Namespace) -> None:
    release.helm = helm
    own_condition = {"name": "not-mallory", "expression": "request.userInfo.username != 'mallory'"}
    release.install({"replicaCount": 1, "webhook": {"matchConditions": [own_condition]}})
    release.wait_until_called()
    last_good = release.reference("ConfigMap", "fieldkeeper-last-good")
    wait_for(lambda: release.api.get(last_good).get("data"), "the last good policy to be saved")
    assert condition_names(release) == [*[{"not-mallory", "fieldkeeper"}] * 4, {"policy"}, set()]

    before = versions(release)
    release.upgrade()
    release.upgrade()
    assert versions(release) == before

    # A change to the chart's part of the registration leaves the server's part alone.
    trusted = release.trusted()
    selector = {"matchExpressions": [{"key": "example.com/skip", "operator": "DoesNotExist"}]}
    release.upgrade({"webhook": {"timeoutSeconds": 9, "objectSelector": selector}})
    entries = release.api.get(release.registration)["webhooks"]
    assert [entry["timeoutSeconds"] for entry in entries] == [9] * 6
    assert entries[1]["rules"] and release.trusted() == trusted

    fight = ack_service(tenant, "flux")
    fight.writes_in(2)
    held, manifests = fight.stored(), release.manifests()
    assert "fieldkeeper.io/held" in annotations(held)
    release.uninstall()
    assert list(filter(release.api.find, manifests)) == []
    assert (fight.stored()["spec"], annotations(fight.stored())) == (held["spec"], {})
    assert fight.writes_in(1) == 2


@pytest.mark.parametrize("helm", ["helm3", "helm4"])
def test_the_right_to_update_is_granted_after_its_policy(chart_plane: ControlPlane, helm: str) -> None:
    with Installation(chart_plane, helm) as release:
        release.upgrade()
        made = {
            obj["kind"]: int(release.api.get(obj)["metadata"]["resourceVersion"])
            for obj in release.manifests()
            if obj["metadata"]["name"] == "fieldkeeper-verify" and "flowcontrol" not in obj["apiVersion"]
        }
        wanted = [
            "ValidatingAdmissionPolicy",
            "ValidatingAdmissionPolicyBinding",
            "ClusterRole",
            "ClusterRoleBinding",
        ]
        assert sorted(made, key=made.get) == wanted
