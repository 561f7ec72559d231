"""The requests of Argo CD's ApplicationSet controller."""

from tests.testbed.deployers.base import Deployer
from tests.testbed.documents import Object, content, merge_patch


class ApplicationSet(Deployer):
    """It replaces spec, labels and annotations with its template's, by a patch with no field manager."""

    manager = "argocd-applicationset-controller"
    user = f"system:serviceaccount:argocd:{manager}"

    def send(self, manifest: Object) -> list[str]:
        live = self.api.find(manifest)
        if live is None:
            return self.api.create(manifest).warnings
        patch = merge_patch(content(live), content(manifest))
        return self.api.patch(live, patch).warnings if patch else []
