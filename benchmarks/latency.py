"""The time of one forced apply through the API server, behind each way of undoing it."""

import json
import random
import statistics
import time
from pathlib import Path
from typing import Any
from unittest.mock import patch

from benchmarks import samples
from benchmarks.peers import PATCH, Peer, Peers, in_namespace
from tests.testbed import crds, kubelet
from tests.testbed.api import reference
from tests.testbed.control_plane import ControlPlane
from tests.testbed.deployers.flux import Flux
from tests.testbed.documents import Object
from tests.testbed.installation import Installation
from tests.testbed.namespace import Namespace
from tests.testbed.processes import wait_for
from webhook.cluster import traffic
from webhook.cluster.registration import OF_INTEREST
from webhook.policy import default_policy

Write = tuple[Namespace, Object]

APPLIES = 1500
API_SERVER_FLAGS = (
    "--feature-gates=MutatingAdmissionPolicy=true",
    "--runtime-config=admissionregistration.k8s.io/v1beta1=true",
)
NONE, POLICY = "no webhook", "a MutatingAdmissionPolicy, with a patch of two operations"
EMPTY, OPA = "an empty webhook, returning the very same patch", "OPA, returning the very same patch"
OURS = "fieldkeeper, with no trial"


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


def beside_rivals(plane: ControlPlane, peers: Peers, ours: Peer) -> dict[str, float]:
    """Return each set-up's milliseconds. Each webhook is behind fieldkeeper's match condition."""
    names = (NONE, POLICY, EMPTY, OPA, OURS)
    places = {name: Namespace(plane, f"latency-{number}") for number, name in enumerate(names)}
    _admission_policy(plane, places[POLICY].name)
    condition = f"{OF_INTEREST} && {traffic.plan(default_policy(), [])[0].condition}"
    recorder = peers.empty()
    for name in names[2:]:
        ours.register(plane, places[name].name, places[name].name, condition)
    for name in (EMPTY, OPA):
        recorder.register(plane, f"a-{places[name].name}", places[name].name)
    probe = samples.service(places[OPA], "probe")
    wait_for(lambda: samples.apply(places[OPA], probe) and b'"probe"' in recorder.get(), "the registrations")

    writes = {name: (place, samples.start_canary(place)) for name, place in places.items()}
    # fieldkeeper has made the holds. Its rivals take its place, with the patch that it gives for each.
    for name, start in ((EMPTY, peers.empty), (OPA, peers.opa)):
        samples.apply(*writes[name]), samples.apply(*writes[name])
        place = places[name].name
        start(ours.patch_for(recorder.get())).register(plane, place, place, condition)
        plane.api.delete(
            reference("admissionregistration.k8s.io/v1", "MutatingWebhookConfiguration", f"a-{place}")
        )
    for name in (EMPTY, OPA):
        wait_for(
            lambda n=name: not places[n].api.apply(writes[n][1], Flux.manager, force=True).warnings, name
        )
    for name in names:
        wanted = "wiki" if name == NONE else "wiki-primary"
        wait_for(lambda n=name, w=wanted: samples.apply(*writes[n])["spec"]["selector"]["app"] == w, name)
    return _milliseconds(writes)


def with_the_chart(directory: Path) -> dict[str, tuple[float, float]]:
    """Return each write's milliseconds in a cluster with no webhook, and in one with the chart's defaults."""
    with (
        patch.object(kubelet, "SYNC_PERIOD", samples.PROBE_SECONDS),
        ControlPlane(directory / "bare") as bare,
        ControlPlane(directory / "chart") as plane,
        Installation(plane, show_logs=False) as release,
    ):
        for each in (bare, plane):
            crds.install(each.api, crds.stand_ins())
        release.install()
        release.wait_until_called()
        without, installed = _writes(Namespace(bare)), _writes(Namespace(plane))
        took = _milliseconds(
            {(name, False): write for name, write in without.items()}
            | {(name, True): write for name, write in installed.items()}
        )
        assert release.metric("fieldkeeper_merges_verified_total", result="valid") == APPLIES
    return {name: (took[name, False], took[name, True]) for name in without}


def _writes(place: Namespace) -> dict[str, Write]:
    settings = reference("v1", "ConfigMap", "settings", place.name) | {"data": {"size": "small"}}
    return {
        "a Service whose selector it would revert": (place, samples.start_canary(place)),
        "a Service that no rule affects": (place, samples.service(place, "plain")),
        "a ConfigMap, which no rule names": (place, settings),
    }


def _milliseconds(writes: dict[Any, Write]) -> dict[Any, float]:
    """One client takes the writes in a random order, so that each meets the same noise."""
    times: dict[Any, list[float]] = {name: [] for name in writes}
    versions = {name: set[str]() for name in writes}
    order = random.Random(1)
    for _ in range(APPLIES):
        for name in order.sample(list(writes), len(writes)):
            started = time.perf_counter()
            stored = samples.apply(*writes[name])
            times[name].append(time.perf_counter() - started)
            versions[name].add(stored["metadata"]["resourceVersion"])
    assert all(len(seen) <= 2 for seen in versions.values()), versions
    return {name: statistics.median(each) * 1000 for name, each in times.items()}
