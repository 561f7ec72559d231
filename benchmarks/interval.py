"""What users pay: the CPU of API server, etcd and webhook for one Flux interval over many fought Services."""

import statistics
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple
from unittest.mock import patch

from benchmarks import samples
from tests.testbed import crds, kubelet
from tests.testbed.control_plane import ControlPlane
from tests.testbed.deployers.flux import Flux
from tests.testbed.documents import Object, content
from tests.testbed.installation import Installation
from tests.testbed.namespace import Namespace
from tests.testbed.usage import cpu_seconds

SERVICES = 1000
ROUNDS = 5
CONCURRENT = 4
"""kustomize-controller's default for --concurrent-ssa."""
NONE, OURS, UNTRIED = "no webhook", "the chart's defaults", "`verifyMerges: false`"
_VALUES = {NONE: None, OURS: {}, UNTRIED: {"webhook": {"verifyMerges": False}}}


class Cost(NamedTuple):
    api_server: float
    etcd: float
    webhook: float
    written: int
    """How many Services were stored anew."""

    @property
    def total(self) -> float:
        return self.api_server + self.etcd + self.webhook


class Cluster:
    """A control plane of its own, on which Flagger has pointed each Service at its primary."""

    def __init__(self, directory: Path, values: Object | None, cleanup: ExitStack) -> None:
        self._plane = plane = cleanup.enter_context(ControlPlane(directory))
        crds.install(plane.api, crds.stand_ins())
        self.release = None
        if values is not None:
            self.release = cleanup.enter_context(Installation(plane, show_logs=False))
            self.release.install(values)
            self.release.wait_until_called()
        self._flux = plane.api.acting_as(Flux.user, Flux.manager)
        self._namespace = Namespace(plane)
        self._manifests = [samples.service(self._namespace, f"app-{n}") for n in range(SERVICES)]
        self._each(lambda git: samples.add_canary(self._namespace, git["metadata"]["name"]))
        time.sleep(1)  # For the webhook's watch.
        self._each(self._apply)

    def _each(self, work) -> list:
        with ThreadPoolExecutor(CONCURRENT) as pool:
            return list(pool.map(work, self._manifests))

    def _apply(self, git: Object) -> None:
        samples.point_at_primary(self._namespace, self._flux.apply(git, Flux.manager, force=True).object)

    def _reconcile(self, git: Object) -> None:
        live = self._flux.get(git)
        if content(self._flux.apply(git, Flux.manager, force=True, dry_run=True).object) != content(live):
            self._apply(git)

    def _used(self) -> list[float]:
        pods = self.release.pods if self.release else []
        parts = ([self._plane.api_server], [self._plane.etcd], [pod.process for pod in pods])
        return [sum(cpu_seconds(process.child.pid) for process in part) for part in parts]

    def _versions(self) -> dict[str, str]:
        stored = self._plane.api.items("v1", "Service", self._namespace.name)
        assert all(each["spec"]["selector"]["app"].endswith("-primary") for each in stored)
        return {each["metadata"]["name"]: each["metadata"]["resourceVersion"] for each in stored}

    def interval(self) -> Cost:
        versions, before = self._versions(), self._used()
        self._each(self._reconcile)
        seconds = [now - then for now, then in zip(self._used(), before, strict=True)]
        return Cost(*seconds, written=len(self._versions().items() - versions.items()))


def costs(directory: Path) -> dict[str, Cost]:
    """The clusters take turns, and the first round only warms up. Each cost is the median round's."""
    with ExitStack() as cleanup:
        cleanup.enter_context(patch.object(kubelet, "SYNC_PERIOD", samples.PROBE_SECONDS))
        clusters = {
            name: Cluster(directory / str(number), values, cleanup)
            for number, (name, values) in enumerate(_VALUES.items())
        }
        rounds = [{name: each.interval() for name, each in clusters.items()} for _ in range(ROUNDS + 1)]
        tried = clusters[OURS].release.metric("fieldkeeper_merges_verified_total", result="valid")
        assert tried == SERVICES * len(rounds), f"{tried} merges were tried"
    assert not any(each[name].written for each in rounds for name in (OURS, UNTRIED))
    by_total = {name: {each[name].total: each[name] for each in rounds[1:]} for name in _VALUES}
    return {name: found[statistics.median_low(found)] for name, found in by_total.items()}
