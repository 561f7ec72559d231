"""A Deployment in an incident, and people at the real kubectl."""

import json

from tests.testbed.api import WRITERS_GROUP, reference
from tests.testbed.arena import Arena
from tests.testbed.command import data, fieldkeeper
from tests.testbed.deployers.base import checked
from tests.testbed.documents import Object
from tests.testbed.namespace import Namespace
from tests.testbed.processes import wait_for

DANA, SAM = "dana@example.com", "sam@example.com"
"""The first is on call."""
MANUAL_HOLDS = {"groups": ["oncall"], "resources": ["deployments.apps", "configmaps"], "longest": "8h"}


def containers(image: str = "api:1", level: str = "info", **more: object) -> Object:
    app = {"name": "app", "image": image, "env": [{"name": "LEVEL", "value": level}], **more}
    return {"spec": {"template": {"spec": {"containers": [app]}}}}


def web(name: str = "web") -> Object:
    pod = containers()["spec"]["template"] | {"metadata": {"labels": {"app": name}}}
    spec = {"replicas": 2, "selector": {"matchLabels": {"app": name}}, "template": pod}
    return reference("apps/v1", "Deployment", name) | {"spec": spec}


class Incident(Arena):
    def __init__(self, namespace: Namespace, deployer: str = "flux", git: Object | None = None) -> None:
        super().__init__(namespace, git or web(), deployer)
        namespace.temporary.append(self.address)
        self.target = f"{self.git['kind'].lower()}/{self.git['metadata']['name']}"

    def _flags(self, user: str) -> list[object]:
        groups = ["oncall", WRITERS_GROUP] if user == DANA else [WRITERS_GROUP]
        return ["-n", self.namespace.name, "--kubeconfig", self.namespace.plane.kubeconfig_as(user, *groups)]

    def run(self, command: str, *arguments: object, user: str = DANA):
        return fieldkeeper(command, self.target, *arguments, *self._flags(user), plane=self.namespace.plane)

    def hold(self, *paths: str, span: str = "2h") -> Object:
        return data(self.run("hold", *paths, "--for", span, "--reason", "incident 412", "-o", "json"))

    def explained(self) -> Object:
        return data(self.run("explain", "-o", "json"))

    def kubectl(self, verb: str, *arguments: object, user: str = DANA, stdin: str = "") -> str:
        """Returns the warnings."""
        words = [*verb.split(), *([] if stdin else [self.target]), *arguments, *self._flags(user)]
        return checked(self.namespace.plane.run("kubectl", *words, stdin=stdin)).stderr

    def fix(self) -> None:
        self.kubectl("scale", "--replicas=20")
        self.kubectl("set image", "app=api:fix")

    @property
    def state(self) -> tuple[int, str]:
        spec = self.live["spec"]
        return spec["replicas"], spec["template"]["spec"]["containers"][0]["image"]

    @property
    def env(self) -> dict[str, str]:
        app = self.live["spec"]["template"]["spec"]["containers"][0]
        return {each["name"]: each["value"] for each in app.get("env", ())}

    @property
    def record(self) -> Object:
        return json.loads(self.held or "{}").get("manual", {})

    def events(self, reason: str) -> list[str]:
        """Those that `kubectl describe` shows."""
        about = {"kind": self.git["kind"], "uid": self.live["metadata"]["uid"]}
        events = self.namespace.api.items("v1", "Event", self.namespace.name)
        found = (each for each in events if about.items() <= each["involvedObject"].items())
        return [each["message"] for each in found if each["reason"] == reason]

    def event(self, reason: str, text: str = "") -> str:
        return wait_for(
            lambda: next((m for m in self.events(reason) if text in m), None), f"an Event {reason}"
        )
