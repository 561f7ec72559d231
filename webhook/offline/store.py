"""One object as an API server would store it: field ownership first, then the webhook."""

from typing import NamedTuple

from webhook.background import Expected
from webhook.core.cluster import ClusterCache
from webhook.core.decision import Decision, Request
from webhook.core.managed_fields import Manager, members, read
from webhook.core.merge import decide
from webhook.core.review import BUILT_IN_GROUPS
from webhook.core.rules import Policy
from webhook.core.values import ABSENT, Json, equal
from webhook.offline.layout import ELEMENT, Layout, Steps, with_defaults, with_keys


class Conflict(Expected):
    pass


class Client(NamedTuple):
    user: str
    manager: str
    names_manager: bool = True


class Review(NamedTuple):
    request: Request
    decision: Decision


def resource_of(obj: Json) -> str:
    """Guess `plural.group` from the kind, as kubectl does without discovery."""
    kind, group = obj["kind"].lower(), obj["apiVersion"].rpartition("/")[0]
    if kind.endswith("y") and kind[-2:-1] not in "aeiou":
        kind = kind[:-1] + "ie"
    plural = kind if kind == "endpoints" else kind + ("es" if kind.endswith(("s", "x", "ch", "sh")) else "s")
    return f"{plural}.{group}" if group else plural


class Store:
    def __init__(self, resource: str, policy: Policy, cache: ClusterCache, live: Json = None) -> None:
        self.resource, self.policy, self.cache, self.object = resource, policy, cache, live
        self.built_in = resource.partition(".")[2] in BUILT_IN_GROUPS
        self.reviews: list[Review] = []

    def apply(self, manifest: Json, client: Client, force: bool) -> None:
        layout, manifest = Layout(self.built_in, self.object), with_keys(manifest)
        manager, owners = Manager(client.manager, "Apply"), self._owners()
        declared = set(layout.fields(manifest))
        others = set[Steps]().union(*(fields for other, fields in owners.items() if other != manager))
        gone = (owners.get(manager, set()) - declared - others) & layout.fields(
            self.object or manifest
        ).keys()
        new = with_defaults(layout.merge(layout.prune(self.object, gone), manifest))
        changed = self._changed(layout, new)
        for other, fields in owners.items():
            if other != manager and not force and (contested := sorted(fields & changed & declared)):
                field = "".join(
                    f".{step[2:]}" if step[0] == "f" else f"[{step[2:]}]" for step in contested[0]
                )
                raise Conflict(
                    f"409: Apply failed with a conflict with {other.name!r} over {field}, before admission"
                )
            fields -= changed
        self._admit(new, owners | {manager: declared}, client)

    def update(self, new: Json, client: Client, subresource: str = "") -> None:
        layout, new = Layout(self.built_in, self.object), with_defaults(new)
        manager = Manager(client.manager, "Update", subresource, new["apiVersion"])
        changed = self._changed(layout, new)
        owners = {other: fields - changed for other, fields in self._owners().items()}
        owners[manager] = owners.get(manager, set()) | (changed & layout.fields(new).keys())
        self._admit(new, owners, client, subresource)

    def take_over(self, prefixes: tuple[str, ...], client: Client) -> None:
        """Fold other managers' entries into the client's own, so that its next apply prunes their fields."""
        owners, own = self._owners(), Manager(client.manager, "Apply")
        if taken := [each for each in owners if each.name.startswith(prefixes) and not each.subresource]:
            owners[own] = owners.get(own, set()).union(*map(owners.pop, taken))
            self._admit(self.object, owners, client)

    def _owners(self) -> dict[Manager, set[Steps]]:
        entries = read(self.object or {}, {}).before
        return {manager: set(members(fields)) - {()} for manager, fields in entries.items()}

    def _changed(self, layout: Layout, new: Json) -> set[Steps]:
        before, after = layout.fields(self.object) if self.object else {}, layout.fields(new)
        return {
            steps
            for steps in before.keys() | after.keys()
            if not (before.get(steps) is ELEMENT is after.get(steps))
            and not equal(before.get(steps, ABSENT), after.get(steps, ABSENT))
        }

    def _admit(
        self, new: Json, owners: dict[Manager, set[Steps]], client: Client, subresource: str = ""
    ) -> None:
        entries = [
            _entry(manager, fields, new["apiVersion"]) for manager, fields in sorted(owners.items()) if fields
        ]
        uid = self.object["metadata"].get("uid", "") if self.object else "offline"
        metadata = {key: value for key, value in new["metadata"].items() if value != {}}
        new = new | {"metadata": metadata | {"uid": uid, "managedFields": entries}}
        manager = client.manager if client.names_manager else ""
        where = (self.resource, metadata.get("namespace", ""), metadata["name"])
        request = Request(*where, client.user, new, self.object, _groups(client.user), manager, subresource)
        self.review(request._replace(scaled=self.object) if subresource else request)

    def review(self, request: Request) -> None:
        decision = decide(request, self.policy, self.cache)
        self.reviews.append(Review(request, decision))
        if not decision.denied:
            self.object = decision.result
            self.cache.note(request, decision)


def _groups(user: str) -> tuple[str, ...]:
    if user.startswith("system:serviceaccount:"):
        return (
            "system:authenticated",
            "system:serviceaccounts",
            f"system:serviceaccounts:{user.split(':')[2]}",
        )
    return ("system:authenticated",)


def _entry(manager: Manager, fields: set[Steps], api_version: str) -> Json:
    tree: Json = {}
    for steps in sorted(fields):
        node = tree
        for depth, step in enumerate(steps):
            if not node and steps[:depth] in fields:
                node["."] = {}
            node = node.setdefault(step, {})
    entry = {
        "manager": manager.name,
        "operation": manager.operation,
        "apiVersion": manager.version or api_version,
    }
    entry |= {"subresource": manager.subresource} if manager.subresource else {}
    return entry | {"fieldsType": "FieldsV1", "fieldsV1": tree}
