"""The webhook that serves all stories, with the chart's flags and rights, and the namespaces of the twins."""

import base64
import copy
import json
import secrets
from functools import cache
from pathlib import Path

from tests.testbed import crds
from tests.testbed.admission import is_in_force
from tests.testbed.api import reference
from tests.testbed.authority import authority
from tests.testbed.control_plane import ControlPlane
from tests.testbed.deployers.base import checked
from tests.testbed.documents import Object, merged, objects_in
from tests.testbed.installation import CHART, RELEASE
from tests.testbed.namespace import Namespace
from tests.testbed.processes import wait_for
from tests.testbed.webhooks import NAMESPACE_LABEL, OBJECT_LABEL, Webhook, Webhooks, wait_until_called
from tests.twin import admission, generated, manual
from tests.twin.history import STORIES
from tests.twin.story import Story

STAMP = "example.com/stamp"
_WATCHED = [
    "canaries.flagger.app",
    "horizontalpodautoscalers.autoscaling",
    "scaledobjects.keda.sh",
    "rollouts.argoproj.io",
    "targetgroups.elbv2.services.k8s.aws",
    "sleepinfos.kube-green.com",
    "widgets.example.com",
]
_STAMP_RULE = {
    "name": "stamp",
    "resources": ["configmaps"],
    "keep": ["data.seen"],
    "action": "deny",
    "while": [{"exists": resource, "name": f'metadata.annotations["{STAMP}"]'} for resource in _WATCHED],
}
"""Denies a review of a ConfigMap that is named by a stamp, and so shows what the watches have seen."""


def _scope(story: Story) -> str:
    return f"{story.name}--*"


def policy(stories: list[Story]) -> Object:
    """Each story's rules bind only its own namespaces. The kapp preset binds all, as it does by default."""
    presets: dict[str, Object] = {"kapp": {"name": "kapp"}}
    for story in stories:
        if story.preset and not story.is_namespaced:
            presets[story.preset] = {"name": story.preset}
        elif story.preset and story.preset != "kapp":
            entry = presets.setdefault(story.preset, {"name": story.preset, "match": {"namespaces": []}})
            entry["match"]["namespaces"].append(_scope(story))
    rules = [rule | {"match": {"namespaces": [_scope(story)]}} for story in stories for rule in story.rules]
    resources = sorted({subject.resource for subject in generated.SUBJECTS.values()})
    document = {
        "presets": list(presets.values()),
        "writers": generated.WRITERS,
        "selfService": {"resources": resources, "match": {"namespaces": ["annotated-*"]}},
        "manualHolds": manual.MANUAL_HOLDS,
        "rules": [*rules, _STAMP_RULE],
    }
    return json.loads(json.dumps(document))  # Shared parts would become YAML aliases.


def _account(plane: ControlPlane, document: Object) -> Path:
    """The kubeconfig of the account that the chart makes for this policy, with all that confines it."""
    values = json.dumps({"policy": document})
    text = checked(plane.run("helm4", "template", RELEASE, CHART, "-n", RELEASE, "--values=-", stdin=values))
    plane.api.create(reference("v1", "Namespace", RELEASE))
    for obj in objects_in(text.stdout):
        if obj["kind"].startswith(("ServiceAccount", "ClusterRole", "ValidatingAdmissionPolicy")):
            plane.api.create(obj)
    return plane.kubeconfig_for(RELEASE, RELEASE)


class Bed:
    def __init__(self, plane: ControlPlane, webhooks: Webhooks) -> None:
        self.plane = plane
        crds.install(plane.api, [generated.DEFINITION])
        for obj in admission.OBJECTS:
            plane.api.create(obj)
        document = policy(list(STORIES.values()))
        self._webhook = webhooks.serving(document, _account(plane, document), ["--no-events"])
        self.policy_file = self._webhook.policy_file

    def namespace(self, story: Story, hooked: bool) -> "Home":
        return Home(self.plane, story, self._webhook if hooked else None)


@cache
def _bundles() -> dict[str, str]:
    return {f"$ca{number}": base64.b64encode(authority().cert_pem).decode() for number in range(1, 5)}


class Home(Namespace):
    """A namespace with a registration of its own, so that an outage touches none of its objects."""

    def __init__(self, plane: ControlPlane, story: Story, webhook: Webhook | None) -> None:
        super().__init__(plane, _scope(story).replace("*", secrets.token_hex(3)))
        self._words = {"$namespace": self.name, **_bundles()}
        self._server = copy.copy(webhook)
        if self._server:
            self._server.name = self.name
            self.api.patch(self.object, {"metadata": {"labels": {NAMESPACE_LABEL: self.name}}})
            self.switch(True)

    def place(self, obj: Object) -> Object:
        text = json.dumps(obj)
        for word, value in self._words.items():
            text = text.replace(word, value)
        here = (
            {"namespace": self.name} if self.api.is_namespaced(obj) else {"labels": {OBJECT_LABEL: self.name}}
        )
        placed = json.loads(text)
        return placed | {"metadata": merged(placed["metadata"], here)}

    def neutral(self, obj: Object) -> Object:
        """An object with the placeholders back in, as it can be compared with its twin."""
        text = json.dumps(obj)
        for word, value in self._words.items():
            text = text.replace(value, word)
        return json.loads(text)

    def switch(self, on: bool) -> None:
        """Installs the webhook, or uninstalls it."""
        if self._server:
            self.close()
            if on:
                self._server.register(self.plane.api)
            wait_until_called(self.api, self.name, called=on)

    def break_down(self) -> None:
        """An outage, in which the entry that fails closed is still there."""
        if self._server:
            self._server.register_outage(self.plane.api)
            wait_until_called(self.api, self.name, called=False)

    def limit(self, on: bool, exempt: str) -> None:
        metadata = {"labels": {admission.LABEL: str(on).lower()}, "annotations": {admission.EXEMPT: exempt}}
        self.api.patch(self.object, {"metadata": metadata})
        wait_for(lambda: is_in_force(self.api, self.name, admission.NAME) == on, "the admission policy")

    def close(self) -> None:
        registration = reference("admissionregistration.k8s.io/v1", "MutatingWebhookConfiguration", self.name)
        if self._server and self.plane.api.find(registration):
            self.api.delete(registration)

    def wait_until_watched(self, stamp: str, present: bool) -> None:
        if not self._server:
            return
        old = reference("v1", "ConfigMap", stamp, self.name) | {"data": {"seen": "old"}}
        request = {
            "uid": stamp,
            "operation": "UPDATE",
            "resource": {"group": "", "version": "v1", "resource": "configmaps"},
            "namespace": self.name,
            "name": stamp,
            "userInfo": {"username": "twin"},
            "options": {"fieldManager": "kustomize-controller"},
            "oldObject": old,
            "object": old | {"data": {"seen": "new"}},
        }
        review = {"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": request}
        with self._server.client() as http:
            wait_for(
                lambda: http.post("/mutate", json=review).json()["response"]["allowed"] != present,
                f"the webhook's watch to see a change in {self.name}",
            )
