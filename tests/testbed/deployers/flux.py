"""The requests of Flux's kustomize-controller and helm-controller."""

import base64

import jsonpatch

from tests.testbed.deployers.base import Deployer
from tests.testbed.deployers.takeover import takeover
from tests.testbed.documents import (
    ABSENT,
    LAST_APPLIED,
    Object,
    annotations,
    canonical,
    content,
    labels,
    merged,
    value_at,
)
from tests.testbed.namespace import Namespace

PREFIX = "kustomize.toolkit.fluxcd.io"
STALE_METADATA = {
    "annotations": (LAST_APPLIED, f"{PREFIX}/checksum", "fluxcd.io/sync-checksum"),
    "labels": ("fluxcd.io/sync-gc-mark",),
}


def _marked(key: str, value: str, *objects: Object | None) -> bool:
    maps = [read(obj) for obj in objects if obj for read in (labels, annotations)]
    return any(entries.get(key, "").lower() == value for entries in maps)


def _without_invalid_bundle(manifest: Object) -> Object:
    bundle = value_at(manifest, "/spec/conversion/webhook/clientConfig/caBundle")
    if bundle == ABSENT or b"BEGIN CERTIFICATE" in base64.b64decode(bundle):
        return manifest
    return merged(manifest, {"spec": {"conversion": {"webhook": {"clientConfig": {"caBundle": None}}}}})


class Flux(Deployer):
    """One reconcile of a Kustomization. `drift` is `flux diff`, which runs as the person who calls it."""

    manager = "kustomize-controller"
    user = "system:serviceaccount:flux-system:kustomize-controller"

    def send(self, manifest: Object) -> list[str]:
        desired, live = self._labelled(manifest), self.api.find(manifest)
        if self._skips(desired, live):
            return []
        dry_run = self.api.apply(desired, self.manager, force=True, dry_run=True)
        warnings = dry_run.warnings
        clean_up = self._clean_up(desired, live) if live else []
        if clean_up:
            warnings += self.api.patch(desired, clean_up, "json", manager=self.manager).warnings
        if clean_up or not live or canonical(content(live)) != canonical(content(dry_run.object)):
            warnings += self.api.apply(desired, self.manager, force=True).warnings
        return warnings

    def dry_run(self, manifest: Object) -> Object:
        desired, live = self._labelled(manifest), self.api.get(manifest)
        if self._skips(desired, live):
            return live
        person = self.api.acting_as("dana@example.com", "flux/v2")
        return person.apply(desired, self.manager, force=True, dry_run=True).object

    def _labelled(self, manifest: Object) -> Object:
        markers = {f"{PREFIX}/name": "apps", f"{PREFIX}/namespace": "flux-system"}
        return merged(_without_invalid_bundle(manifest), {"metadata": {"labels": markers}})

    def _skips(self, desired: Object, live: Object | None) -> bool:
        return (
            _marked(f"{PREFIX}/reconcile", "disabled", desired, live)
            or _marked(f"{PREFIX}/ssa", "ignore", desired, live)
            or (live is not None and _marked(f"{PREFIX}/ssa", "ifnotpresent", desired))
        )

    def _clean_up(self, desired: Object, live: Object) -> list[Object]:
        if _marked(f"{PREFIX}/ssa", "merge", desired, live):
            return []
        removals = [
            {"op": "remove", "path": f"/metadata/{section}/{key.replace('/', '~1')}"}
            for section, keys in STALE_METADATA.items()
            for key in keys
            if key in live["metadata"].get(section, {})
        ]
        return removals + takeover(live, self.manager, self._takes)

    def _takes(self, entry: Object) -> bool:
        updaters = ("before-first-apply", self.manager) if entry["operation"] == "Update" else ()
        return entry["manager"].startswith(("kubectl", *updaters))


class FluxTenant(Flux):
    """A Kustomization with `serviceAccountName`: the API server sees the tenant's account."""

    def __init__(self, namespace: Namespace) -> None:
        self.user = f"system:serviceaccount:{namespace.name}:tenant"
        super().__init__(namespace)


class HelmController(Deployer):
    """Every deploy is an install or an upgrade of a HelmRelease: a forced apply."""

    manager = "helm-controller"
    user = "system:serviceaccount:flux-system:helm-controller"

    def send(self, manifest: Object) -> list[str]:
        return self.api.apply(self._labelled(manifest), self.manager, force=True).warnings

    def dry_run(self, manifest: Object) -> Object:
        """The object as drift detection would have it."""
        live = self.api.get(manifest)
        if _marked("helm.toolkit.fluxcd.io/driftDetection", "disabled", manifest, live):
            return live
        result = self.api.apply(self._labelled(manifest), self.manager, force=True, dry_run=True).object
        # A label or an annotation that the apply would remove does not count.
        return merged(result, {"metadata": merged(content(live)["metadata"], content(result)["metadata"])})

    def _labelled(self, manifest: Object) -> Object:
        namespace = self.namespace.name
        markers = {
            "labels": {
                "app.kubernetes.io/managed-by": "Helm",
                "helm.toolkit.fluxcd.io/name": "app",
                "helm.toolkit.fluxcd.io/namespace": namespace,
            },
            "annotations": {"meta.helm.sh/release-name": "app", "meta.helm.sh/release-namespace": namespace},
        }
        return merged(manifest, {"metadata": markers})


class HelmDriftCorrection(HelmController):
    """Upgrades only when the manifest has changed. Otherwise it corrects drift, with a JSON patch."""

    _released: Object | None = None

    def send(self, manifest: Object) -> list[str]:
        if manifest != self._released:
            warnings = super().send(manifest)
            self._released = manifest
            return warnings
        live, wanted = self.api.get(manifest), self.dry_run(manifest)
        corrected = {**content(wanted), "metadata": live["metadata"] | content(wanted)["metadata"]}
        current = {key: value for key, value in live.items() if key != "status"}
        patch = jsonpatch.make_patch(current, corrected).patch
        return self.api.patch(manifest, patch, "json", manager=self.manager).warnings if patch else []
