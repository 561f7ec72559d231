"""The real kapp, Helm and kustomize-controller. One `deploy` is one run or one pass over all manifests."""

import hashlib
import io
import json
import os
import secrets
import subprocess
import tarfile
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import ExitStack, closing
from functools import partial

from tests.peers.cluster import KUSTOMIZATIONS, SOURCES, Cluster
from tests.peers.supplies import FLUX, KAPP
from tests.peers.waiting import PATIENCE, until
from tests.testbed import tools
from tests.testbed.api import reference
from tests.testbed.deployers.base import DeployError, checked
from tests.testbed.documents import Object
from tests.testbed.serving import Server

# All stories run at once, and their commands would starve the API server.
_commands = threading.Semaphore(2 * (os.cpu_count() or 1))


class Deployer(ABC):
    """`deploy` raises DeployError if the tool reports a failure."""

    def __init__(self, cluster: Cluster, namespace: str, cleanup: ExitStack) -> None:
        self._cluster, self._namespace, self._cleanup = cluster, namespace, cleanup
        self._directory = cluster.directory / "stories" / namespace
        self._directory.mkdir(parents=True)

    def deploy(self, manifests: list[Object]) -> None:
        self.send("".join(f"---\n{json.dumps(manifest)}\n" for manifest in manifests))

    @abstractmethod
    def send(self, text: str) -> None: ...

    def _run(self, command: list[object], environment: dict[str, str]) -> None:
        with _commands:
            done = subprocess.run(
                list(map(str, command)), env=environment, capture_output=True, text=True, timeout=PATIENCE
            )
        with (self._directory / "log").open("a") as log:
            log.write(done.stdout + done.stderr)
        checked(done)


class Kapp(Deployer):
    def send(self, text: str) -> None:
        file = self._directory / "manifests.yaml"
        file.write_text(text)
        command = [self._cluster.supplies.program(KAPP), "deploy", "--app=app", f"--file={file}"]
        command += [f"--namespace={self._namespace}", "--yes", "--wait=false", "--diff-changes", "--tty"]
        for attempts_left in (2, 1, 0):
            try:
                return self._run(command, self._cluster.environment(KAPP))
            except DeployError as error:
                # kapp gives up when a controller writes between its diff and its update.
                if not attempts_left or "approved diff no longer matches" not in str(error):
                    raise


class Helm(Deployer):
    def __init__(self, tool: str, flags: list[str], *where: object) -> None:
        super().__init__(*where)
        self._tool, self.flags = tool, flags
        self._chart = self._directory / "chart"
        (self._chart / "templates").mkdir(parents=True)
        (self._chart / "Chart.yaml").write_text("apiVersion: v2\nname: app\nversion: 1.0.0\n")

    def send(self, text: str) -> None:
        (self._chart / "templates" / "manifests.yaml").write_text(text)
        command = [tools.find(self._tool), "upgrade", "--install", "app", self._chart, *self.flags]
        command += [f"--namespace={self._namespace}", "--take-ownership", "--disable-openapi-validation"]
        self._run(command, self._cluster.plane.environment())


class Flux(Deployer):
    """Plays source-controller. The interval is an hour, so each pass is one that a story asked for."""

    force = False
    """Whether it deletes and recreates an object whose update is refused. Set it before the first pass."""

    def __init__(self, *where: object) -> None:
        super().__init__(*where)
        self._api = self._cluster.api
        self._text, self._archive, self._revision = "", b"", ""
        server = Server(lambda *_: (200, self._archive), "application/gzip")
        self._url = self._cleanup.enter_context(closing(server)).url
        self._source = reference(SOURCES, "GitRepository", "app", self._namespace)
        self._api.create(self._source | {"spec": {"url": self._url, "interval": "1h"}})
        self._kustomization = reference(KUSTOMIZATIONS, "Kustomization", "app", self._namespace)

    def send(self, text: str) -> None:
        is_first, request = not self._text, None
        if text != self._text:
            self._publish(text)
        else:
            request = secrets.token_hex(4)
            annotations = {"reconcile.fluxcd.io/requestedAt": request}
            self._api.patch(self._kustomization, {"metadata": {"annotations": annotations}})
        if is_first:
            source = {"kind": "GitRepository", "name": "app"}
            spec = {"interval": "1h", "prune": True, "force": self.force, "sourceRef": source}
            self._api.create(self._kustomization | {"spec": spec})
        ready = until(lambda: self._verdict(request), "Flux's pass")
        if ready["status"] != "True":
            raise DeployError(ready["message"])

    def _publish(self, text: str) -> None:
        buffer, member = io.BytesIO(), tarfile.TarInfo("manifests.yaml")
        member.size = len(text.encode())
        with tarfile.open(fileobj=buffer, mode="w:gz") as archive:
            archive.addfile(member, io.BytesIO(text.encode()))
        self._text, self._archive = text, buffer.getvalue()
        self._revision = f"main@sha1:{secrets.token_hex(20)}"
        artifact = {
            "url": f"{self._url}/app.tar.gz",
            "path": "app.tar.gz",
            "digest": f"sha256:{hashlib.sha256(self._archive).hexdigest()}",
            "revision": self._revision,
            "lastUpdateTime": "2000-01-01T00:00:00Z",
        }
        self._api.patch(self._source, {"status": {"artifact": artifact}}, subresource="status")

    def _verdict(self, request: str | None) -> Object | None:
        """The Ready condition, once the pass for the current revision and this request has ended."""
        stored = self._cluster.journal.latest(self._namespace, "Kustomization").get("app", {})
        status = stored.get("status", {})
        ready = next((each for each in status.get("conditions", []) if each["type"] == "Ready"), None)
        if not ready or ready["status"] == "Unknown":
            return None
        revision = status.get("lastAppliedRevision" if ready["status"] == "True" else "lastAttemptedRevision")
        is_handled = request in (None, status.get("lastHandledReconcileAt"))
        return ready if revision == self._revision and is_handled else None


DEPLOYERS: dict[str, Callable[[Cluster, str, ExitStack], Deployer]] = {
    "kapp": Kapp,
    "flux": Flux,
    "helm3": partial(Helm, "helm3", []),
    "helm4": partial(Helm, "helm4", []),
    "helm4-forced": partial(Helm, "helm4", ["--force-conflicts"]),
}
EVERY_KIND = ("kapp", "flux", "helm3", "helm4")
# The deployers that come from the user's directory.
DEPLOYER_PROGRAMS = {"kapp": KAPP, "flux": FLUX}
