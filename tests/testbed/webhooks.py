"""Runs the webhook, and registers it with an API server."""

import copy
import hashlib
import json
import os
import sys
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from typing import Self

import httpx
import yaml

from tests.testbed import REPOSITORY
from tests.testbed.api import Api, ApiError, reference
from tests.testbed.certificates import Certificate
from tests.testbed.control_plane import answers
from tests.testbed.documents import Object, canonical, merged
from tests.testbed.processes import Process, free_port, wait_for
from webhook.cluster import traffic
from webhook.cluster.registration import OF_INTEREST
from webhook.policy import load_policy

DEFAULT_POLICY = {"presets": ["ack", "flagger", "kapp"]}

# Each holds the name of the webhook to call: one on namespaces, the other on cluster-scoped objects.
NAMESPACE_LABEL = "testbed.example.com/namespace-webhook"
OBJECT_LABEL = "testbed.example.com/object-webhook"
_PROBE_LABEL = "testbed.example.com/probe"


class Webhook:
    """One `fieldkeeper serve` process."""

    def __init__(
        self, directory: Path, policy: Object, arguments: Sequence[str] = (), source: Path = REPOSITORY
    ) -> None:
        directory.mkdir(parents=True)
        self.name = directory.name
        self.certificate = Certificate(directory)
        self.conditions: list[Object] = []
        self.fail_closed: Object | None = None
        self._registrations: list[tuple[Api, Object]] = []
        self.policy_file = policy_file = directory / "policy.yaml"
        document = {"apiVersion": "fieldkeeper.io/v1", "kind": "Policy", **policy}
        policy_file.write_text(yaml.safe_dump(document, sort_keys=False))
        port = free_port()
        self.url = f"https://127.0.0.1:{port}"
        command = [sys.executable, "-m", "webhook", "serve", "--policy", policy_file]
        command += ["--host", "127.0.0.1", "--port", port]
        command += ["--tls-cert", self.certificate.cert, "--tls-key", self.certificate.key, *arguments]
        # Where the tests themselves run in a pod, the webhook must not take that cluster for its own.
        env = {key: value for key, value in os.environ.items() if not key.startswith("KUBERNETES_")}
        self.process = Process(command, directory / "webhook.log", cwd=source, env=env)
        with self.client() as http:
            self.process.wait_until(lambda: answers(http, "/readyz"))

    def behind_match_condition(self) -> "Webhook":
        """The same process, sent only the writes that its own registration would ask for."""
        twin = copy.copy(self)
        twin.name += "-matched"
        named, _ = traffic.plan(load_policy(self.policy_file), [])
        twin.conditions = [{"name": "fieldkeeper", "expression": named.condition}]
        return twin

    def with_fail_closed(self, up: bool, answers: bool) -> "Webhook":
        """The same process, followed by the entry that fails closed. Either can be out of reach."""
        twin = copy.copy(self)
        twin.name += f"-fail-closed-{up}-{answers}".lower()
        condition = _fail_closed(self.policy_file)
        entry = self._entry("outage", "/backstop" if answers else "/no-such-route", "Namespaced")
        entry["rules"][0] |= {"operations": ["UPDATE"], "resources": ["*"]}
        twin.fail_closed = entry | {"matchConditions": [{"name": "fieldkeeper", "expression": condition}]}
        twin.conditions = [] if up else [{"name": "down", "expression": "false"}]
        return twin

    def client(self) -> httpx.Client:
        return httpx.Client(base_url=self.url, verify=self.certificate.trust(), trust_env=False)

    def logs(self) -> list[Object]:
        """The structured log lines so far. `process.output()` has the raw text."""
        complete_lines = self.process.output().split("\n")[:-1]
        return [json.loads(line) for line in complete_lines if line.startswith("{")]

    def logged(self, wanted: Callable[[Object], object]) -> Object:
        """Waits for such a line, since a review is logged after its answer."""
        return wait_for(lambda: next(filter(wanted, self.logs()), None), "a log line")

    def register(self, api: Api) -> None:
        """Has the API server call this webhook for whatever carries its name in one of the two labels."""
        in_namespace = {"namespaceSelector": {"matchLabels": {NAMESPACE_LABEL: self.name}}}
        on_object = {"objectSelector": {"matchLabels": {OBJECT_LABEL: self.name}}}
        on_probe = {"objectSelector": {"matchLabels": {_PROBE_LABEL: "true"}}}
        configuration = reference(
            "admissionregistration.k8s.io/v1", "MutatingWebhookConfiguration", self.name
        )
        configuration["webhooks"] = [
            self._entry("probe", "/no-such-route", "Namespaced") | in_namespace | on_probe,
            self._entry("namespaced", "/mutate", "Namespaced") | in_namespace,
            self._entry("cluster", "/mutate", "Cluster") | on_object,
            *([self.fail_closed | in_namespace] if self.fail_closed else []),
        ]
        if not api.find(configuration):
            api.create(configuration)
            self._registrations.append((api, configuration))

    def register_outage(self, api: Api) -> None:
        """Leaves of the registration what an outage leaves: the entry that fails closed, with no answer."""
        in_namespace = {"namespaceSelector": {"matchLabels": {NAMESPACE_LABEL: self.name}}}
        on_object = {"objectSelector": {"matchLabels": {OBJECT_LABEL: self.name}}}
        entry = self.with_fail_closed(up=False, answers=False).fail_closed
        wide = merged(entry, {"name": "outage.cluster.testbed.example.com"}) | on_object
        wide["rules"][0]["scope"] = "Cluster"
        configuration = reference(
            "admissionregistration.k8s.io/v1", "MutatingWebhookConfiguration", self.name
        )
        api.patch(configuration, {"webhooks": [entry | in_namespace, wide]})

    def retire(self) -> None:
        for api, configuration in self._registrations:
            if not api.http.is_closed:
                api.delete(configuration)
        self.process.kill()

    def _entry(self, name: str, route: str, scope: str) -> Object:
        everything = {"apiGroups": ["*"], "apiVersions": ["*"], "resources": ["*", "*/scale"]}
        return {
            "name": f"{name}.testbed.example.com",
            "clientConfig": {"url": self.url + route, "caBundle": self.certificate.bundle},
            "rules": [{**everything, "operations": ["CREATE", "UPDATE"], "scope": scope}],
            "matchConditions": [] if name == "probe" else self.conditions,
            "failurePolicy": "Fail",
            "sideEffects": "NoneOnDryRun",
            "admissionReviewVersions": ["v1"],
        }


