"""skiperator's handling of an application's Service."""

from tests.testbed.api import Api, reference
from tests.testbed.controllers.generic import Controller
from tests.testbed.documents import Object, labels, merge_patch, merged
from tests.testbed.outcome import Outcome, observe

USER = "system:serviceaccount:skiperator-system:skiperator"


class Skiperator(Controller):
    """With `update` it PUTs a newly built Service. With `patch`, as it once did, it replaces the spec."""

    def __init__(self, api: Api, request: str = "update") -> None:
        super().__init__(api, USER, "skiperator", request)
        self._changes: list[Object] = []

    def write(self, target: Object, change: Object) -> Outcome:
        """Changes the Service that it builds from now on."""
        self._changes.append(change)
        return self.reconcile(target)

    def reconcile(self, target: Object) -> Outcome:
        """Runs again whenever a write changes the labels, which its watch lets through."""
        return observe(self.api, target, lambda: self.drain(target))

    def drain(self, target: Object) -> list[str]:
        warnings = []
        for _ in range(10):
            built, live = self._build(target), self.api.find(target)
            if live is None:
                return self.api.create(built).warnings
            if self.request == "update":
                carried = {key: live["metadata"][key] for key in ("resourceVersion", "uid")}
                reply = self.api.update(merged(built, {"metadata": carried}))
            else:
                edited = merged(live, {"metadata": built["metadata"]}) | {"spec": built["spec"]}
                reply = self.api.patch(live, merge_patch(live, edited))
            warnings += reply.warnings
            if labels(reply.object) == labels(live):
                return warnings
        raise AssertionError("skiperator is in a hot loop: each of its writes changes the labels")

    def _build(self, target: Object) -> Object:
        name = target["metadata"]["name"]
        service = reference("v1", "Service", name, target["metadata"]["namespace"])
        service["metadata"] |= {
            "labels": {"app.kubernetes.io/name": name, "app.kubernetes.io/managed-by": "skiperator"},
            "annotations": {"argocd.argoproj.io/sync-options": "Prune=false"},
        }
        port = {"name": "http", "port": 8080, "protocol": "TCP", "targetPort": 8080}
        service["spec"] = {"type": "ClusterIP", "selector": {"app": name}, "ports": [port]}
        for change in self._changes:
            service = merged(service, change)
        return service
