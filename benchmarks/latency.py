"""The time of one forced apply through the API server, behind each way of undoing it."""

import json
import random
import statistics
import time

from benchmarks import samples
from benchmarks.peers import PATCH, Peer, in_namespace
from tests.testbed.api import reference
from tests.testbed.control_plane import ControlPlane
from tests.testbed.namespace import Namespace
from tests.testbed.processes import wait_for
from webhook.cluster import traffic
from webhook.policy import default_policy

APPLIES = 1500
API_SERVER_FLAGS = (
    "--feature-gates=MutatingAdmissionPolicy=true",
    "--runtime-config=admissionregistration.k8s.io/v1beta1=true",
)
NONE, EMPTY, POLICY = "no webhook", "an empty webhook", "a MutatingAdmissionPolicy"
OPA, OURS, INSTALLED = "OPA", "fieldkeeper", "fieldkeeper, with its match condition"


def _admission_policy(plane: ControlPlane, namespace: str) -> None:
    version = "admissionregistration.k8s.io/v1beta1"
    operations = (", ".join(f"{key}: {json.dumps(value)}" for key, value in each.items()) for each in PATCH)
    expression = "[" + ", ".join(f"JSONPatch{{{each}}}" for each in operations) + "]"
    rule = {"apiGroups": [""], "apiVersions": ["v1"], "operations": ["UPDATE"], "resources": ["services"]}
    spec = {
        "matchConstraints": {"resourceRules": [rule], "namespaceSelector": in_namespace(namespace)},
        "mutations": [{"patchType": "JSONPatch", "jsonPatch": {"expression": expression}}],
        "reinvocationPolicy": "Never",
    }
    plane.api.create(reference(version, "MutatingAdmissionPolicy", "fixed") | {"spec": spec})
    binding = reference(version, "MutatingAdmissionPolicyBinding", "fixed")
    plane.api.create(binding | {"spec": {"policyName": "fixed"}})


def milliseconds(plane: ControlPlane, empty: Peer, opa: Peer, ours: Peer) -> dict[str, float]:
    """One client takes the set-ups in a random order, so that each meets the same noise."""
    names = (NONE, POLICY, OPA, OURS, INSTALLED, EMPTY)
    places = {name: Namespace(plane, f"latency-{number}") for number, name in enumerate(names)}
    _admission_policy(plane, places[POLICY].name)
    condition = traffic.plan(default_policy(), [])[0].condition
    for name, peer in {OPA: opa, OURS: ours, INSTALLED: ours, EMPTY: empty}.items():
        peer.register(plane, places[name].name, places[name].name, condition if name == INSTALLED else "")
    probe = samples.service(places[EMPTY], "probe")
    wait_for(lambda: samples.apply(places[EMPTY], probe) and b'"probe"' in empty.get(), "the registrations")

    manifests = {name: samples.start_canary(place) for name, place in places.items()}
    for name, place in places.items():
        wanted = "wiki" if name in (NONE, EMPTY) else "wiki-primary"
        wait_for(
            lambda p=place, n=name, w=wanted: samples.apply(p, manifests[n])["spec"]["selector"]["app"] == w,
            name,
        )
    times: dict[str, list[float]] = {name: [] for name in names}
    versions = {name: set[str]() for name in names}
    order = random.Random(1)
    for _ in range(APPLIES):
        for name in order.sample(names, len(names)):
            started = time.perf_counter()
            stored = samples.apply(places[name], manifests[name])
            times[name].append(time.perf_counter() - started)
            versions[name].add(stored["metadata"]["resourceVersion"])
    assert all(len(seen) <= 2 for seen in versions.values()), versions
    return {name: statistics.median(each) * 1000 for name, each in times.items()}