@cache
def _fail_closed(policy_file: Path) -> str:
    return f"{OF_INTEREST} && {traffic.fail_closed_plan(load_policy(policy_file), []).condition}"


def wait_until_called(api: Api, namespace: str, called: bool = True) -> None:
    """Waits until the API server has taken in a registration and the namespace's label.

    The probe entry of the registration always fails, so this relies on nothing that the webhook does.
    """
    probe = reference("v1", "ConfigMap", "probe", namespace)
    probe["metadata"]["labels"] = {_PROBE_LABEL: "true"}

    def is_called() -> bool:
        try:
            api.create(probe, dry_run=True)
        except ApiError as error:
            if "probe.testbed.example.com" in str(error):
                return True
            raise
        return False

    wait_for(lambda: is_called() == called, f"the webhook to be switched in {namespace}")


class Webhooks:
    """A context manager that keeps one process for each distinct policy and list of arguments.

    Idle processes and their registrations slow a long run down, so past `most` the longest unused one goes.
    """

    def __init__(self, directory: Path, most: int | None = None) -> None:
        self._directory, self._most = directory, most
        self._running: dict[str, Webhook] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for webhook in self._running.values():
            webhook.process.kill()

    def serving(
        self, policy: Object = DEFAULT_POLICY, kubeconfig: Path | None = None, arguments: Sequence[str] = ()
    ) -> Webhook:
        """`policy` is a policy document, which may leave out apiVersion and kind."""
        if kubeconfig:
            arguments = [*arguments, "--kubeconfig", str(kubeconfig)]
        key = hashlib.sha256(canonical([policy, arguments]).encode()).hexdigest()[:10]
        if key not in self._running:
            directory = self._directory / f"webhook-{key}-{len(list(self._directory.glob('webhook-*')))}"
            self._running[key] = Webhook(directory, policy, arguments)
        self._running[key] = self._running.pop(key)
        if self._most and len(self._running) > self._most:
            self._running.pop(next(iter(self._running))).retire()
        return self._running[key]
