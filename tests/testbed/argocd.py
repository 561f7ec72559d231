"""The real Argo CD: application controller, repo server and Redis.

Every address that they dial is given here, on loopback. The controller's metrics listener is the one
thing that is not: Argo CD binds it to all interfaces, has no setting for that, and exits without it.
"""

import json
import os
import secrets
import socket
from contextlib import ExitStack
from pathlib import Path
from typing import Self

from tests.testbed import crds, tools
from tests.testbed.api import reference
from tests.testbed.control_plane import ControlPlane
from tests.testbed.documents import Object
from tests.testbed.namespace import Namespace
from tests.testbed.processes import Process, free_port, wait_for

NAMESPACE = "argocd"
CONTROLLER = "argocd-application-controller"
USER = f"system:serviceaccount:{NAMESPACE}:{CONTROLLER}"
_REFRESH = "argocd.argoproj.io/refresh"


class ArgoCd:
    """A context manager. It needs a control plane that has no Argo CD definitions yet."""

    def __init__(self, plane: ControlPlane) -> None:
        self.plane, self.api = plane, plane.api
        self._directory = plane.directory / NAMESPACE
        self._cleanup = ExitStack()

    def __enter__(self) -> Self:
        self._directory.mkdir()
        try:
            self._configure()
            self._start()
        except BaseException:
            self._cleanup.close()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    def application(self, name: str, source: Object, destination: str) -> Object:
        """The manifest of an Application that syncs and heals by itself."""
        return reference("argoproj.io/v1alpha1", "Application", name, NAMESPACE) | {
            "spec": {
                "project": "default",
                "source": {"targetRevision": "main", **source},
                "destination": {"server": self.plane.url, "namespace": destination},
                "syncPolicy": {"automated": {"selfHeal": True}},
            }
        }

    def refresh(self, application: Object) -> Object:
        """Has Git read and the objects compared anew, and returns the status after that."""
        self.api.patch(application, {"metadata": {"annotations": {_REFRESH: "normal"}}})

        def refreshed() -> Object | None:
            live = self.api.get(application)
            return None if _REFRESH in live["metadata"].get("annotations", {}) else live.get("status")

        return wait_for(refreshed, "a refresh", 60)

    def wait_until_synced(self, application: Object, revision: str) -> None:
        """Returns when a sync of this revision has succeeded and the Application is Synced."""

        def is_synced() -> bool:
            live = self.api.get(application)
            status = live.get("status", {})
            operation = status.get("operationState", {})
            synced = operation.get("syncResult", {}).get("revision"), operation.get("phase")
            idle = "operation" not in live
            return idle and synced == (revision, "Succeeded") and status["sync"]["status"] == "Synced"

        self.refresh(application)
        try:
            wait_for(is_synced, "the Application to be Synced", 60)
        except TimeoutError as error:
            error.add_note(json.dumps(self.api.get(application).get("status"), indent=1))
            raise

    def times_out_of_sync(self, application: Object) -> int:
        """By Argo CD's Events, which also show a state that lasted too briefly to be polled."""
        return sum(
            event["involvedObject"]["name"] == application["metadata"]["name"]
            and event["message"].endswith("-> OutOfSync")
            for event in self.api.items("v1", "Event", NAMESPACE)
        )

    def _configure(self) -> None:
        crds.install(self.api, [_definition("Application"), _definition("AppProject")])
        self.namespace = Namespace(self.plane, NAMESPACE)
        create = self.namespace.create
        create(reference("v1", "ServiceAccount", CONTROLLER))
        rbac = "rbac.authorization.k8s.io"
        binding = reference(f"{rbac}/v1", "ClusterRoleBinding", CONTROLLER)
        binding["roleRef"] = {"apiGroup": rbac, "kind": "ClusterRole", "name": "cluster-admin"}
        binding["subjects"] = [{"kind": "ServiceAccount", "name": CONTROLLER, "namespace": NAMESPACE}]
        create(binding)

        part = {"app.kubernetes.io/part-of": "argocd"}
        # The built-in cluster would be dialled as kubernetes.default.svc.
        create(_labelled("ConfigMap", "argocd-cm", part) | {"data": {"cluster.inClusterEnabled": "false"}})
        key = {"server.secretkey": secrets.token_hex(16)}
        create(_labelled("Secret", "argocd-secret", part) | {"stringData": key})
        config = {
            "bearerToken": self.plane.token_for(NAMESPACE, CONTROLLER),
            "tlsClientConfig": {"caData": self.plane.certificate.bundle},
        }
        cluster = _labelled("Secret", "cluster", {"argocd.argoproj.io/secret-type": "cluster"})
        create(
            cluster | {"stringData": {"name": "own", "server": self.plane.url, "config": json.dumps(config)}}
        )
        project = {"sourceRepos": ["*"], "destinations": [{"server": self.plane.url, "namespace": "*"}]}
        create(reference("argoproj.io/v1alpha1", "AppProject", "default") | {"spec": project})

    def _start(self) -> None:
        port = free_port()
        redis = f"--redis=127.0.0.1:{port}"
        process = self._run(
            "redis-server", "redis-server", "--bind", "127.0.0.1", "--port", port, "--save", ""
        )
        process.wait_until(lambda: _listens(port))

        port = free_port()
        addresses = [
            "--address=127.0.0.1",
            f"--port={port}",
            "--metrics-address=127.0.0.1",
            "--metrics-port=0",
        ]
        process = self._run("argocd", "argocd-repo-server", redis, *addresses, "--disable-tls")
        process.wait_until(lambda: _listens(port))

        process = self._run(
            "argocd",
            CONTROLLER,
            redis,
            f"--kubeconfig={self.plane.kubeconfig_for(NAMESPACE, CONTROLLER)}",
            f"--namespace={NAMESPACE}",
            f"--repo-server=127.0.0.1:{port}",
            "--repo-server-plaintext",
            # Only the hydrator, which is off, would call it.
            f"--commit-server=127.0.0.1:{port}",
            "--metrics-port=0",
            "--self-heal-timeout-seconds=1",
        )
        process.wait_until(lambda: "is starting" in process.output())

    def _run(self, tool: str, name: str, *arguments: object) -> Process:
        env = {
            "PATH": os.pathsep.join([str(self._helm_directory()), os.environ["PATH"]]),
            "HOME": str(self._directory),
            "TMPDIR": str(self._directory),
            "ARGOCD_BINARY_NAME": name,
            "ARGOCD_GPG_ENABLED": "false",
            "ARGOCD_PLUGINSOCKFILEPATH": str(self._directory),
        }
        log = self._directory / f"{name}.log"
        process = Process([tools.find(tool), *arguments], log, env=env, cwd=self._directory)
        self._cleanup.callback(process.kill)
        return process

    def _helm_directory(self) -> Path:
        """The repo server runs Helm 3 by the name `helm`."""
        directory = self._directory / "bin"
        if not directory.exists():
            directory.mkdir()
            (directory / "helm").symlink_to(tools.find("helm3"))
        return directory


def _definition(kind: str) -> Object:
    """As upstream, with no status subresource: Argo CD's status writes are writes of the whole object."""
    crd = crds.definition("argoproj.io", "v1alpha1", kind, f"{kind.lower()}s", {})
    (version,) = crd["spec"]["versions"]
    del version["subresources"]
    properties = version["schema"]["openAPIV3Schema"]["properties"]
    properties["operation"] = properties["status"]
    return crd


def _labelled(kind: str, name: str, labels: dict[str, str]) -> Object:
    return {"apiVersion": "v1", "kind": kind, "metadata": {"name": name, "labels": labels}}


def _listens(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
