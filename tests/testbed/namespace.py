"""A fresh namespace for one test, with or without the webhook."""

import secrets
from pathlib import Path

from tests.testbed.api import reference
from tests.testbed.control_plane import ControlPlane
from tests.testbed.documents import Object, merged
from tests.testbed.webhooks import NAMESPACE_LABEL, OBJECT_LABEL, Webhook, wait_until_called


class Namespace:
    def __init__(self, plane: ControlPlane, name: str | None = None) -> None:
        self.plane = plane
        self.api = plane.api
        self.name = name or f"test-{secrets.token_hex(4)}"
        self.webhook: Webhook | None = None
        self.object = self.api.create(reference("v1", "Namespace", self.name)).object
        self._cluster_scoped: dict[str, Object] = {}
        self.temporary: list[Object] = []
        """What must not be there when another test looks through the cluster."""

    def place(self, obj: Object) -> Object:
        """A copy of a manifest that belongs here. A cluster-scoped one gets the webhook's label instead."""
        if self.api.is_namespaced(obj):
            return merged(obj, {"metadata": {"namespace": self.name}})
        self._cluster_scoped[self.api.path(obj)] = obj
        return merged(obj, self._label(OBJECT_LABEL)) if self.webhook else obj

    def create(self, obj: Object) -> Object:
        """Creates an object as the administrator, with its status if it has one."""
        created = self.api.create(self.place(obj)).object
        if "status" in obj:
            return self.api.patch(created, {"status": obj["status"]}, subresource="status").object
        return created

    def account(self, name: str, resources: list[str]) -> Path:
        """The kubeconfig of a service account that may read these resources here, and nothing else."""
        rbac = "rbac.authorization.k8s.io"
        rule = {"apiGroups": ["*"], "resources": resources, "verbs": ["get", "list", "watch"]}
        self.create(reference("v1", "ServiceAccount", name))
        self.create(reference(f"{rbac}/v1", "Role", name) | {"rules": [rule]})
        subject = {"kind": "ServiceAccount", "name": name, "namespace": self.name}
        binding = {"roleRef": {"apiGroup": rbac, "kind": "Role", "name": name}, "subjects": [subject]}
        self.create(reference(f"{rbac}/v1", "RoleBinding", name) | binding)
        return self.plane.kubeconfig_for(self.name, name)

    def use(self, webhook: Webhook | None) -> None:
        """Switches the webhook on, or off with None. It is in effect when this returns."""
        if webhook and self.webhook:
            self.use(None)
        self.webhook = webhook
        if webhook:
            webhook.register(self.api)
        self.api.patch(self.object, self._label(NAMESPACE_LABEL))
        for obj in filter(self.api.find, self._cluster_scoped.values()):
            self.api.patch(obj, self._label(OBJECT_LABEL))
        wait_until_called(self.api, self.name, called=webhook is not None)

    def close(self) -> None:
        """Deletes cluster-scoped objects and temporary ones. The rest goes with the control plane."""
        for obj in filter(self.api.find, self._cluster_scoped.values()):
            self.api.delete(obj)
        for obj in filter(self.api.find, self.temporary):
            self.api.delete(obj)
            if self.api.find(obj):
                self.api.patch(obj, {"metadata": {"finalizers": None}})

    def _label(self, key: str) -> Object:
        return {"metadata": {"labels": {key: self.webhook.name if self.webhook else None}}}
