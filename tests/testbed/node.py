"""Plays the scheduler and the kubelet of a cluster's only node, for whoever uses that cluster."""

import itertools
import shutil
import threading
import time
from contextlib import suppress
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from typing import Self
from urllib.parse import parse_qs, urlsplit

import httpx

from tests.testbed import REPOSITORY
from tests.testbed.api import ApiError, reference
from tests.testbed.control_plane import ControlPlane
from tests.testbed.documents import Object
from tests.testbed.kubelet import SYNC_PERIOD, Pod
from tests.testbed.service_proxy import Address
from webhook import __version__

NAME = "demo"
KUBELET = ("127.0.0.1", 10250)
"""What the node announces. Nothing listens there: the tunnel takes the API server's calls."""

_IMAGES = {__version__: REPOSITORY}
_RESTART_SECONDS = 2


class Node:
    """A context manager. A pod with fieldkeeper's image runs as a process. Others are only called ready."""

    def __init__(self, plane: ControlPlane) -> None:
        self._plane, self._api = plane, plane.api
        self._stopping = threading.Event()
        self._loop = threading.Thread(target=self._keep_in_sync, daemon=True)
        self._starts = itertools.count()
        # All by the pod's UID.
        self._processes: dict[str, Pod] = {}
        self._started: dict[str, float] = {}
        self._reported: dict[str, Object] = {}
        self._leaving: dict[str, threading.Thread] = {}

    def __enter__(self) -> Self:
        node = reference("v1", "Node", NAME)
        node["status"] = {
            "addresses": [{"type": "InternalIP", "address": KUBELET[0]}],
            "daemonEndpoints": {"kubeletEndpoint": {"Port": KUBELET[1]}},
            "conditions": [{"type": "Ready", "status": "True"}],
        }
        self._api.create(node)
        self._loop.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stopping.set()
        self._loop.join()
        for process in self._processes.values():
            process.kill()

    def endpoints(self, address: Address) -> list[Address]:
        """The ready pods behind a Service's ClusterIP and port."""
        return [
            pod.address(port["targetPort"])
            for service in self._api.items("v1", "Service")
            for port in service["spec"].get("ports", ())
            if (service["spec"].get("clusterIP"), port["port"]) == address
            for pod in list(self._processes.values())
            if pod.ready and not pod.terminating and _selects(service, pod)
        ]

    def process(self, namespace: str, name: str) -> Pod | None:
        pods = reversed(list(self._processes.values()))
        return next((pod for pod in pods if (pod.namespace, pod.name) == (namespace, name)), None)

    def _keep_in_sync(self) -> None:
        while not self._stopping.wait(SYNC_PERIOD):
            with suppress(ApiError, httpx.TransportError):
                pods = {pod["metadata"]["uid"]: pod for pod in self._api.items("v1", "Pod")}
                for uid, pod in pods.items():
                    # A pod may have gone meanwhile.
                    with suppress(ApiError):
                        self._sync(uid, pod | {"apiVersion": "v1", "kind": "Pod"})
                for uid in self._processes.keys() - pods.keys():
                    self._processes.pop(uid).kill()

    def _sync(self, uid: str, pod: Object) -> None:
        path = self._api.path(pod)
        if "deletionTimestamp" in pod["metadata"]:
            if self._has_stopped(uid):
                self._api.request("DELETE", path, {"gracePeriodSeconds": 0, "preconditions": {"uid": uid}})
            return
        if "nodeName" not in pod["spec"]:
            binding = reference("v1", "Binding", pod["metadata"]["name"]) | {"target": {"name": NAME}}
            self._api.request("POST", path, binding, subresource="binding")
        status = self._run(uid, pod)
        if status != self._reported.get(uid):
            now = f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}"
            conditions = [each | {"lastTransitionTime": now} for each in status["conditions"]]
            patch = {"metadata": {"uid": uid}, "status": status | {"conditions": conditions}}
            self._api.patch(pod, patch, subresource="status")
            self._reported[uid] = status

    def _has_stopped(self, uid: str) -> bool:
        process = self._processes.get(uid)
        if process and process.running and uid not in self._leaving:
            self._leaving[uid] = threading.Thread(target=process.stop, daemon=True)
            self._leaving[uid].start()
        return not (process and process.running)

    def _run(self, uid: str, pod: Object) -> Object:
        """Starts the container if that is due, and returns the pod's status."""
        image, _, tag = pod["spec"]["containers"][0]["image"].rpartition("/")[2].partition(":")
        if image.partition("@")[0] != "fieldkeeper":
            return _status(pod, "Running", {"running": {}}, ready=True)
        if tag not in _IMAGES:
            return _status(pod, "Pending", {"waiting": {"reason": "ErrImagePull"}})
        restarts = pod["spec"]["restartPolicy"] == "Always"
        process = self._processes.get(uid)
        if not process or (restarts and not process.running and self._may_restart(uid)):
            metadata = pod["metadata"]
            directory = Path(self._plane.directory, "pods", str(next(self._starts)), metadata["name"])
            try:
                process = Pod(self._plane, metadata["namespace"], pod, directory, _IMAGES)
            except (ApiError, KeyError, ValueError) as error:
                # A Secret is missing, or the pod asks for more than is imitated, such as an emptyDir.
                shutil.rmtree(directory.parent)
                waiting = {"reason": "CreateContainerConfigError", "message": repr(error)}
                return _status(pod, "Pending", {"waiting": waiting})
            self._processes[uid], self._started[uid] = process, time.monotonic()
        if process.running:
            return _status(pod, "Running", {"running": {}}, process.ready)
        if restarts:
            return _status(pod, "Running", {"waiting": {"reason": "CrashLoopBackOff"}})
        code = process.process.child.returncode
        state = {"terminated": {"exitCode": code, "reason": "Error" if code else "Completed"}}
        return _status(pod, "Failed" if code else "Succeeded", state)

    def _may_restart(self, uid: str) -> bool:
        return time.monotonic() - self._started[uid] > _RESTART_SECONDS


class Logs(BaseHTTPRequestHandler):
    """The kubelet's /containerLogs/NAMESPACE/POD/CONTAINER, for `kubectl logs` and `helm test --logs`."""

    server: Node

    def do_GET(self) -> None:
        url = urlsplit(self.path)
        route, *names = url.path.strip("/").split("/")
        if route != "containerLogs":
            self.send_error(404)
            return
        self.send_response(200)
        self.end_headers()
        if pod := self.server.process(*names[:2]):
            query = parse_qs(url.query)
            with pod.process.log.open("rb") as log:
                lines = log.readlines()
                tail = int(query.get("tailLines", [len(lines)])[0])
                self.wfile.write(b"".join(lines[max(len(lines) - tail, 0) :]))
                while query.get("follow") == ["true"] and pod.running:
                    time.sleep(SYNC_PERIOD)
                    self.wfile.write(log.read())

    def log_message(self, *_: object) -> None:
        pass


def _selects(service: Object, pod: Pod) -> bool:
    selector, labels = service["spec"].get("selector"), pod.template["metadata"].get("labels", {})
    is_near = service["metadata"]["namespace"] == pod.namespace
    return bool(is_near and selector and selector.items() <= labels.items())


def _status(pod: Object, phase: str, state: Object, ready: bool = False) -> Object:
    containers = [
        {"name": each["name"], "image": each["image"], "state": state, "ready": ready, "restartCount": 0}
        for each in pod["spec"]["containers"]
    ]
    conditions = [{"type": "Ready", "status": str(ready)}]
    return {"phase": phase, "conditions": conditions, "containerStatuses": containers}
