"""What fieldkeeper leaves on an object: its annotations, and entries in managedFields."""

from webhook.cluster.client import MANAGER, MERGE_PATCH, ApiError, Client
from webhook.cluster.discovery import Resource
from webhook.core.holds import HELD, PURGE_MANAGER, RELEASE, RESTORED
from webhook.core.ownership import Claim, Manager, Ownership
from webhook.core.policy import Policy
from webhook.core.settlement import settled
from webhook.core.values import Json, metadata_map

_ANNOTATIONS = (HELD, RELEASE, RESTORED)
_UNVERIFIED = "unverified"
_ATTEMPTS = 5


def _managers(resource: Resource, obj: Json) -> list[Manager]:
    """The webhook's own objects, such as its Events, are its to own."""
    own = resource.plural == "events" or metadata_map(obj, "labels").get("app.kubernetes.io/name") == MANAGER
    names = (_UNVERIFIED, PURGE_MANAGER) if own else (_UNVERIFIED, PURGE_MANAGER, MANAGER)
    return [m for m in Ownership(obj, {}).before if m.name in names or m.name.startswith(f"{_UNVERIFIED}-")]


def has_traces(resource: Resource, obj: Json) -> bool:
    return not metadata_map(obj, "annotations").keys().isdisjoint(_ANNOTATIONS) or bool(
        _managers(resource, obj)
    )


def clear(client: Client, resource: Resource, obj: Json, policy: Policy, dry_run: bool) -> bool:
    """Return whether the object is left with none."""
    path = resource.path(obj["metadata"].get("namespace"), obj["metadata"]["name"])
    query = {"fieldManager": PURGE_MANAGER, "dryRun": "All" if dry_run else None}
    for _ in range(_ATTEMPTS):
        try:
            patch = _patch(resource, client.get(path), policy)
            return not has_traces(resource, client.patch(path, patch, MERGE_PATCH, **query))
        except ApiError as error:
            if error.status != 409:
                raise
    raise ApiError(409, "the object keeps changing")


def _patch(resource: Resource, obj: Json, policy: Policy) -> Json:
    """A renamed entry goes back to the name that it would have had with no webhook."""
    metadata: Json = {"annotations": dict.fromkeys(_ANNOTATIONS)}
    ownership, managers = settled(obj, resource.name, policy), _managers(resource, obj)
    if managers or ownership.repaired:
        for manager in managers:
            name = manager.name.removeprefix(f"{_UNVERIFIED}-")
            heirs = [manager._replace(name=name)] if name != manager.name else []
            for step in ownership.before[manager]:
                ownership.transfer(Claim((step,), True), [manager], heirs)
            ownership.after.pop(manager, None)
        # To the API server an empty list means no change, and one empty entry means none.
        metadata["managedFields"] = ownership.entries(False) or [{}]
        metadata["resourceVersion"] = obj["metadata"]["resourceVersion"]
    return {"metadata": metadata}
