"""The offline model of the API server, with each write put through admission as JSON."""

import base64
import json

import jsonpatch

from tests.testbed.reviews import CONTROLLER, request
from webhook.admission.review import answer
from webhook.core.cluster import ClusterCache
from webhook.core.holds import HELD
from webhook.offline import store as model

FLUX = model.Client("ci", "kustomize-controller")


class Store(model.Store):
    """An object that its deployer has made. Patches are applied by an independent library.

    The deployer is Flux, which applies server-side. Without `server_side` it is client-side Helm, whose
    patch may leave any spec, so `deploy` takes the spec as admission sees it.
    """

    server_side = True

    def __init__(self, policy, spec, resource="widgets.example.com", controller=CONTROLLER):
        self._bare = {"apiVersion": "example.com/v1", "kind": "Widget", "metadata": {"name": "web"}}
        super().__init__(resource, policy, ClusterCache())
        self.controller = controller
        self.deploy(spec)
        self.object["metadata"]["uid"] = "1"

    @property
    def spec(self):
        return self.object["spec"]

    @property
    def held(self):
        return self.object["metadata"].get("annotations", {}).get(HELD)

    @property
    def causes(self):
        return [(reason.outcome, reason.cause) for reason in self.answer.decision.reasons]

    def send(self, new, user, manager="", agent="operator"):
        """A PUT. With no field manager in the request, managedFields shows the agent."""
        self.update(new, model.Client(user, manager or agent, names_manager=bool(manager)))
        return self.spec

    def deploy(self, spec):
        if not self.server_side:
            return self.send((self.object or self._bare) | {"spec": spec}, "ci", "helm")
        self.apply(self._bare | {"spec": spec}, FLUX, force=True)
        return self.spec

    def control(self, spec):
        return self.send(self.object | {"spec": spec}, self.controller)

    def edit(self, spec):
        return self.send(self.object | {"spec": spec}, "admin", "kubectl-edit")

    def reinvoke(self):
        """Calls the webhook again for the last write, with the object that the first call left."""
        self._admit_as_json(self.sent, self.object)

    def review(self, sent):
        # The API server lists applies before updates.
        sent.new["metadata"]["managedFields"].sort(key=lambda entry: entry["operation"])
        self.sent = sent
        self._admit_as_json(sent, sent.new)

    def _admit_as_json(self, sent, new):
        asked = request(sent.old, new, sent.user, sent.field_manager, self.resource)
        asked["userInfo"]["groups"] = list(sent.groups)
        self.answer = answer(asked, self.policy, self.cache)
        if self.answer.error:
            raise self.answer.error
        self.patch = json.loads(base64.b64decode(self.answer.response.get("patch", "W10=")))
        if self.answer.response["allowed"]:
            self.object = jsonpatch.apply_patch(new, self.patch)
