"""The chart, installed with the real Helm, with the test bed playing kubelet and kube-proxy."""

import base64
import json
import secrets
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Self

import yaml
from cryptography import x509

from tests.testbed import REPOSITORY
from tests.testbed.api import ApiError, reference
from tests.testbed.control_plane import ControlPlane
from tests.testbed.deployers.base import checked
from tests.testbed.documents import Object, merged, objects_in
from tests.testbed.kubelet import Pod
from tests.testbed.processes import wait_for
from tests.testbed.service_proxy import Address, ServiceProxy
from webhook import __version__
from webhook.versions import CHART_VERSION

CHART = REPOSITORY / "charts" / "fieldkeeper"
RELEASE = "fieldkeeper"
# A port that needs no root; Fail, so that a gap shows; and patience with a busy machine.
TEST_VALUES = {
    "service": {"port": 8443},
    "webhook": {"failurePolicy": "Fail", "timeoutSeconds": 10},
    "shutdownDelaySeconds": 2,
}


class Installation:
    """A context manager for one release in a fresh namespace. `helm` is helm3 or helm4.

    The registration is cluster-wide, so a control plane can have only one at a time.
    """

    def __init__(
        self, plane: ControlPlane, helm: str = "helm4", show_logs: bool = True, namespace: str = ""
    ) -> None:
        self._show_logs = show_logs
        self.plane, self.api, self.helm = plane, plane.api, helm
        self.namespace = namespace or f"fieldkeeper-{secrets.token_hex(3)}"
        self.dns_name = f"{RELEASE}.{self.namespace}.svc"
        self.directory = plane.directory / self.namespace
        self.values: Object = TEST_VALUES
        self.chart = CHART
        self.images = {__version__: REPOSITORY}
        """By tag, the directory that has an image's package."""
        self.registration = reference(
            "admissionregistration.k8s.io/v1", "MutatingWebhookConfiguration", RELEASE
        )
        self.policy_map = self.reference("ConfigMap", f"{RELEASE}-policy")
        self.hooks: list[str] = []
        self._pods: list[Pod] = []
        self._proxy: ServiceProxy | None = None

    def __enter__(self) -> Self:
        self.directory.mkdir()
        namespace = reference("v1", "Namespace", self.namespace)
        namespace["metadata"]["labels"] = {"pod-security.kubernetes.io/enforce": "restricted"}
        self.api.create(namespace)
        return self

    def __exit__(self, *_: object) -> None:
        try:
            self._helm("uninstall", RELEASE, "--ignore-not-found", "--no-hooks")
        finally:
            self._tear_down()
            # pytest shows this for a test that has failed.
            for pod in self._pods if self._show_logs else ():
                print(f"The log of {pod.name} ends:\n{pod.process.output()[-3000:]}")

    def install(self, values: Object | None = None) -> None:
        """Installs, starts all replicas together, and returns when they are ready."""
        self.upgrade(values)
        self.start(self.deployment()["spec"]["replicas"])

    def upgrade(self, values: Object | None = None, *flags: str) -> None:
        """`helm upgrade --install`, with these values merged into the earlier ones. It touches no pod."""
        self.values = merged(self.values, values or {})
        file = self.directory / "values.json"
        file.write_text(json.dumps(self.values))
        with self.running_hooks():
            self._helm("upgrade", "--install", RELEASE, self.chart, "--values", file, *flags)
        self.route()

    @contextmanager
    def running_hooks(self) -> Iterator[None]:
        """Runs the pod of each hook that Helm waits for. `hooks` gets their logs."""
        done = threading.Event()
        with ThreadPoolExecutor(1) as pool:
            kubelet = pool.submit(self._run_hooks, done)
            try:
                yield
            finally:
                done.set()
            kubelet.result()

    def route(self) -> None:
        """Starts to play kube-proxy."""
        if not self._proxy:
            spec = self.api.get(self.reference("Service"))["spec"]
            port = next(port for port in spec["ports"] if port["name"] == "https")
            self._proxy = ServiceProxy(
                (spec["clusterIP"], port["port"]),
                lambda: self._endpoints(spec["selector"], port["targetPort"]),
            )

    def roll_back(self, *revision: int) -> None:
        with self.running_hooks():
            self._helm("rollback", RELEASE, *revision)

    def test(self, passes: bool = True) -> str:
        """Runs `helm test`, and returns the log of its pod."""
        address = self.reference("Pod", f"{RELEASE}-test")

        def fresh() -> Object | None:
            pod = self.api.find(address)
            return pod if pod and pod["status"]["phase"] == "Pending" else None

        with ThreadPoolExecutor(1) as pool:
            helm = pool.submit(self.plane.run, self.helm, "test", RELEASE, "--namespace", self.namespace)
            directory = self.directory / f"test-{secrets.token_hex(3)}"
            pod = Pod(self.plane, self.namespace, wait_for(fresh, "the test's pod"), directory, self.images)
            phase = "Failed" if pod.process.child.wait(60) else "Succeeded"
            self.api.patch(address, {"status": {"phase": phase}}, subresource="status")
            assert (helm.result().returncode == 0) == passes, pod.process.output() + helm.result().stderr
        return pod.process.output()

    def uninstall(self) -> None:
        """The replicas outlive their RBAC and shut down gracefully, as they would in a cluster."""
        with self.running_hooks():
            self._helm("uninstall", RELEASE)
        for pod in self.pods:
            pod.stop()
        self._tear_down()

    def manifests(self) -> list[Object]:
        return objects_in(self._helm("get", "manifest", RELEASE))

    @property
    def pods(self) -> list[Pod]:
        """The running replicas, oldest first. Each can `stop` gracefully, or be killed."""
        return [pod for pod in self._pods if pod.running]

    def start(self, count: int = 1, wait: bool = True) -> list[Pod]:
        template = self.deployment()["spec"]["template"]
        for _ in range(count):
            self._pods.append(
                Pod(self.plane, self.namespace, template, self._next_pod_directory(), self.images)
            )
        started = self._pods[len(self._pods) - count :]
        if wait:
            for pod in started:
                pod.wait_until_ready()
        return started

    def roll(self, pause: float = 0) -> None:
        """Plays the Deployment's controller: replaces each replica whose template is not the current one.

        The new one is ready before the old one is told to stop.
        """
        template = self.deployment()["spec"]["template"]
        for pod in self.pods:
            if pod.template != template:
                self.start()
                pod.stop()
                time.sleep(pause)

    def write_policy(self, policy: Object | str) -> list[str]:
        """Edits the ConfigMap behind Helm's back. A mapping may leave out apiVersion and kind."""
        if not isinstance(policy, str):
            policy = yaml.safe_dump({"apiVersion": "fieldkeeper.io/v1", "kind": "Policy", **policy})
        return self.api.patch(
            self.policy_map, {"data": {"policy.yaml": policy}}, manager="kubectl-edit"
        ).warnings

    def write_unreadable_policy(self, policy: Object | str) -> list[str]:
        """As a newer chart would, whose policy no replica refuses."""
        self.api.patch(self.policy_map, {"metadata": {"annotations": {CHART_VERSION: "999.0.0"}}})
        warnings = self.write_policy(policy)
        self.api.patch(self.policy_map, {"metadata": {"annotations": {CHART_VERSION: __version__}}})
        return warnings

    def wait_for_policy_state(self, state: str) -> None:
        wait_for(
            lambda: all(pod.metric("fieldkeeper_policy_state", state=state) for pod in self.pods),
            f"every replica's policy to be {state}",
        )

    def wait_until_called(self, probe: Object | None = None) -> None:
        """Waits until a dry run that creates `probe`, by default a Service, is reviewed and succeeds."""
        if probe is None:
            probe = reference("v1", "Service", "probe", "default") | {"spec": {"ports": [{"port": 80}]}}
        # A write that touches a hold is always sent.
        probe = merged(probe, {"metadata": {"annotations": {"fieldkeeper.io/held": "{}"}}})

        def is_called() -> bool:
            before = self.metric("fieldkeeper_reviews_total")
            with suppress(ApiError):
                self.api.create(probe, dry_run=True)
                return self.metric("fieldkeeper_reviews_total") > before
            return False

        wait_for(is_called, f"the webhook to be called for a {probe['kind']}")

    def metric(self, name: str, **labels: str) -> float:
        """The sum over the running replicas."""
        return sum(pod.metric(name, **labels) for pod in self.pods)

    def logs(self) -> list[Object]:
        """The log lines of every replica that has ever run."""
        return [line for pod in self._pods for line in pod.logs()]

    def trusted(self) -> list[x509.Certificate]:
        """The certificates that are in the caBundle of every entry."""
        bundles = []
        for entry in self.api.get(self.registration)["webhooks"]:
            pem = base64.b64decode(entry["clientConfig"].get("caBundle", ""))
            bundles.append(x509.load_pem_x509_certificates(pem) if pem else [])
        return [each for each in bundles[0] if all(each in bundle for bundle in bundles)]

    def set_ca_bundle(self, pem: bytes, manager: str) -> None:
        config = {"caBundle": base64.b64encode(pem).decode()}
        names = [entry["name"] for entry in self.api.get(self.registration)["webhooks"]]
        patch = {"webhooks": [{"name": name, "clientConfig": config} for name in names]}
        self.api.patch(self.registration, patch, "strategic", manager=manager)

    def cut_off(self) -> None:
        """A firewall comes between the API server and the replicas, until `route`."""
        assert self._proxy
        self._proxy.close()
        self._proxy = None

    def deployment(self) -> Object:
        return self.api.get(reference("apps/v1", "Deployment", RELEASE, self.namespace))

    def reference(self, kind: str, name: str = RELEASE) -> Object:
        """An object of the core group in the release's namespace."""
        return reference("v1", kind, name, self.namespace)

    def _helm(self, *arguments: object) -> str:
        return checked(self.plane.run(self.helm, *arguments, "--namespace", self.namespace)).stdout

    def _run_hooks(self, done: threading.Event) -> None:
        while not done.wait(0.1):
            for address in (self.reference("Pod", f"{RELEASE}-cleanup{end}") for end in ("", "-rules")):
                if (found := self.api.find(address)) and found["status"]["phase"] == "Pending":
                    directory = self.directory / f"hook-{secrets.token_hex(3)}"
                    pod = Pod(self.plane, self.namespace, found, directory, self.images)
                    phase = "Failed" if pod.process.child.wait(120) else "Succeeded"
                    self.hooks.append(pod.process.output())
                    self.api.patch(address, {"status": {"phase": phase}}, subresource="status")

    def _next_pod_directory(self) -> Path:
        return self.directory / f"{RELEASE}-{len(self._pods)}"

    def _endpoints(self, selector: dict[str, str], port: str | int) -> list[Address]:
        selected = (
            pod for pod in self._pods if selector.items() <= pod.template["metadata"]["labels"].items()
        )
        return [pod.address(port) for pod in selected if pod.ready and not pod.terminating]

    def _tear_down(self) -> None:
        for pod in self._pods:
            pod.kill()
        if self._proxy:
            self._proxy.close()
            self._proxy = None
