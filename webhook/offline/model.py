"""The offline model as a stage."""

from collections.abc import Callable

from webhook.admission import wording
from webhook.background import Expected
from webhook.core.rules import NO_POLICY, Policy
from webhook.core.values import Json, metadata_map, same_content
from webhook.offline.cluster import ListedCluster
from webhook.offline.layout import merge_patch
from webhook.offline.scenario import Scenario
from webhook.offline.stage import Refused
from webhook.offline.store import Client, Conflict, Store, resource_of
from webhook.offline.writers import DEPLOYERS

NAMESPACE = "default"


class Model:
    def __init__(self, scenario: Scenario, policy: Policy) -> None:
        self._scenario, self._policy = scenario, policy
        self._namespace = scenario.git["metadata"].get("namespace", NAMESPACE)
        self._deployed: dict[str, Json] = {}
        self._context: dict[str, Json] = {}
        self.cache = ListedCluster(None)
        self._store = Store(scenario.resource or resource_of(scenario.git), NO_POLICY, self.cache)

    def switch_webhook(self, on: bool) -> None:
        self._store.policy = self._policy if on else NO_POLICY

    def create_context(self, objects: list[Json]) -> None:
        self._context = {f"{obj['kind']}/{obj['metadata']['name']}": self._placed(obj) for obj in objects}
        self.show_context()

    def change_context(self, name: str, change: Json) -> None:
        kind, _, own = name.partition("/")
        fresh = self._placed({"kind": kind, "metadata": {"name": own}})
        self._context[name] = merge_patch(self._context.get(name, fresh), change)
        if "apiVersion" not in self._context[name]:
            raise Expected(f"{name} is not in the context, so it needs an apiVersion")
        self.show_context()

    def delete_context(self, name: str) -> None:
        if self._context.pop(name, None) is None:
            raise Expected(f"{name} is not in the context; write it as Kind/name")
        self.show_context()

    def deploy(self, deployer: str, manifest: Json) -> list[str]:
        """After a refusal, Helm goes on from the last manifest that it did deploy."""
        placed, previous = self._placed(manifest), self._deployed.get(deployer)
        warnings = self._answered(lambda: DEPLOYERS[deployer](self._store, placed, previous))
        self._deployed[deployer] = self._placed(manifest)
        return warnings

    def write(self, controller: str | None, manifest: Json, change: Json) -> list[str]:
        writer = self._scenario.controllers[controller] if controller else self._scenario.controller
        assert writer is not None, "a scenario with a write has a controller"
        client = Client(writer.user, writer.agent, writer.request == "apply")
        if writer.request == "apply":
            declared = merge_patch(self._bare(manifest), change)
            return self._answered(lambda: self._store.apply(declared, client, writer.force))
        return self._update(manifest, change, client, scale=writer.request == "scale")

    def kubectl(self, verb: str, manifest: Json, change: Json) -> list[str]:
        if verb == "scale":
            return self._update(manifest, change, Client("person", "kubectl", False), scale=True)
        return self._update(manifest, change, Client("person", f"kubectl-{verb}"), scale=False)

    def stored(self, manifest: Json) -> Json:
        return self._store.object

    def difference(self, before: Json, after: Json, excused: str | None) -> str | None:
        return None if _is_unchanged(before, after) else "the object changed"

    def show_context(self) -> None:
        self.cache.objects = list(self._context.values())

    def _placed(self, obj: Json) -> Json:
        return merge_patch({"metadata": {"namespace": self._namespace}}, obj)

    def _bare(self, manifest: Json) -> Json:
        metadata = {key: self._placed(manifest)["metadata"][key] for key in ("name", "namespace")}
        return {"apiVersion": manifest["apiVersion"], "kind": manifest["kind"], "metadata": metadata}

    def _update(self, manifest: Json, change: Json, client: Client, scale: bool) -> list[str]:
        """A controller may create the object."""
        new = merge_patch(self._store.object or self._bare(manifest), change)
        return self._answered(lambda: self._store.update(new, client, "scale" if scale else ""))

    def _answered(self, send: Callable[[], None]) -> list[str]:
        reviews, refusal = self._store.reviews, None
        reviews.clear()
        try:
            send()
        except Conflict as conflict:
            refusal = str(conflict)
        warnings = [
            wording.describe(reason, decision.writer)
            for _, decision in reviews
            for reason in decision.reasons
            if wording.is_told(reason)
        ]
        if any(decision.denied for _, decision in reviews):
            refusal = "403: " + wording.refusal(warnings)["status"]["message"]
        if refusal:
            raise Refused(refusal, warnings)
        return warnings


def _is_unchanged(before: Json, after: Json) -> bool:
    """The model's kapp rewrites its record on each deploy; that is not the webhook's doing."""

    def annotations(obj: Json) -> dict[str, str]:
        return {k: v for k, v in metadata_map(obj, "annotations").items() if k != "kapp.k14s.io/original"}

    if before is None or after is None:
        return before is after
    return same_content(before, after, ("labels",)) and annotations(before) == annotations(after)
