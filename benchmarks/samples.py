"""The objects that are fought over, and their reviews as a real API server sends them."""

from benchmarks.peers import Peer
from tests.testbed.api import reference
from tests.testbed.control_plane import ControlPlane
from tests.testbed.controllers import Flagger
from tests.testbed.deployers.flux import Flux
from tests.testbed.documents import Object, annotations
from tests.testbed.fights import ack_service
from tests.testbed.namespace import Namespace
from tests.testbed.processes import wait_for

SELECTOR = "Service selector with a hold, revert undone"
UNHELD = "Service selector with no hold yet, revert undone"
ECS = "ECS Service with 20 KB of status, revert undone"
NO_PATCH = "Service, no patch needed"
PROBE_SECONDS = 3
"""As often as the chart asks for. Tests probe far more often, to be quick."""


def service(namespace: Namespace, name: str = "wiki") -> Object:
    manifest = reference("v1", "Service", name, namespace.name)
    manifest["metadata"]["labels"] = {"team": "search", "app.kubernetes.io/part-of": "docs"}
    ports = [{"name": "http", "port": 80, "targetPort": 3000}]
    return manifest | {"spec": {"selector": {"app": name}, "ports": ports}}


def apply(namespace: Namespace, manifest: Object, dry_run: bool = False) -> Object:
    return namespace.api.apply(manifest, Flux.manager, force=True, dry_run=dry_run).object


def add_canary(namespace: Namespace, name: str) -> None:
    target = {"apiVersion": "apps/v1", "kind": "Deployment", "name": name}
    spec = {"targetRef": target, "service": {"port": 80, "targetPort": 3000}}
    namespace.create(reference("flagger.app/v1beta1", "Canary", name) | {"spec": spec})


def point_at_primary(namespace: Namespace, seen: Object) -> None:
    """Flagger has the Service from its watch, so it reads nothing."""
    selector = {"app": f"{seen['metadata']['name']}-primary"}
    if seen["spec"]["selector"] != selector:
        flagger = namespace.api.acting_as("system:serviceaccount:flagger-system:flagger", "flagger/v1")
        flagger.update(seen | {"spec": seen["spec"] | {"selector": selector}})


def start_canary(namespace: Namespace) -> Object:
    """Flux applies a Service, and Flagger points it at the primary. Returns the manifest."""
    add_canary(namespace, "wiki")
    manifest = service(namespace)
    apply(namespace, manifest)
    Flagger(namespace.api, markers=False).reconcile(manifest)
    return manifest


def record(plane: ControlPlane, recorder: Peer, webhook: Peer) -> dict[str, bytes]:
    """Configurations are called in the order of their names, so the recorder sees what the webhook gets."""
    namespace = Namespace(plane, "samples")
    earlier = Namespace(plane, "samples-earlier")
    unheld = start_canary(earlier)
    recorder.register(plane, "a-earlier", earlier.name)
    webhook.register(plane, "b-samples", namespace.name)
    recorder.register(plane, "a-samples", namespace.name)
    plain = service(namespace, "plain")
    wait_for(lambda: apply(namespace, plain) and b'"plain"' in recorder.get(), "the registration")

    def review_of(manifest: Object) -> bytes:
        apply(namespace, manifest)
        return recorder.get()

    fight = ack_service(namespace, "flux")
    fight.round()
    ecs = namespace.place(fight.manifest)
    message = "(service orders) has reached a steady state, and registered 1 targets in its target group."
    events = [{"createdAt": "2026-01-01T00:00:00Z", "id": f"{n:036}", "message": message} for n in range(110)]
    namespace.api.patch(ecs, {"status": {"events": events}}, subresource="status")
    apply(namespace, ecs)
    canary = start_canary(namespace)
    assert "fieldkeeper.io/held" in annotations(namespace.api.get(canary))
    found = {SELECTOR: review_of(canary), UNHELD: review_of(unheld)}
    return found | {NO_PATCH: review_of(plain), ECS: review_of(ecs)}
