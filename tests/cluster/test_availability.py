"""With two replicas and failurePolicy Fail, routine change fails no write and lets no revert through."""

import datetime
import signal
from collections.abc import Iterator

import pytest
from cryptography import x509

from tests.cluster.test_chart_policy import BAD_POLICY, TUNER_POLICY
from tests.testbed.api import reference
from tests.testbed.authority import issuer_of
from tests.testbed.installation import Installation
from tests.testbed.kubelet import Pod
from tests.testbed.namespace import Namespace
from tests.testbed.processes import wait_for
from tests.testbed.reverts import RevertStream


@pytest.fixture
def stream(
    request: pytest.FixtureRequest, release: Installation, tenant: Namespace
) -> Iterator[RevertStream]:
    release.install(getattr(request, "param", {}))
    release.wait_until_called()
    with RevertStream(tenant) as running:
        running.assert_unbroken()
        yield running


def handshake(release: Installation, pod: Pod) -> tuple[x509.Certificate, x509.Certificate]:
    """A leaf and its CA. The API server's pooled connections would hide a leaf that it does not trust."""
    trusted, now = release.trusted(), datetime.datetime.now(datetime.UTC)
    leaf = pod.certificate()
    ca = issuer_of(leaf, trusted) or issuer_of(leaf, release.trusted())
    assert ca, f"{pod.name} serves a leaf that caBundle does not trust"
    assert now < min(leaf.not_valid_after_utc, ca.not_valid_after_utc)
    return leaf, ca


@pytest.mark.parametrize(
    "stream",
    [{"tls": {"selfManaged": {"caLifetime": "24s", "leafLifetime": "6s"}}}],
    indirect=True,
    ids=["fast"],
)
def test_leaf_and_ca_rotation(release: Installation, stream: RevertStream) -> None:
    pods = release.pods
    first_ca = handshake(release, pods[0])[1]
    seen: dict[Pod, set[tuple[x509.Certificate, x509.Certificate]]] = {pod: set() for pod in pods}

    def first_ca_is_retired() -> bool:
        for pod in pods:
            seen[pod].add(handshake(release, pod))
        return first_ca not in release.trusted()

    wait_for(first_ca_is_retired, "the first CA to leave caBundle", timeout=90)
    stream.assert_unbroken()
    for pairs in seen.values():
        authorities = {ca for _, ca in pairs}
        assert len(pairs) > len(authorities) > 1
    assert release.pods == pods


def test_policy_edits(release: Installation, stream: RevertStream) -> None:
    release.write_policy(TUNER_POLICY)
    release.wait_until_called(reference("v1", "ConfigMap", "probe", "default"))
    stream.assert_unbroken()
    for bad in (BAD_POLICY, "rules: [", ""):
        release.write_unreadable_policy(bad)
        release.wait_for_policy_state("stale")
        stream.assert_unbroken()
        release.write_policy({"presets": ["flagger"]})
        release.wait_for_policy_state("current")
    stream.assert_unbroken()


def test_helm_upgrade_and_a_graceful_restart_of_each_replica(
    release: Installation, stream: RevertStream
) -> None:
    old = release.pods
    release.upgrade({"policy": TUNER_POLICY, "webhook": {"timeoutSeconds": 9}, "logLevel": "warning"})
    assert release.deployment()["spec"]["template"] != old[0].template
    stream.assert_unbroken()
    release.roll()
    stream.assert_unbroken()

    # An eviction: the old replica goes before its successor is there.
    for pod in release.pods:
        pod.stop()
        release.start()
        stream.assert_unbroken()
    assert len(release.pods) == 2
    assert all(pod.process.child.returncode in (0, -signal.SIGTERM) for pod in old)
