"""The client takes of a kubeconfig and an API server what kubectl takes."""

import base64
import json
import re
import threading
from types import SimpleNamespace

import pytest
import urllib3

from tests.testbed.api import reference
from tests.testbed.authority import authority, lax_chain
from tests.testbed.command import assert_refused, fieldkeeper, succeeded
from tests.testbed.control_plane import ControlPlane
from tests.testbed.processes import wait_for
from webhook.cluster.client import ApiError, Client

FLOW = "flowcontrol.apiserver.k8s.io/v1"
CHAINS = {
    name: lax_chain(name, identifiers=name == "microk8s.test") for name in ("old-eks.test", "microk8s.test")
}
CAS = {name: ca for name, (ca, _) in CHAINS.items()}
"""One lacks key identifiers, and both a key usage."""


@pytest.fixture(scope="module")
def own_plane(tmp_path_factory):
    directory, flags = tmp_path_factory.mktemp("old-authorities"), []
    for name, (_, leaf) in CHAINS.items():
        file = directory / name
        file.touch(0o600)
        file.write_bytes(leaf.cert_pem + leaf.key_pem)
        flags.append(f"--tls-sni-cert-key={file},{file}")
    with ControlPlane(directory, *flags) as running:
        yield running


def kubeconfig(plane, directory, cluster=(), user=()):
    config = json.loads(plane.kubeconfig.read_text())
    for entry, more in ((config["clusters"][0]["cluster"], cluster), (config["users"][0]["user"], user)):
        entry.update(more)
        for key in [key for key, value in entry.items() if value is None]:
            del entry[key]
    file = directory / "kubeconfig"
    file.touch(0o600)
    file.write_text(json.dumps(config))
    return file


@pytest.mark.parametrize("name", CAS)
def test_a_ca_that_only_strict_verification_refuses(name, own_plane, tmp_path, monkeypatch):
    # From this version on, urllib3 verifies strictly.
    monkeypatch.setattr(urllib3.util.ssl_, "sys", SimpleNamespace(version_info=(3, 13), platform="linux"))

    def trusting(ca, server_name):
        data = base64.b64encode(ca.cert_pem).decode()
        return kubeconfig(
            own_plane, tmp_path, {"certificate-authority-data": data, "tls-server-name": server_name}
        )

    plain = urllib3.PoolManager(ca_cert_data=CAS[name].cert_pem.decode(), server_hostname=name, retries=False)
    with pytest.raises(urllib3.exceptions.SSLError):
        plain.request("GET", f"{own_plane.url}/version")
    file = trusting(CAS[name], name)
    succeeded(own_plane.run("kubectl", "version", "--kubeconfig", file))
    assert Client.from_kubeconfig(str(file)).get("/version")["major"] == "1"
    own = SimpleNamespace(cert_pem=own_plane.certificate.cert.read_bytes())
    for ca, server_name in ((authority(), name), (own, "another.test")):
        with pytest.raises(ApiError, match="certificate"):
            Client.from_kubeconfig(str(trusting(ca, server_name))).get("/version")


def test_a_kubeconfigs_impersonation_counts(plane, tmp_path):
    user = {"as": "ada", "as-uid": "7", "as-groups": ["a", "b"], "as-user-extra": {"example.com/k": ["v"]}}
    file = kubeconfig(plane, tmp_path, user=user)
    review = reference("authentication.k8s.io/v1", "SelfSubjectReview", "")
    seen = Client.from_kubeconfig(str(file)).create(plane.api.path(review), review)["status"]
    assert (
        seen
        == json.loads(succeeded(plane.run("kubectl", "auth", "whoami", "-ojson", "--kubeconfig", file)))[
            "status"
        ]
    )
    assert_refused(fieldkeeper("explain", "svc/kubernetes", "--kubeconfig", file), 'User "ada"')


def test_skipping_verification_is_said_once(plane, tmp_path):
    file = kubeconfig(plane, tmp_path, {"certificate-authority-data": None, "insecure-skip-tls-verify": True})
    done = fieldkeeper("explain", "svc/kubernetes", "--kubeconfig", file)
    assert done.returncode == 0 and done.stderr.lower().count("insecure") == 1


def test_a_429_is_waited_out(own_plane, tmp_path):
    """The priority level has one seat, and a request whose body does not come sits on it."""
    api = own_plane.api
    # The server's 600 seats go by shares, rounded up. Kubernetes 1.29 refuses a level with no shares.
    for name, shares in {"idle": 1000, "full": 1}.items():
        limited = {"nominalConcurrencyShares": shares, "borrowingLimitPercent": 0}
        spec = {"type": "Limited", "limited": limited | {"limitResponse": {"type": "Reject"}}}
        api.create(reference(FLOW, "PriorityLevelConfiguration", name) | {"spec": spec})
    everything = {
        "verbs": ["*"],
        "apiGroups": ["*"],
        "resources": ["*"],
        "namespaces": ["*"],
        "clusterScope": True,
    }
    rule = {"subjects": [{"kind": "User", "user": {"name": "ada"}}], "resourceRules": [everything]}
    spec = {"priorityLevelConfiguration": {"name": "full"}, "matchingPrecedence": 2, "rules": [rule]}
    api.create(reference(FLOW, "FlowSchema", "full") | {"spec": spec})
    ada = {
        "Impersonate-User": "ada",
        "Impersonate-Group": "testbed:writers",
        "Content-Type": "application/json",
    }
    leave = threading.Event()

    def body():
        yield b"{"
        leave.wait(60)

    def sit():
        api.http.post("/api/v1/namespaces/default/configmaps", content=body(), headers=ada)

    def count(metric):
        found = re.findall(rf'{metric}\{{flow_schema="full".*\}} (\d+)', api.http.get("/metrics").text)
        return sum(map(int, found))

    def rejections():
        return count("rejected_requests_total")

    def ask():
        return api.http.get("/api/v1/namespaces", headers=ada).status_code

    wait_for(lambda: ask() and count("dispatched_requests_total"), "the flow schema to apply")
    wait_for(lambda: not count("current_executing_requests"), "the one seat to be free")
    threading.Thread(target=sit, daemon=True).start()
    wait_for(lambda: count("current_executing_requests"), "the one seat to be taken")
    assert ask() == 429
    before = rejections()
    threading.Thread(
        target=lambda: wait_for(lambda: rejections() > before, "a refusal") and leave.set()
    ).start()
    file = kubeconfig(own_plane, tmp_path, user={"as": "ada", "as-groups": ["testbed:writers"]})
    assert "service/kubernetes" in succeeded(fieldkeeper("explain", "svc/kubernetes", "--kubeconfig", file))
    assert rejections() > before
