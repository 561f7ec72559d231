"""The three certificate set-ups, with the values files in certs/, and client certificates."""

import base64
import http.client
import json
import ssl
from contextlib import closing

import pytest

from tests.test_packaging import review_of_flaggers_write
from tests.testbed import REPOSITORY, crds
from tests.testbed.api import reference
from tests.testbed.authority import Pair, authority, issuer_of
from tests.testbed.documents import Object, annotations, load_yaml
from tests.testbed.installation import Installation
from tests.testbed.namespace import Namespace
from tests.testbed.processes import wait_for
from tests.testbed.reverts import RevertStream


def one_replica_with(set_up: str) -> Object:
    return {"replicaCount": 1, **load_yaml(REPOSITORY / "certs" / f"{set_up}.yaml")[0]}


def store(release: Installation, name: str, leaf: Pair, ca: Pair) -> None:
    files = {"tls.crt": leaf.cert_pem, "tls.key": leaf.key_pem, "ca.crt": ca.cert_pem}
    secret = release.reference("Secret", name) | {"type": "kubernetes.io/tls"}
    secret["data"] = {key: base64.b64encode(value).decode() for key, value in files.items()}
    release.api.apply(secret, "issuer")


def wait_until_served(release: Installation, leaf: Pair) -> None:
    wait_for(lambda: all(pod.certificate() == leaf.certificate for pod in release.pods), "the new leaf")


def test_self_managed_repairs_its_bundle_and_its_secret(release: Installation, tenant: Namespace) -> None:
    release.install(one_replica_with("self-managed"))
    (ca,) = release.trusted()
    for overwritten in (authority().cert_pem, b""):
        release.set_ca_bundle(overwritten, "kubectl-edit")
        wait_for(lambda: ca in release.trusted(), "caBundle to be repaired")
    release.wait_until_called()

    secret = release.reference("Secret", "fieldkeeper-ca")
    with RevertStream(tenant) as stream:
        release.api.delete(secret)
        wait_for(lambda: (release.api.find(secret) or {}).get("data"), "the Secret to come back")
        release.start()
        release.upgrade()
        stream.assert_unbroken()
    assert all(issuer_of(pod.certificate(), release.trusted()) for pod in release.pods)


def test_bring_your_own_reloads_and_survives_a_bad_pair(release: Installation, tenant: Namespace) -> None:
    ca, next_ca = authority(), authority()
    first, renewed, moved = (issuer.issue(release.dns_name) for issuer in (ca, ca, next_ca))
    store(release, "fieldkeeper-tls", first, ca)
    release.install(one_replica_with("bring-your-own"))
    release.wait_until_called()
    (pod,) = release.pods
    assert release.trusted() == [ca.certificate]

    with RevertStream(tenant) as stream:
        store(release, "fieldkeeper-tls", Pair(renewed.certificate, first.key), ca)
        wait_for(lambda: pod.metric("fieldkeeper_errors_total"), "the bad pair to be noticed")
        assert pod.certificate() == first.certificate
        assert pod.probe("readinessProbe")

        store(release, "fieldkeeper-tls", renewed, ca)
        wait_until_served(release, renewed)
        store(release, "fieldkeeper-tls", moved, next_ca)
        wait_until_served(release, moved)
        assert next_ca.certificate in release.trusted()
        stream.assert_unbroken()


def test_cert_manager(release: Installation, tenant: Namespace) -> None:
    """The test does what cert-manager and its cainjector would do with the rendered objects."""
    kinds = ("Issuer", "Certificate")
    crds.install(
        release.api, [crds.definition("cert-manager.io", "v1", k, f"{k.lower()}s", {}) for k in kinds]
    )
    release.upgrade(one_replica_with("cert-manager"))
    source = annotations(release.api.get(release.registration))["cert-manager.io/inject-ca-from"]
    namespace, name = source.split("/")
    wanted = release.api.get(reference("cert-manager.io/v1", "Certificate", name, namespace))["spec"]
    assert release.api.find(reference("cert-manager.io/v1", "Issuer", wanted["issuerRef"]["name"], namespace))
    ca, next_ca = authority(), authority()
    first, moved = (issuer.issue(*wanted["dnsNames"]) for issuer in (ca, next_ca))

    store(release, wanted["secretName"], first, ca)
    (pod,) = release.start(wait=False)
    wait_for(lambda: any("policy" in line["message"] for line in pod.logs()), "the policy to be read")
    assert not pod.probe("readinessProbe")
    release.set_ca_bundle(ca.cert_pem, "cainjector")
    pod.wait_until_ready()
    release.wait_until_called()

    with RevertStream(tenant) as stream:
        store(release, wanted["secretName"], moved, next_ca)
        # Longer than the server takes to switch to a pair that is trusted.
        stream.assert_unbroken(more=300)
        assert pod.certificate() == first.certificate
        assert release.trusted() == [ca.certificate]
        release.set_ca_bundle(ca.cert_pem + next_ca.cert_pem, "cainjector")
        wait_until_served(release, moved)
        release.upgrade()
        stream.assert_unbroken()


def test_client_certificates(release: Installation, tenant: Namespace, client_authority: Pair) -> None:
    config_map = release.reference("ConfigMap", "client-ca")
    release.api.create(config_map | {"data": {"ca.crt": client_authority.cert_pem.decode()}})
    checked = {"caConfigMap": "client-ca", "names": ["kube-apiserver"]}
    release.install({"replicaCount": 1, "tls": {"clientAuth": checked}})
    release.wait_until_called()
    with RevertStream(tenant) as stream:
        stream.assert_unbroken()

    def status_for(client: Pair | None) -> int:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
        if client:
            file = release.directory / "client.pem"
            file.write_bytes(client.cert_pem + client.key_pem)
            context.load_cert_chain(file)
        address = release.pods[0].address("https")
        with closing(http.client.HTTPSConnection(*address, context=context, timeout=10)) as connection:
            connection.request("POST", "/mutate", json.dumps(review_of_flaggers_write()))
            return connection.getresponse().status

    assert status_for(client_authority.issue("kube-apiserver")) == 200
    assert status_for(client_authority.issue("someone-else")) in (401, 403)
    assert status_for(None) in (401, 403)
    with pytest.raises(OSError):
        status_for(authority().issue("kube-apiserver"))


def test_moving_to_self_managed_leaves_no_gap(release: Installation, tenant: Namespace) -> None:
    ca = authority()
    store(release, "fieldkeeper-tls", ca.issue(release.dns_name), ca)
    release.install(one_replica_with("bring-your-own"))
    release.wait_until_called()
    with RevertStream(tenant) as stream:
        release.upgrade({"tls": {"mode": "selfManaged"}})
        release.roll()
        stream.assert_unbroken()
    assert not issuer_of(release.pods[0].certificate(), [ca.certificate])
