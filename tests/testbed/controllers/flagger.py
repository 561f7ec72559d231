"""Flagger's handling of the apex Service, and of its target's count."""

import json

from tests.testbed.api import Api, reference
from tests.testbed.controllers.generic import Controller
from tests.testbed.documents import LAST_APPLIED, Object, annotations, labels, merged
from tests.testbed.outcome import Outcome, observe

FINALIZER = "finalizer.flagger.app"
FLUX_MARKERS = {
    "kustomize.toolkit.fluxcd.io/reconcile": "disabled",
    "helm.toolkit.fluxcd.io/driftDetection": "disabled",
}
SELECTOR_LABELS = ("app", "name", "app.kubernetes.io/name")


class Flagger(Controller):
    """Without `markers` it is a Flagger from before 1.16, which does not tell Flux to keep away."""

    def __init__(
        self, api: Api, user: str = "system:serviceaccount:flagger-system:flagger", markers: bool = True
    ) -> None:
        super().__init__(api, user, "flagger", "update")
        self._markers = FLUX_MARKERS if markers else {}
        self.updates = 0

    def reconcile(self, service: Object) -> Outcome:
        """One tick for the Canary that has the Service's name."""
        return observe(self.api, service, lambda: self._tick(service))

    def park(self, target: Object) -> Object:
        """What it does to the target after an initialisation, a promotion and a rollback."""
        return self.api.patch(target, {"spec": {"replicas": 0}}).object

    def _tick(self, service: Object) -> list[str]:
        name, namespace = service["metadata"]["name"], service["metadata"]["namespace"]
        canary = self.api.find(reference("flagger.app/v1beta1", "Canary", name, namespace))
        if canary is None:
            return []
        live = self.api.find(service)
        if "deletionTimestamp" in canary["metadata"]:
            warnings = self._revert(canary, live) if live and not _is_owned(live, canary) else []
            self.api.patch(canary, {"metadata": {"finalizers": None}})
            return warnings
        if canary["spec"].get("revertOnDeletion") and "finalizers" not in canary["metadata"]:
            self.api.patch(canary, {"metadata": {"finalizers": [FINALIZER]}})
        return self._update(canary, live) if live else self._create(canary)

    def _create(self, canary: Object) -> list[str]:
        metadata = canary["metadata"]
        owner = {"apiVersion": canary["apiVersion"], "kind": "Canary", "name": metadata["name"]}
        owner |= {"uid": metadata["uid"], "controller": True, "blockOwnerDeletion": True}
        service = reference("v1", "Service", metadata["name"], metadata["namespace"])
        service["metadata"] |= {**self._metadata(canary, service), "ownerReferences": [owner]}
        service["spec"] = {
            "type": "ClusterIP",
            "selector": self._selector(canary),
            "ports": _ports(canary, {}),
        }
        return self.api.create(service).warnings

    def _update(self, canary: Object, live: Object) -> list[str]:
        wanted = merged(live, {})
        wanted["spec"] |= {"selector": self._selector(canary), "ports": _ports(canary, live["spec"])}
        if _is_owned(live, canary):
            wanted["metadata"] |= self._metadata(canary, live)
        if all(read(wanted) == read(live) for read in (labels, annotations, lambda obj: obj["spec"])):
            return []
        wanted["metadata"]["annotations"] = annotations(wanted) | self._markers
        self.updates += 1
        return self.api.update(wanted).warnings

    def _revert(self, canary: Object, live: Object) -> list[str]:
        if last_applied := annotations(live).get(LAST_APPLIED):
            live["spec"]["selector"] = json.loads(last_applied)["spec"]["selector"]
        else:
            live["spec"] |= {"selector": self._selector(canary, ""), "ports": _ports(canary, live["spec"])}
        self.updates += 1
        return self.api.update(live).warnings

    def _selector(self, canary: Object, suffix: str = "-primary") -> dict[str, str]:
        """A target that does not exist is taken to select `app: NAME`."""
        name = canary["spec"]["targetRef"]["name"]
        target = self.api.find(reference("apps/v1", "Deployment", name, canary["metadata"]["namespace"]))
        selector = target["spec"]["selector"]["matchLabels"] if target else {"app": name}
        key = next(key for key in SELECTOR_LABELS if key in selector)
        return {key: selector[key] + suffix}

    def _metadata(self, canary: Object, live: Object) -> Object:
        settings = canary["spec"]["service"]
        result = {
            "labels": dict.fromkeys(self._selector(canary), canary["metadata"]["name"]),
            "annotations": self._markers,
        }
        for section, own in result.items():
            unmanaged = settings.get("unmanagedMetadata", {}).get(section, [])
            kept = {
                key: value for key, value in live["metadata"].get(section, {}).items() if key in unmanaged
            }
            result[section] = kept | settings.get("apex", {}).get(section, {}) | own
        return result


def _is_owned(service: Object, canary: Object) -> bool:
    return any(
        owner.get("controller") and (owner["kind"], owner["name"]) == ("Canary", canary["metadata"]["name"])
        for owner in service["metadata"].get("ownerReferences", [])
    )


def _ports(canary: Object, live_spec: Object) -> list[Object]:
    settings = canary["spec"]["service"]
    port = {"name": settings.get("portName", "http"), "protocol": "TCP", "port": settings["port"]}
    port["targetPort"] = settings.get("targetPort", settings["port"])
    if "appProtocol" in settings:
        port["appProtocol"] = settings["appProtocol"]
    for existing in live_spec.get("ports", []):
        if existing.get("name") == port["name"] and "nodePort" in existing:
            port["nodePort"] = existing["nodePort"]
    return [port]
