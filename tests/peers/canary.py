"""An app under Flagger: what Git says of it, and what becomes of it in the cluster."""

import itertools
import json
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from email.message import Message

from tests.peers import pods
from tests.peers.cluster import CANARIES
from tests.peers.gate import Gate
from tests.peers.story import Play
from tests.peers.supplies import FLAGGER
from tests.peers.waiting import until
from tests.testbed.api import ApiError, reference
from tests.testbed.documents import Object
from tests.testbed.serving import Answer, Server

NAME, PRIMARY = "web", "web-primary"
# Flagger's shortest interval, and a time in which it is sure to have had a turn.
INTERVAL, TICK = 10, 13


@dataclass(frozen=True)
class Git:
    image: str = "web:1"
    replicas: int | None = 2
    config: str = "1"
    has_service: bool = True
    has_canary: bool = True
    service_name: str | None = None
    revert_on_deletion: bool = False
    hook_timeout: str = "30s"


@dataclass
class Reverts:
    """How often the Service left the primary, and the target left 0 replicas."""

    selector: int = 0
    replicas: int = 0


class App:
    def __init__(self, play: Play, **git: object) -> None:
        self.git = Git(**git)
        self._play, self._namespace = play, play.namespace
        self._api, self._journal = play.cluster.api, play.cluster.journal
        self._rolls_back = False
        hook = Server(lambda *_: (200 if self._rolls_back else 403, b""), "text/plain")
        self._hook_url = play.cleanup.enter_context(closing(hook)).url
        self.service = reference("v1", "Service", NAME, self._namespace)
        self.target = reference("apps/v1", "Deployment", NAME, self._namespace)
        self.primary = reference("apps/v1", "Deployment", PRIMARY, self._namespace)
        self.canary = reference(CANARIES, "Canary", NAME, self._namespace)

    def deploy(self, **changes: object) -> None:
        """Commits the changes, if there are any, and runs the deployer once."""
        self.git = replace(self.git, **changes)
        self._play.deployer.deploy(self._manifests())

    def start(self, **changes: object) -> None:
        """Deploys, and waits until Flagger has taken over."""
        self.deploy(**changes)
        self.wait_for_phase("Initialized")
        self.wait_for_flagger()

    def roll_out(self, verdict: str, **changes: object) -> None:
        """Deploys a change, which Flagger is to promote (Succeeded) or to roll back (Failed)."""
        self._rolls_back = verdict == "Failed"
        seen = len(self._journal.versions(self.canary))
        self.deploy(**changes)

        def has_ended() -> bool:
            entries = self._journal.entries(self._namespace)
            phases = [_phase(each.object) for each in entries if each.kind == "Canary"][seen:]
            return "Progressing" in phases and phases[-1] == verdict

        until(has_ended, f"a rollout that ends as {verdict}")

    def wait_for_phase(self, phase: str) -> None:
        until(lambda: _phase(self.seen("Canary")) == phase, f"the Canary to be {phase}")

    def wait_for_flagger(self) -> None:
        """Returns once the Service selects the primary, and that has pods."""
        self._journal.versions(self.service)
        until(lambda: _selects_primary(self.seen("Service")) and self.pods(), "Flagger's selector")

    def wait_until_removed(self) -> None:
        """Returns once the Canary has gone, and the primary's pods with it."""

        def is_left() -> bool:
            names = self._journal.latest(self._namespace, "Pod")
            return bool(self.seen("Canary")) or any(name.startswith(PRIMARY) for name in names)

        until(lambda: not is_left(), "the Canary and its primary to go")

    def seen(self, kind: str, name: str = NAME) -> Object | None:
        return self._journal.latest(self._namespace, kind).get(name)

    def pods(self, service: str = NAME) -> int:
        return len(pods.behind(self._journal, self._namespace, service))

    def serving(self) -> str:
        """The pods behind the Service, as in `2 of web:1`."""
        behind = pods.behind(self._journal, self._namespace, NAME)
        images = sorted({pod["spec"]["containers"][0]["image"] for pod in behind})
        return f"{len(behind)} of {' and '.join(images)}" if behind else "none"

    def replicas(self, deployment: Object) -> int:
        return self._api.get(deployment)["spec"]["replicas"]

    def seconds_unserved(self, since: float) -> int:
        return round(pods.seconds_unserved(self._journal, self._namespace, NAME, since))

    @contextmanager
    def counting_reverts(self) -> Iterator[Reverts]:
        """The counts are filled in when the block ends."""
        reverts = Reverts()
        selector = self.departures(self.service, _selects_primary)
        replicas = self.departures(self.target, lambda target: target["spec"]["replicas"] == 0)
        yield reverts
        reverts.selector, reverts.replicas = selector(), replicas()

    def departures(self, obj: Object, holds: Callable[[Object], bool]) -> Callable[[], int]:
        """A function that counts the writes from now on by which `holds` has stopped being true."""
        start = len(self._journal.versions(obj)) - 1

        def count() -> int:
            states = map(holds, self._journal.versions(obj)[start:])
            return sum(before and not after for before, after in itertools.pairwise(states))

        return count

    def takeovers(self) -> Callable[[], int]:
        """A function that counts how often, from now on, the Service is pointed at the primary."""
        return self.departures(self.service, lambda service: not _selects_primary(service))

    def service_updates(self) -> int:
        """By Flagger's own log, which also has those that the webhook undoes."""
        log = (self._play.cluster.directory / f"{FLAGGER}.log").read_text()
        return log.count(f'"msg":"Service {NAME} updated","canary":"{NAME}.{self._namespace}"')

    @contextmanager
    def tick_in_flight(self) -> Iterator[None]:
        """Stops a tick for up to 30 s, after it has read the Canary and before it reads the Service.

        Between the two Flagger makes sure of the `-canary` Service. That is deleted here, and an admission
        webhook keeps its creation waiting.
        """
        gate, certificate = Gate(), self._play.cluster.plane.certificate
        spare = reference("v1", "Service", f"{NAME}-canary", self._namespace)
        probe = reference("v1", "Service", "probe", self._namespace) | {"spec": {"ports": [{"port": 80}]}}

        def review(path: str, headers: Message, body: bytes) -> Answer:
            sent = json.loads(body)
            request = sent.pop("request")
            if request["name"] == spare["metadata"]["name"]:
                gate.go_through()
            response = {"uid": request["uid"], "allowed": request["name"] != "probe"}
            return 200, json.dumps(sent | {"response": response}).encode()

        def is_called() -> bool:
            try:
                self._api.create(probe, dry_run=True)
            except ApiError as error:
                return "denied the request" in str(error)
            return False

        server = self._play.cleanup.enter_context(closing(Server(review, "application/json", certificate)))
        rule = {"apiGroups": [""], "apiVersions": ["v1"], "resources": ["services"], "operations": ["CREATE"]}
        entry = {
            "name": "gate.fieldkeeper.test",
            "clientConfig": {"url": server.url, "caBundle": certificate.bundle},
            "rules": [rule],
            "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": self._namespace}},
            "admissionReviewVersions": ["v1"],
            "sideEffects": "None",
            "failurePolicy": "Ignore",
            "timeoutSeconds": 30,
        }
        version = "admissionregistration.k8s.io/v1"
        registration = reference(version, "ValidatingWebhookConfiguration", self._namespace)
        self._api.create(registration | {"webhooks": [entry]})
        until(is_called, "the gate to be called")
        with gate.shut():
            self._api.delete(spare)
            gate.wait_until_reached("Flagger's tick")
            yield
        self._api.delete(registration)

    def _manifests(self) -> list[Object]:
        git, labels = self.git, {"app": NAME}
        config = reference("v1", "ConfigMap", NAME, self._namespace) | {"data": {"VERSION": git.config}}
        container = {"name": NAME, "image": git.image, "envFrom": [{"configMapRef": {"name": NAME}}]}
        template = {"metadata": {"labels": labels}, "spec": {"containers": [container]}}
        spec = {"selector": {"matchLabels": labels}, "template": template}
        if git.replicas is not None:
            spec["replicas"] = git.replicas
        manifests = [config, self.target | {"spec": spec}]
        if git.has_service:
            port = {"name": "http", "port": 80, "targetPort": 8080}
            manifests.append(self.service | {"spec": {"selector": labels, "ports": [port]}})
        if git.has_canary:
            manifests.append(self.canary | {"spec": self._canary_spec()})
        return manifests

    def _canary_spec(self) -> Object:
        git = self.git
        hook = {"name": "verdict", "type": "rollback", "url": self._hook_url, "timeout": git.hook_timeout}
        spec = {
            "targetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": NAME},
            "service": {"port": 80, "targetPort": 8080},
            "analysis": {"interval": f"{INTERVAL}s", "iterations": 1, "threshold": 1, "webhooks": [hook]},
        }
        if git.service_name:
            spec["service"]["name"] = git.service_name
        if git.revert_on_deletion:
            spec["revertOnDeletion"] = True
        return spec


def let_flagger_tick() -> None:
    """An idle tick leaves no trace to wait for."""
    time.sleep(TICK)


def _phase(canary: Object | None) -> str | None:
    return (canary or {}).get("status", {}).get("phase")


def _selects_primary(service: Object | None) -> bool:
    return service is not None and service["spec"].get("selector", {}).get("app") == PRIMARY
