"""Merges that the API server refuses for built-in kinds. None is made, with a trial or without."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import pytest

from tests.testbed import reviews
from tests.testbed.api import ApiError, reference
from tests.testbed.arena import HELD, OPERATOR
from tests.testbed.control_plane import ControlPlane
from tests.testbed.documents import Object, annotations, load_yaml, merged
from tests.testbed.namespace import Namespace
from webhook.admission.review import read_request
from webhook.core.merge import decide
from webhook.policy import load_policy

APP = {"name": "app", "image": "a"}
TEMPLATE = {"metadata": {"labels": {"app": "a"}}, "spec": {"containers": [APP]}}
WORKLOAD = {"spec": {"selector": {"matchLabels": {"app": "a"}}, "template": TEMPLATE}}
JOB = {"spec": {"template": merged(TEMPLATE, {"spec": {"restartPolicy": "Never"}})}}
HPA = {
    "spec": {
        "scaleTargetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": "a"},
        "maxReplicas": 10,
    }
}
KINDS = {
    "Deployment": ("apps/v1", "deployments.apps", WORKLOAD),
    "StatefulSet": ("apps/v1", "statefulsets.apps", WORKLOAD),
    "DaemonSet": ("apps/v1", "daemonsets.apps", WORKLOAD),
    "ReplicaSet": ("apps/v1", "replicasets.apps", WORKLOAD),
    "ReplicationController": ("v1", "replicationcontrollers", {"spec": {"template": TEMPLATE}}),
    "PodTemplate": ("v1", "podtemplates", {"template": TEMPLATE}),
    "Job": ("batch/v1", "jobs.batch", JOB),
    "CronJob": ("batch/v1", "cronjobs.batch", {"spec": {"schedule": "@daily", "jobTemplate": JOB}}),
    "Service": ("v1", "services", {"spec": {"ports": [{"port": 80}]}}),
    "HorizontalPodAutoscaler": ("autoscaling/v2", "horizontalpodautoscalers.autoscaling", HPA),
    "HorizontalPodAutoscalerV1": ("autoscaling/v1", "horizontalpodautoscalers.autoscaling", HPA),
    "PodDisruptionBudget": ("policy/v1", "poddisruptionbudgets.policy", {}),
    "Ingress": ("networking.k8s.io/v1", "ingresses.networking.k8s.io", {}),
}
PODS = {"CronJob": "spec.jobTemplate.spec.template.spec", "PodTemplate": "template.spec"}
WRITERS = {"operator": (OPERATOR, "operator"), "deployer": ("ci", "helm")}


class Merge(NamedTuple):
    name: str
    resource: str
    keep: str
    stored: Object
    sent: Object
    holds_only: bool
    """An absence, or a field under a parent that is gone, is kept only by a hold."""


def merges() -> Iterator[Merge]:
    for number, group in enumerate(load_yaml(Path(__file__).with_name("dependent_sets.yaml"))[0]):
        for kind in group["kinds"]:
            version, resource, base = KINDS[kind]
            pod = PODS.get(kind, "spec.template.spec")
            at = {"container": pod, "pod": pod, "job": "spec.jobTemplate.spec"}.get(group["at"], group["at"])
            for index, (coupling, keep, *states) in enumerate(group["merges"]):
                name, objects = f"{coupling}-{kind.lower()[:11]}{kind[23:].lower()}-{number}-{index}", []
                for state in states[:2]:
                    change = {"containers": [APP | state]} if group["at"] == "container" else state
                    change = change | group.get("with", {})
                    for key in reversed(at.split(".")):
                        change = {key: change}
                    objects.append(merged(reference(version, kind.removesuffix("V1"), name) | base, change))
                path = f"{at}.containers[name].{keep}" if group["at"] == "container" else f"{at}.{keep}"
                yield Merge(name, resource, path, *objects, bool(states[2:]))


MERGES = list(merges())
IGNORED = {"metadata": {"labels": {"fieldkeeper.io/ignore": "true"}}}
ALLOCATED = ("clusterIP", "clusterIPs", "ipFamilies", "ipFamilyPolicy", "healthCheckNodePort")


@pytest.fixture(scope="module")
def privileged_plane(tmp_path_factory) -> Iterator[ControlPlane]:
    with ControlPlane(tmp_path_factory.mktemp("privileged-plane"), "--allow-privileged") as plane:
        yield plane


@pytest.fixture(scope="module", params=["tried", "untried"])
def served(request, privileged_plane, webhooks) -> Namespace:
    """Each merge has a rule in each direction. An object with the ignore label meets no webhook."""
    directions = {"": {"of": "operator"}, "-owned": {"of": "gitops", "against": "operator"}}
    rules = [
        {"name": m.name + end, "resources": m.resource, "match": {"names": m.name + end}, "keep": m.keep}
        | who
        for m in MERGES
        for end, who in directions.items()
    ]
    writers = {"operator": {"users": [OPERATOR], "fieldManagers": ["operator"]}}
    kubeconfig = privileged_plane.kubeconfig if request.param == "tried" else None
    namespace = Namespace(privileged_plane)
    namespace.use(webhooks.serving({"presets": [], "writers": writers, "rules": rules}, kubeconfig))
    return namespace


@pytest.fixture(scope="module")
def policy(served):
    return load_policy(served.webhook.policy_file)


def put(namespace: Namespace, obj: Object, who: str, live: Object | None = None, **options) -> Object:
    user, manager = WRITERS[who]
    api, placed = namespace.api.acting_as(user, manager), namespace.place(obj)
    if live is None:
        return api.create(placed, manager=manager).object
    placed = merged(placed, {"metadata": {"resourceVersion": live["metadata"]["resourceVersion"]}})
    if obj["kind"] == "Job":
        placed = merged(placed, {"spec": {key: live["spec"][key] for key in ("selector", "template")}})
    return api.update(placed, manager=manager, **options).object


def as_admitted(obj: Object, manifest: Object) -> Object:
    """Less the ignore label, and what the API server allocates after admission."""
    obj = merged(obj, {"metadata": {"labels": dict.fromkeys(IGNORED["metadata"]["labels"])}})
    if obj["kind"] != "Service":
        return obj
    spec = manifest["spec"]
    ports = [
        merged(port, {"nodePort": own.get("nodePort")})
        for port, own in zip(obj["spec"].get("ports", ()), spec.get("ports", ()), strict=True)
    ]
    return merged(obj, {"spec": {key: spec.get(key) for key in ALLOCATED} | {"ports": ports or None}})


def assert_lands(served: Namespace, sent: Object, who: str, stored: Object, expected: Object) -> None:
    result = as_admitted(put(served, sent, who, stored), sent)
    assert annotations(result) | {HELD: None} == annotations(expected) | {HELD: None}
    assert result | {"metadata": None} == expected | {"metadata": None}
    if sent["kind"] == "Service":  # For its node ports.
        served.api.delete(result)


@pytest.mark.parametrize("merge", MERGES, ids=lambda merge: merge.name)
def test_the_write_lands_as_with_no_webhook(served, policy, merge):
    def unseen(who: str, stored: Object, sent: Object) -> Object:
        return as_admitted(put(served, merged(sent, IGNORED), who, stored, dry_run=True), sent)

    stored = put(served, merge.stored, "operator", put(served, merge.sent, "deployer"))
    expected = unseen("deployer", stored, merge.sent)
    asked = read_request(
        reviews.request(stored, expected, *WRITERS["deployer"], merge.resource) | {"name": merge.name}
    )
    with pytest.raises(ApiError, match=r"^422|^500: duplicate nodePort"):
        served.api.update(merged(decide(asked, policy).result, IGNORED), dry_run=True)
    assert_lands(served, merge.sent, "deployer", stored, expected)

    if not merge.holds_only:
        renamed = {"metadata": {"name": f"{merge.name}-owned"}}
        stored, sent = put(served, merged(merge.stored, renamed), "deployer"), merged(merge.sent, renamed)
        assert_lands(served, sent, "operator", stored, unseen("operator", stored, sent))
