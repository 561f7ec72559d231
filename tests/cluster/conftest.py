"""Fixtures for tests of the chart, whose registration is cluster-wide and so needs a control plane apart."""

import base64
import json
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

import pytest

from tests.testbed import crds
from tests.testbed.api import reference
from tests.testbed.authority import Pair, authority
from tests.testbed.control_plane import ControlPlane
from tests.testbed.installation import Installation
from tests.testbed.namespace import Namespace


@pytest.fixture(scope="session")
def client_authority() -> Pair:
    """Signed the certificate, named kube-apiserver, that `chart_plane` offers to webhooks."""
    return authority()


def admission_configuration(directory: Path, client: Pair) -> Path:
    user = {
        "client-certificate-data": base64.b64encode(client.cert_pem).decode(),
        "client-key-data": base64.b64encode(client.key_pem).decode(),
    }
    kubeconfig, file = directory / "webhook-credentials", directory / "admission.json"
    kubeconfig.touch(0o600)
    users = [{"name": "*", "user": user}]
    kubeconfig.write_text(json.dumps({"apiVersion": "v1", "kind": "Config", "users": users}))
    version = {"apiVersion": "apiserver.config.k8s.io/v1"}
    settings = {**version, "kind": "WebhookAdmissionConfiguration", "kubeConfigFile": str(kubeconfig)}
    plugins = [{"name": "MutatingAdmissionWebhook", "configuration": settings}]
    file.write_text(json.dumps({**version, "kind": "AdmissionConfiguration", "plugins": plugins}))
    return file


@pytest.fixture(scope="session")
def chart_plane(tmp_path_factory: pytest.TempPathFactory, client_authority: Pair) -> Iterator[ControlPlane]:
    directory = tmp_path_factory.mktemp("chart-plane")
    admission = admission_configuration(directory, client_authority.issue("kube-apiserver"))
    with ControlPlane(directory, f"--admission-control-config-file={admission}") as running:
        crds.install(running.api, crds.stand_ins())
        # With their objects and without these, doctor would warn.
        for home, account in (("flagger-system", "flagger"), ("ack-system", "ack-ecs-controller")):
            running.api.create(reference("v1", "Namespace", home))
            running.api.create(reference("v1", "ServiceAccount", account, home))
        yield running


@pytest.fixture
def release(chart_plane: ControlPlane) -> Iterator[Installation]:
    """Not installed yet."""
    with Installation(chart_plane) as installation:
        yield installation


@pytest.fixture
def tenant(chart_plane: ControlPlane) -> Iterator[Namespace]:
    with closing(Namespace(chart_plane)) as fresh:
        yield fresh
