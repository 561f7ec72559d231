"""The servers that are compared, each a process on loopback with the same certificate."""

import json
import sys
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import httpx

from tests.testbed import REPOSITORY, tools
from tests.testbed.api import reference
from tests.testbed.certificates import Certificate
from tests.testbed.control_plane import ControlPlane, answers
from tests.testbed.documents import Object
from tests.testbed.processes import Process, free_port

PATCH = [
    {"op": "replace", "path": "/spec/selector/app", "value": "wiki-primary"},
    {"op": "add", "path": "/metadata/labels/app", "value": "wiki"},
]

# A fixed answer: OPA looks at nothing but the uid.
_REGO = """package system

main := {"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": {
    "uid": input.request.uid, "allowed": true%s}}
"""


@dataclass(frozen=True)
class Peer:
    process: Process
    port: int
    route: str
    certificate: Certificate

    @property
    def url(self) -> str:
        return f"https://127.0.0.1:{self.port}{self.route}"

    def get(self) -> bytes:
        return httpx.get(self.url, verify=self.certificate.trust(), trust_env=False).content

    def patch_for(self, review: bytes) -> str:
        options = {"headers": {"content-type": "application/json"}, "trust_env": False}
        reply = httpx.post(self.url, content=review, verify=self.certificate.trust(), **options)
        return reply.json()["response"]["patch"]

    def register(self, plane: ControlPlane, name: str, namespace: str, condition: str = "") -> None:
        entry = {
            "name": f"{name}.example.com",
            "clientConfig": {"url": self.url, "caBundle": self.certificate.bundle},
            "rules": [
                {
                    "apiGroups": ["*"],
                    "apiVersions": ["*"],
                    "operations": ["UPDATE"],
                    "resources": ["services"],
                }
            ],
            "namespaceSelector": in_namespace(namespace),
            "matchConditions": [{"name": "own", "expression": condition}] if condition else [],
            "sideEffects": "NoneOnDryRun",
            "admissionReviewVersions": ["v1"],
        }
        kind = ("admissionregistration.k8s.io/v1", "MutatingWebhookConfiguration")
        plane.api.apply(reference(*kind, name) | {"webhooks": [entry]}, "benchmark")


def in_namespace(name: str) -> Object:
    return {"matchLabels": {"kubernetes.io/metadata.name": name}}


class Peers(ExitStack):
    def __init__(self, directory: Path) -> None:
        super().__init__()
        directory.mkdir()
        self._directory, self._certificate = directory, Certificate(directory)
        self._pair = [self._certificate.cert, self._certificate.key]

    def fieldkeeper(self, kubeconfig: Path, *flags: str) -> Peer:
        """With the default presets, and with logs, metrics, watches and Events on."""
        port = free_port()
        command = [sys.executable, "-m", "webhook", "serve", "--port", port, "--metrics-port", free_port()]
        command += ["--tls-cert", self._pair[0], "--tls-key", self._pair[1], "--kubeconfig", kubeconfig]
        return self._start([*command, *flags], port, "/mutate", "/readyz")

    def empty(self, patch: str = "") -> Peer:
        """`patch` is in base64."""
        port = free_port()
        command = [sys.executable, "-m", "benchmarks.empty", port, *self._pair, patch]
        return self._start(command, port, "/", "/")

    def opa(self, patch: list[Object] | str | None) -> Peer:
        """With its log of each request off, which is in its favour."""
        port = free_port()
        rule = self._directory / f"{port}.rego"
        text = json.dumps(patch)
        encoded = text if isinstance(patch, str) else f"base64.encode(json.marshal({text}))"
        patching = f', "patchType": "JSONPatch", "patch": {encoded}'
        rule.write_text(_REGO % (patching if patch else ""))
        command = [tools.find("opa"), "run", "--server", "--skip-version-check", "--log-level=error"]
        command += [f"--addr=127.0.0.1:{port}", "--tls-cert-file", self._pair[0], "--tls-private-key-file"]
        return self._start([*command, self._pair[1], rule], port, "/", "/health")

    def _start(self, command: list[object], port: int, route: str, probe: str) -> Peer:
        process = Process(command, self._directory / f"{port}.log", cwd=REPOSITORY)
        self.callback(process.kill)
        trust = self._certificate.trust()
        with httpx.Client(base_url=f"https://127.0.0.1:{port}", verify=trust, trust_env=False) as http:
            process.wait_until(lambda: answers(http, probe))
        return Peer(process, port, route, self._certificate)
