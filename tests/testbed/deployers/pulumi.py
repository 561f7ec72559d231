"""The requests of Pulumi's Kubernetes provider, version 4."""

from tests.testbed.deployers.base import Deployer
from tests.testbed.deployers.takeover import takeover
from tests.testbed.documents import Object


class Pulumi(Deployer):
    """An unforced apply, under a field manager that Pulumi generates for each resource."""

    manager = "pulumi-kubernetes-5f3a9c1e"

    def send(self, manifest: Object) -> list[str]:
        live, warnings = self.api.find(manifest), []
        if live and (patch := takeover(live, self.manager, _is_taken)):
            warnings = self.api.patch(live, patch, "json", manager=self.manager).warnings
        return warnings + self.api.apply(manifest, self.manager).warnings

    def dry_run(self, manifest: Object) -> Object:
        return self.api.apply(manifest, self.manager, dry_run=True).object


def _is_taken(entry: Object) -> bool:
    client_side = ("before-first-apply", "pulumi-kubernetes", "pulumi-resource-kubernetes")
    return entry["manager"].startswith("kubectl") or entry["manager"] in client_side
