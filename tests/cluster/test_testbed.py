"""The parts of the test bed that the scenarios do not exercise."""

import ipaddress
from pathlib import Path

import pytest

from tests.testbed import tools
from tests.testbed.api import reference
from tests.testbed.control_plane import ControlPlane
from tests.testbed.controllers import Ack, Controller
from tests.testbed.controllers.ack import BothSetError
from tests.testbed.deployers import DEPLOYERS
from tests.testbed.documents import owners
from tests.testbed.namespace import Namespace


def test_missing_tool_is_an_error(monkeypatch: pytest.MonkeyPatch, tmp_path: Path) -> None:
    monkeypatch.setenv("FIELDKEEPER_TEST_BIN", str(tmp_path))
    with pytest.raises(tools.MissingToolError, match="etcd is in none of the directories"):
        tools.find.__wrapped__("etcd")


def test_provided_helms_are_told_apart(monkeypatch: pytest.MonkeyPatch) -> None:
    helm3, helm4 = tools.find("helm3"), tools.find("helm4")
    monkeypatch.setenv("FIELDKEEPER_TEST_BIN", f"{helm3.parent}:{helm4.parent}")
    assert [tools.find.__wrapped__(name) for name in ("helm3", "helm4")] == [helm3, helm4]


def test_control_planes_have_their_own_loopback_ranges(
    plane: ControlPlane, upstream_plane: ControlPlane
) -> None:
    first, second = (ipaddress.ip_network(each.service_range) for each in (plane, upstream_plane))
    assert first.is_loopback
    assert second.is_loopback
    assert not first.overlaps(second)


def test_service_account_has_only_its_own_rights(namespace: Namespace) -> None:
    namespace.create(reference("v1", "ServiceAccount", "reader"))
    kubeconfig = namespace.plane.kubeconfig_for(namespace.name, "reader")
    result = namespace.plane.run("kubectl", f"--kubeconfig={kubeconfig}", "get", "configmaps")
    assert f'User "system:serviceaccount:{namespace.name}:reader" cannot list' in result.stderr


def test_controller_scales_through_the_subresource(namespace: Namespace) -> None:
    widget = namespace.create(reference("example.com/v1", "Widget", "mixer") | {"spec": {"replicas": 1}})
    scaler = Controller(namespace.api, "system:serviceaccount:keda:keda-operator", "keda", "scale")
    after = scaler.write(widget, {"spec": {"replicas": 3}}).after
    assert (after["spec"]["replicas"], owners(after, "/spec/replicas")) == (3, ["keda"])


def test_ack_refuses_a_ref_beside_its_value(namespace: Namespace) -> None:
    cluster = reference("eks.services.k8s.aws/v1alpha1", "Cluster", "batch")
    cluster["spec"] = {
        "resourcesVPCConfig": {"subnetIDs": ["subnet-1"], "subnetRefs": [{"from": {"name": "a"}}]}
    }
    ack = Ack(namespace.api, "eks")
    with pytest.raises(BothSetError):
        ack.reconcile(DEPLOYERS["flux"](namespace).deploy(cluster).after)
    assert ack.aws_calls == 0
