"""Pods with no node: they are marked ready, and counted behind a Service."""

import time
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, datetime

from tests.peers.journal import Journal
from tests.testbed.api import Api, ApiError
from tests.testbed.documents import Object, labels


def mark_ready(api: Api, pod: Object) -> None:
    now = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
    ready = {"type": "Ready", "status": "True", "lastTransitionTime": now}
    # It may be gone already.
    with suppress(ApiError):
        api.patch(pod, {"status": {"phase": "Running", "conditions": [ready]}}, subresource="status")


def behind(journal: Journal, namespace: str, service: str) -> list[Object]:
    """The ready pods that a Service selects."""
    pods = journal.latest(namespace, "Pod").values()
    return _selected(journal.latest(namespace, "Service").get(service), pods)


def seconds_unserved(journal: Journal, namespace: str, service: str, since: float) -> float:
    """For how long the Service has selected no ready pod, in all, since a `time.monotonic()`."""
    state: dict[str, dict[str, Object | None]] = {"Pod": {}, "Service": {}}
    total, last, served = 0.0, since, False
    for entry in journal.entries(namespace):
        if entry.kind in state:
            if entry.time > last:
                total, last = total + (0 if served else entry.time - last), entry.time
            state[entry.kind][entry.name] = entry.object
            served = bool(_selected(state["Service"].get(service), filter(None, state["Pod"].values())))
    return total + (0 if served else time.monotonic() - last)


def _selected(service: Object | None, pods: Iterable[Object]) -> list[Object]:
    selector = service and service["spec"].get("selector")
    if not selector:
        return []
    return [
        pod
        for pod in pods
        if selector.items() <= labels(pod).items()
        and pod["status"]["phase"] == "Running"
        and "deletionTimestamp" not in pod["metadata"]
    ]
