"""Resident memory of a replica of the installed chart."""

import io
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import redirect_stdout

from benchmarks import samples
from tests.testbed.api import reference
from tests.testbed.control_plane import ControlPlane
from tests.testbed.installation import Installation
from tests.testbed.namespace import Namespace
from tests.testbed.processes import wait_for
from tests.testbed.usage import memory_mib

WATCHED = 10_000


def mebibytes(plane: ControlPlane) -> dict[str, float]:
    tenant = Namespace(plane)

    def create_autoscaler(number: int) -> None:
        target = {"apiVersion": "apps/v1", "kind": "Deployment", "name": f"workload-{number}"}
        autoscaler = reference("autoscaling/v2", "HorizontalPodAutoscaler", f"workload-{number}")
        tenant.create(autoscaler | {"spec": {"scaleTargetRef": target, "maxReplicas": 5}})

    # An installation prints its replicas' logs at its end, which would spoil the tables.
    with redirect_stdout(io.StringIO()), Installation(plane) as release:
        release.install({"replicaCount": 1})
        release.wait_until_called()
        manifest = samples.start_canary(tenant)

        def after_some_work() -> float:
            for _ in range(500):
                assert samples.apply(tenant, manifest)["spec"]["selector"] == {"app": "wiki-primary"}
            time.sleep(1)
            assert release.metric("fieldkeeper_errors_total") == 0
            return memory_mib(release.pods[0].process.child.pid)

        connected = after_some_work()
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(create_autoscaler, range(WATCHED)))
        release.write_policy({"presets": ["ack", "autoscaling", "flagger", "kapp"]})
        autoscalers = "horizontalpodautoscalers.autoscaling"
        wait_for(lambda: release.metric("fieldkeeper_watch_up", resource=autoscalers), "the list", 120)
        return {"connected to a cluster": connected, f"watching {WATCHED:,} HPAs": after_some_work()}
