"""What fieldkeeper leaves on an object: its annotations, and entries in managedFields."""

from webhook.cluster.client import MANAGER, MERGE_PATCH, ApiError, Client
from webhook.cluster.discovery import Resource
from webhook.cluster.live import LiveCluster
from webhook.core.cluster import ClusterCache
from webhook.core.entries import OwnersDraft, listed
from webhook.core.explain import survey
from webhook.core.give_back import give_back, give_count_back
from webhook.core.holds import (
    HELD,
    IGNORE_MANAGER,
    PURGE_MANAGER,
    RELEASE,
    RESTORED,
    decode,
    encode,
    internal,
)
from webhook.core.managed_fields import UNVERIFIED, Manager, claimed, entries_of, members, signer
from webhook.core.own_rules import bound
from webhook.core.review import at_rest
from webhook.core.rules import Basis, Policy
from webhook.core.scale import owned_unforced_under
from webhook.core.selection import NO_RULES, select
from webhook.core.values import Json, metadata_map

_ANNOTATIONS = (HELD, RELEASE, RESTORED)
_ATTEMPTS = 5


def _managers(resource: Resource, obj: Json) -> list[Manager]:
    """The webhook's own objects, such as its Events, are its to own."""
    own = resource.plural == "events" or metadata_map(obj, "labels").get("app.kubernetes.io/name") == MANAGER
    names = (UNVERIFIED, PURGE_MANAGER) if own else (UNVERIFIED, PURGE_MANAGER, MANAGER)
    return [m for m in entries_of(obj) if m.name in names or _plain_name(m) != m.name]


def _plain_name(manager: Manager) -> str:
    """Return the name that an entry has with no webhook."""
    name = claimed(manager.name)
    return "kubectl-label" if name == IGNORE_MANAGER else "kubectl" if signer(name) else name


def has_traces(resource: Resource, obj: Json) -> bool:
    return not metadata_map(obj, "annotations").keys().isdisjoint(_ANNOTATIONS) or bool(
        _managers(resource, obj)
    )


def owns_a_count(resource: Resource, obj: Json, policy: Policy, cache: ClusterCache) -> bool:
    """Whether a deployer may own an autoscaler's count on an object that has no annotation to say so."""
    if not any(rule.scale for rule in policy.rules_for(resource.name)):
        return False
    review = at_rest(obj, resource.name, policy, cache)
    return any(map(review.condition, owned_unforced_under(review)))


def in_use(obj: Json, resource: str, policy: Policy) -> str | None:
    """Return the annotation less the holds that no enforced rule uses.

    A watched condition counts as met: where it is not, the webhook ends the hold, and may hand it back.
    """
    text, found = metadata_map(obj, "annotations").get(HELD), survey(obj, resource, policy, ClusterCache())
    if found.damaged or text is None:
        return text
    holds, used = decode(text)[0], {internal(each.path) for each in found.kept if not each.rule.audit}
    left = holds._replace(holds={at: hold for at, hold in holds.holds.items() if at in used})
    review = at_rest(obj, resource, policy, ClusterCache())
    rules = bound(review, (select(review.request, policy) or NO_RULES).enforced)
    if not any(rule.manual for rule in rules):
        left = left._replace(manual={})
    if not any(rule.keeps_count and rule.paths for rule in rules):
        left = left.without_count()
    if not any(rule.makes_holds for rule in rules) and not left.holds:
        return None
    return text if left == holds else encode(left)


def clear(client: Client, resource: Resource, obj: Json, policy: Policy, dry_run: bool, unused: bool) -> bool:
    """Remove them all, or only the holds that are `unused`. Return whether that has worked."""
    path = resource.path(obj["metadata"].get("namespace"), obj["metadata"]["name"])
    query = {"fieldManager": PURGE_MANAGER, "dryRun": "All" if dry_run else None}
    for _ in range(_ATTEMPTS):
        try:
            live = client.get(path)
            left = in_use(live, resource.name, policy) if unused else None
            result = client.patch(
                path, _patch(resource, live, policy, left, LiveCluster(client)), MERGE_PATCH, **query
            )
            return (
                metadata_map(result, "annotations").get(HELD) == left
                if left
                else not has_traces(resource, result)
            )
        except ApiError as error:
            if error.status != 409:
                raise
    raise ApiError(409, "the object keeps changing")


def _patch(resource: Resource, obj: Json, policy: Policy, left: str | None, cache: ClusterCache) -> Json:
    """Leave only this annotation. With none, a renamed entry gets the name that it has with no webhook."""
    review, (lasting, _) = at_rest(obj, resource.name, policy, cache), decode(left)
    draft = OwnersDraft(review.managed.before, review.managed.before)
    rules = [rule for rule in bound(review, policy.rules_for(resource.name)) if rule.basis is Basis.HOLD]
    give_back(review, draft, review.holds.holds.keys() - lasting.holds, rules)
    if not lasting.replicas:
        give_count_back(review, draft)
    for manager in [] if left else _managers(resource, obj):
        if (name := _plain_name(manager)) != manager.name:
            draft.add(manager._replace(name=name), members(review.managed.before[manager]))
        draft.owners.pop(manager, None)
    annotations = {HELD: left} if left else dict.fromkeys(_ANNOTATIONS)
    metadata = {"annotations": annotations, "resourceVersion": obj["metadata"]["resourceVersion"]}
    if draft.owners != review.managed.before:
        # To the API server an empty list means no change, and one empty entry means none.
        metadata["managedFields"] = listed(review.managed, draft.owners, obj["apiVersion"], False) or [{}]
    return {"metadata": metadata}
