"""Plays whole-object writes through the admission logic. There are no managedFields here: what the API
server does with them is tested on a real one."""

import base64
import copy
import json

import jsonpatch

from webhook.admission.review import answer
from webhook.core.conditions import UnknownWorld
from webhook.core.holds import HELD
from webhook.policy import parse_policy

CONTROLLER = "system:serviceaccount:mesh:operator"
ACK = "system:serviceaccount:ack-system:ack-ecs-controller"


def policy(**keys):
    document = {"apiVersion": "fieldkeeper.io/v1", "kind": "Policy", "presets": [], **keys}
    return parse_policy(json.dumps(document))


def rule_policy(*keep, resource="widgets.example.com", **keys):
    rule = {"name": "test", "resources": [resource], "keep": list(keep), "of": "operator", **keys}
    return policy(writers={"operator": {"users": [CONTROLLER]}}, rules=[rule])


def request(old, new, user, manager="", resource="widgets.example.com"):
    plural, _, group = resource.partition(".")
    return {
        "uid": "7",
        "operation": "UPDATE" if old else "CREATE",
        "resource": {"group": group, "version": "v1", "resource": plural},
        "namespace": "shop",
        "name": "web",
        "userInfo": {"username": user},
        "options": {"fieldManager": manager} if manager else {},
        "object": copy.deepcopy(new),
        "oldObject": copy.deepcopy(old),
    }


def review(asked):
    return json.dumps({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": asked})


class Store:
    def __init__(self, policy, spec, resource="widgets.example.com", controller=CONTROLLER):
        self.policy, self.resource, self.controller = policy, resource, controller
        self.object = {"metadata": {"name": "web", "uid": "1"}, "spec": spec}
        self.world = UnknownWorld()

    @property
    def spec(self):
        return self.object["spec"]

    @property
    def held(self):
        return self.object["metadata"].get("annotations", {}).get(HELD)

    @property
    def causes(self):
        return [(reason.outcome, reason.cause) for reason in self.answer.decision.reasons]

    def send(self, new, user, manager=""):
        asked = request(self.object, new, user, manager, self.resource)
        self.answer = answer(asked, self.policy, self.world)
        if self.answer.error:
            raise self.answer.error
        self.patch = json.loads(base64.b64decode(self.answer.response.get("patch", "W10=")))
        if self.answer.response["allowed"]:
            self.object = jsonpatch.apply_patch(new, self.patch)
        return self.spec

    def deploy(self, spec):
        return self.send(self.object | {"spec": spec}, "ci", "kustomize-controller")

    def control(self, spec):
        return self.send(self.object | {"spec": spec}, self.controller)

    def edit(self, spec):
        return self.send(self.object | {"spec": spec}, "admin", "kubectl-edit")
