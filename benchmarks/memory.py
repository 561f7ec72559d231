"""Resident memory of a replica of the installed chart, in a small cluster and as that grows large."""

import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import cycle, islice

from benchmarks import samples
from tests.testbed import crds
from tests.testbed.api import reference
from tests.testbed.control_plane import ControlPlane
from tests.testbed.installation import Installation
from tests.testbed.namespace import Namespace
from tests.testbed.processes import wait_for
from tests.testbed.usage import memory_mib

HOLDS = 10_000
"""Each comes with five watched objects: a Canary and four HPAs."""
_AUTOSCALERS = 4
_HOLDS_PER_DEFINITION = 10
_GROUPS = ["ec2.services.k8s.aws", *(f"group-{number}.example.com" for number in range(9))]
"""One CRD in ten is ACK's, and so gets a watch of its own."""


class Cluster:
    def __init__(self, release: Installation) -> None:
        self._release, self._tenant, self._holds = release, Namespace(release.plane), 0
        self._manifest = samples.start_canary(self._tenant)

    def grow(self, holds: int) -> None:
        numbers, self._holds = range(self._holds, holds), holds
        kinds = numbers[::_HOLDS_PER_DEFINITION]
        groups = islice(cycle(_GROUPS), len(kinds))
        definitions = [
            crds.definition(group, "v1", f"Kind{n}", f"kind{n}s", {"size": "integer"})
            for n, group in zip(kinds, groups, strict=True)
        ]
        self._each(self._add_watched, numbers)
        time.sleep(1)  # For the replica's watch.
        self._each(self._add_hold, numbers)
        crds.install(self._release.api, definitions)
        for each in (each for each in definitions if each["spec"]["group"] == _GROUPS[0]):
            self._wait_for("fieldkeeper_watch_up", 1, resource=each["metadata"]["name"])
        self._wait_for("fieldkeeper_holds", holds)

    def mebibytes(self) -> list[float]:
        """After 500 reverts: all that is resident, the part that is no file's, and the peak so far."""
        for _ in range(500):
            assert samples.apply(self._tenant, self._manifest)["spec"]["selector"] == {"app": "wiki-primary"}
        time.sleep(1)
        assert self._release.metric("fieldkeeper_errors_total", kind="review") == 0
        pid = self._release.pods[0].process.child.pid
        return [memory_mib(pid, field) for field in ("VmRSS", "RssAnon", "VmHWM")]

    def _each(self, work: Callable[[str], None], numbers: range) -> None:
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(work, (f"workload-{number}" for number in numbers)))

    def _add_watched(self, name: str) -> None:
        samples.add_canary(self._tenant, name)
        for each in (f"{name}-{number}" for number in range(_AUTOSCALERS)):
            target = {"apiVersion": "apps/v1", "kind": "Deployment", "name": each}
            autoscaler = reference("autoscaling/v2", "HorizontalPodAutoscaler", each)
            self._tenant.create(autoscaler | {"spec": {"scaleTargetRef": target, "maxReplicas": 5}})

    def _add_hold(self, name: str) -> None:
        manifest = samples.service(self._tenant, name)
        manifest["spec"]["clusterIP"] = "None"  # To find a free address takes ever longer.
        samples.point_at_primary(self._tenant, samples.apply(self._tenant, manifest))

    def _wait_for(self, metric: str, least: int, **labels: str) -> None:
        wait_for(lambda: self._release.metric(metric, **labels) >= least, metric, 900)


def mebibytes(plane: ControlPlane) -> Iterator[tuple[str, list[float]]]:
    with Installation(plane, show_logs=False) as release:
        release.install({"replicaCount": 1})
        release.wait_until_called()
        cluster = Cluster(release)
        yield "the chart's defaults", cluster.mebibytes()
        release.upgrade({"policy": {"presets": ["ack", "autoscaling", "flagger", "kapp"]}})
        for holds in (HOLDS // 10, HOLDS):
            cluster.grow(holds)
            sizes = f"{holds * (1 + _AUTOSCALERS):,} watched objects, {holds:,} holds"
            yield f"{sizes} and {holds // _HOLDS_PER_DEFINITION:,} CRDs", cluster.mebibytes()
