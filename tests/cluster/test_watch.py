"""A watch catches up after whatever happens to its connection."""

import json
from contextlib import closing

import httpx
import pytest

from tests.testbed.api import reference
from tests.testbed.control_plane import ControlPlane
from tests.testbed.kubelet import sample_sum
from tests.testbed.processes import free_port, wait_for
from tests.testbed.relay import Relay
from tests.testbed.webhooks import Webhook
from webhook.cluster.client import ApiError, Client
from webhook.cluster.discovery import CONFIG_MAPS
from webhook.cluster.watch import Watch


@pytest.fixture(scope="module")
def own_plane(tmp_path_factory):
    """Without the watch cache, so that compacting etcd makes old versions expire."""
    with ControlPlane(tmp_path_factory.mktemp("watch"), "--watch-cache=false") as plane:
        yield plane


@pytest.fixture
def watched(own_plane, tmp_path, request):
    name = request.node.name.replace("_", "-")
    config_map = reference("v1", "ConfigMap", name, "kube-public") | {"data": {"n": "0"}}
    own_plane.api.create(config_map)
    with closing(Relay(own_plane.port)) as relay:
        kubeconfig = tmp_path / "kubeconfig"
        kubeconfig.write_text(
            own_plane.kubeconfig.read_text().replace(f":{own_plane.port}", f":{relay.port}")
        )
        client = Client.from_kubeconfig(str(kubeconfig))
        client.timeout = 2
        watch = Watch(
            client,
            CONFIG_MAPS,
            namespace="kube-public",
            name=name,
            project=lambda obj: obj["data"]["n"],
            seconds=2,
        )
        yield watch, relay, client, lambda n: own_plane.api.patch(config_map, {"data": {"n": n}}).object
        watch.stop()


def sees(watch, value):
    return wait_for(lambda: watch.only == value and watch.up, f"the watch to see {value}")


def test_a_silent_connection(watched):
    watch, relay, _, write = watched
    watch.start()
    sees(watch, "0")
    write("1")
    sees(watch, "1")
    relay.silence()
    write("2")
    assert sees(watch, "2")


def test_an_api_server_restart(watched, own_plane):
    watch, _, _, write = watched
    watch.start()
    sees(watch, "0")
    own_plane.stop_api_server()
    wait_for(lambda: not watch.up, "the watch to notice")
    assert watch.only == "0"
    own_plane.start_api_server()
    write("1")
    assert sees(watch, "1")


def test_an_expired_version(watched, own_plane, monkeypatch):
    watch, _, client, write = watched
    real, statuses = client.watch, []

    def after_a_compaction(*arguments, **query):
        if not statuses:
            write("1")
            revision = write("2")["metadata"]["resourceVersion"]
            compaction = {"revision": revision, "physical": True}
            httpx.post(
                f"{own_plane.etcd_url}/v3/kv/compaction", json=compaction, trust_env=False
            ).raise_for_status()
        try:
            yield from real(*arguments, **query)
        except ApiError as error:
            statuses.append(error.status)
            raise

    monkeypatch.setattr(client, "watch", after_a_compaction)
    watch.start()
    sees(watch, "2")
    assert statuses[0] == 410


def test_the_server_trusts_the_systems_authorities_where_a_kubeconfig_names_none(
    plane, tmp_path, monkeypatch
):
    config = json.loads(plane.kubeconfig.read_text())
    del config["clusters"][0]["cluster"]["certificate-authority-data"]
    (tmp_path / "kubeconfig").write_text(json.dumps(config))
    monkeypatch.setenv("SSL_CERT_FILE", str(plane.certificate.cert))
    port = free_port()
    flags = [f"--kubeconfig={tmp_path / 'kubeconfig'}", f"--metrics-port={port}"]
    server = Webhook(tmp_path / "server", {"presets": ["flagger"]}, flags)
    try:
        assert sample_sum(("127.0.0.1", port), "fieldkeeper_watch_up", resource="canaries.flagger.app") == 1
    finally:
        server.retire()
