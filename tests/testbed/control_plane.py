"""etcd and kube-apiserver on loopback."""

import fcntl
import json
import os
import secrets
import subprocess
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Self

import httpx

from tests.testbed import tools
from tests.testbed.api import WRITERS_GROUP, Api, reference
from tests.testbed.certificates import Certificate
from tests.testbed.processes import Process, free_port, wait_for


class ControlPlane:
    """A context manager. `api` and `kubeconfig` act as the administrator."""

    def __init__(self, directory: Path, *api_server_flags: str) -> None:
        directory.mkdir(parents=True, exist_ok=True)
        self.directory = directory
        self.certificate = Certificate(directory)
        self._flags = api_server_flags
        self._token = secrets.token_hex(16)
        self._cleanup = ExitStack()

    def __enter__(self) -> Self:
        try:
            self._start()
        except BaseException:
            self._cleanup.close()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    def _start(self) -> None:
        self.service_range = self._reserve_service_range()
        self._start_etcd()
        self.port = free_port()
        self.url = f"https://127.0.0.1:{self.port}"
        self.kubeconfig = self._write_kubeconfig("kubeconfig", self._token)
        http = httpx.Client(
            base_url=self.url,
            verify=self.certificate.trust(),
            headers={"Authorization": f"Bearer {self._token}"},
            timeout=60,
            trust_env=False,
        )
        self.api = Api(self._cleanup.enter_context(http))
        self.start_api_server()
        self._cleanup.callback(self.stop_api_server)
        self._authorise_writers()

    def _reserve_service_range(self) -> str:
        """The API server dials a webhook's ClusterIP, so Services must stay on loopback."""
        for octet in range(96, 255):
            lock = (tools.cache_directory() / f"service-range-{octet}.lock").open("w")
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                lock.close()
            else:
                self._cleanup.enter_context(lock)
                return f"127.{octet}.0.0/16"
        raise RuntimeError("every Service range is taken by another control plane")

    def _start_etcd(self) -> None:
        etcd = tools.find("etcd")
        self.etcd_url, peer = (f"http://127.0.0.1:{free_port()}" for _ in range(2))
        usage = subprocess.run([etcd, "--help"], capture_output=True, text=True, check=False)
        command = [
            etcd,
            f"--data-dir={self.directory / 'etcd'}",
            f"--listen-client-urls={self.etcd_url}",
            f"--advertise-client-urls={self.etcd_url}",
            f"--listen-peer-urls={peer}",
            f"--initial-advertise-peer-urls={peer}",
            f"--initial-cluster=default={peer}",
        ]
        if "unsafe-no-fsync" in usage.stdout + usage.stderr:
            command.append("--unsafe-no-fsync")
        self.etcd = process = Process(command, self.directory / "etcd.log")
        self._cleanup.callback(process.kill)
        with httpx.Client(base_url=self.etcd_url, trust_env=False) as http:
            process.wait_until(lambda: answers(http, "/health"))

    def start_api_server(self) -> None:
        tokens = self.directory / "tokens.csv"
        tokens.touch(0o600)
        tokens.write_text(f"{self._token},admin,admin,system:masters\n")
        command = [
            tools.find("kube-apiserver"),
            f"--etcd-servers={self.etcd_url}",
            "--bind-address=127.0.0.1",
            "--advertise-address=127.0.0.1",
            f"--secure-port={self.port}",
            f"--tls-cert-file={self.certificate.cert}",
            f"--tls-private-key-file={self.certificate.key}",
            "--endpoint-reconciler-type=none",
            f"--token-auth-file={tokens}",
            "--authorization-mode=RBAC",
            f"--service-account-key-file={self.certificate.key}",
            f"--service-account-signing-key-file={self.certificate.key}",
            "--service-account-issuer=https://kubernetes.default.svc",
            f"--service-cluster-ip-range={self.service_range}",
            *self._flags,
        ]
        self.api_server = Process(command, self.directory / "kube-apiserver.log", env=self.environment())
        self.api_server.wait_until(lambda: answers(self.api.http, "/readyz"))

    def stop_api_server(self) -> None:
        self.api_server.kill()

    def restart_api_server(self) -> None:
        self.stop_api_server()
        self.start_api_server()

    def start_controller_manager(self, *controllers: str, flags: Sequence[str] = ()) -> Process:
        """Runs the named built-in controllers, each under its own service account as in a real cluster."""
        command = [
            tools.find("kube-controller-manager"),
            f"--kubeconfig={self.kubeconfig}",
            f"--controllers={','.join(controllers)}",
            "--use-service-account-credentials",
            "--leader-elect=false",
            "--secure-port=0",
            *flags,
        ]
        process = Process(command, self.directory / "kube-controller-manager.log", env=self.environment())
        self._cleanup.callback(process.kill)
        return process

    def _authorise_writers(self) -> None:
        rbac = "rbac.authorization.k8s.io"
        binding = reference(f"{rbac}/v1", "ClusterRoleBinding", "testbed-writers")
        binding["roleRef"] = {"apiGroup": rbac, "kind": "ClusterRole", "name": "cluster-admin"}
        binding["subjects"] = [{"apiGroup": rbac, "kind": "Group", "name": WRITERS_GROUP}]
        self.api.create(binding)
        review = reference("authorization.k8s.io/v1", "SubjectAccessReview", "")
        review["spec"] = {"groups": [WRITERS_GROUP], "resourceAttributes": {"verb": "*", "resource": "*"}}
        wait_for(lambda: self.api.create(review).object["status"]["allowed"], "the writers' role binding")

    def token_for(self, namespace: str, service_account: str) -> str:
        """A token of an existing service account. It has only the rights that RBAC gives that account."""
        path = self.api.path(reference("v1", "ServiceAccount", service_account, namespace))
        return self.api.request("POST", path, {"spec": {}}, subresource="token").object["status"]["token"]

    def kubeconfig_for(self, namespace: str, service_account: str) -> Path:
        token = self.token_for(namespace, service_account)
        return self._write_kubeconfig(f"kubeconfig-{namespace}-{service_account}", token)

    def kubeconfig_as(self, user: str, *groups: str) -> Path:
        """The administrator's, impersonating a user."""
        config = json.loads(self.kubeconfig.read_text())
        config["users"][0]["user"] |= {"as": user, "as-groups": groups}
        path = self.directory / f"kubeconfig-{'-'.join([user, *groups])}".replace(":", "-")
        path.touch(0o600)
        path.write_text(json.dumps(config))
        return path

    def _write_kubeconfig(self, filename: str, token: str) -> Path:
        cluster = {"server": self.url, "certificate-authority-data": self.certificate.bundle}
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": "testbed", "cluster": cluster}],
            "users": [{"name": "testbed", "user": {"token": token}}],
            "contexts": [{"name": "testbed", "context": {"cluster": "testbed", "user": "testbed"}}],
            "current-context": "testbed",
        }
        path = self.directory / filename
        path.touch(0o600)
        path.write_text(json.dumps(config))
        return path

    def environment(self) -> dict[str, str]:
        """An environment in which a program sees this cluster, and none of the user's own settings."""
        passed = {name: os.environ[name] for name in ("PATH", "GOGC") if name in os.environ}
        return passed | {"HOME": str(self.directory), "KUBECONFIG": str(self.kubeconfig)}

    def run(
        self, tool: str, *arguments: object, stdin: str = "", **env: str
    ) -> subprocess.CompletedProcess[str]:
        """Runs kubectl or Helm against this cluster. The caller checks the exit status."""
        return subprocess.run(
            [tools.find(tool), *map(str, arguments)],
            input=stdin,
            env=self.environment() | env,
            capture_output=True,
            text=True,
            timeout=120,
            check=False,
        )


def answers(http: httpx.Client, path: str) -> bool:
    try:
        return http.get(path).is_success
    except httpx.TransportError:
        return False
