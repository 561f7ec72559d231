"""An aggregated ClusterRole, filled by the real kube-controller-manager."""

from collections.abc import Iterator

import pytest

from tests.testbed.api import reference
from tests.testbed.control_plane import ControlPlane
from tests.testbed.deployers.flux import Flux
from tests.testbed.documents import Object, merged
from tests.testbed.namespace import Namespace
from tests.testbed.processes import wait_for
from tests.testbed.webhooks import Webhooks

RBAC = "rbac.authorization.k8s.io/v1"
POLICY = {"presets": ["aggregated-roles"]}


@pytest.fixture(autouse=True)
def aggregator(plane: ControlPlane) -> Iterator[None]:
    """Only for the length of a test: other tests on this control plane play the aggregator themselves."""
    process = plane.start_controller_manager("clusterrole-aggregation-controller")
    yield
    process.kill()


def reading(*resources: str) -> list[Object]:
    return [{"apiGroups": [""], "resources": [resource], "verbs": ["get"]} for resource in resources]


def aggregate(namespace: Namespace) -> Object:
    selectors = [{"matchLabels": {"example.com/part-of": namespace.name}}]
    role = reference(RBAC, "ClusterRole", namespace.name)
    return role | {"aggregationRule": {"clusterRoleSelectors": selectors}, "rules": []}


def add_part(namespace: Namespace, resource: str) -> Object:
    part = reference(RBAC, "ClusterRole", f"{namespace.name}-{resource}") | {"rules": reading(resource)}
    return namespace.create(merged(part, {"metadata": {"labels": {"example.com/part-of": namespace.name}}}))


def wait_for_rules(namespace: Namespace, *resources: str) -> None:
    role = aggregate(namespace)
    wait_for(
        lambda: (namespace.api.get(role)["rules"] or []) == reading(*resources), f"rules for {resources}"
    )


def assert_left_alone(flux: Flux, role: Object) -> None:
    """An unmoved resourceVersion also rules out an emptying that the aggregator has already repaired."""
    assert flux.drift(role) == {}
    assert not flux.deploy(role).wrote


def test_flux_empties_it_without_the_webhook_and_not_once_that_is_on(
    namespace: Namespace, webhooks: Webhooks
) -> None:
    flux, role = Flux(namespace), aggregate(namespace)
    flux.deploy(role)
    add_part(namespace, "pods")
    wait_for_rules(namespace, "pods")
    # The answer to the apply is the only sure sight of it: the aggregator refills the role at once.
    assert not flux.api.apply(role, flux.manager, force=True).object["rules"]
    wait_for_rules(namespace, "pods")
    assert flux.deploy(role).wrote
    wait_for_rules(namespace, "pods")

    namespace.use(webhooks.serving(POLICY))
    applied = flux.api.apply(namespace.place(role), flux.manager, force=True).object
    assert applied["rules"] == reading("pods")


def test_flux_never_empties_it(namespace: Namespace, webhooks: Webhooks) -> None:
    namespace.use(webhooks.serving(POLICY))
    flux, role = Flux(namespace), aggregate(namespace)
    flux.deploy(role)
    pods = add_part(namespace, "pods")
    wait_for_rules(namespace, "pods")
    assert_left_alone(flux, role)

    add_part(namespace, "services")
    wait_for_rules(namespace, "pods", "services")
    assert_left_alone(flux, role)
    namespace.api.delete(pods)
    wait_for_rules(namespace, "services")
    assert_left_alone(flux, role)

    role = merged(role, {"metadata": {"labels": {"team": "search"}}})
    applied = flux.api.apply(namespace.place(role), flux.manager, force=True).object
    assert (applied["metadata"]["labels"]["team"], applied["rules"]) == ("search", reading("services"))

    plain = flux.deploy(merged(role, {"aggregationRule": None, "rules": reading("events")})).after
    assert plain["rules"] == reading("events") and "aggregationRule" not in plain
