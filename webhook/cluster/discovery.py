"""Which resources a cluster serves, and where."""

from typing import NamedTuple
from urllib.parse import quote

from webhook.cluster.client import ApiError, Client


class Resource(NamedTuple):
    group: str
    version: str
    plural: str
    kind: str
    namespaced: bool = True
    aliases: tuple[str, ...] = ()
    verbs: tuple[str, ...] = ()

    @property
    def name(self) -> str:
        return f"{self.plural}.{self.group}" if self.group else self.plural

    @property
    def api_version(self) -> str:
        return f"{self.group}/{self.version}" if self.group else self.version

    def path(self, namespace: str | None = None, name: str | None = None) -> str:
        if dots := {namespace, name} & {".", ".."}:  # In a URL they would lead to another object.
            raise ApiError(400, f"{dots.pop()!r} is not a name")
        scope = f"/namespaces/{quote(namespace, safe='')}" if namespace and self.namespaced else ""
        tail = f"/{quote(name, safe=':')}" if name else ""
        return f"{_root(self.group, self.version)}{scope}/{self.plural}{tail}"


CONFIG_MAPS = Resource("", "v1", "configmaps", "ConfigMap")
NAMESPACES = Resource("", "v1", "namespaces", "Namespace", False)
SECRETS = Resource("", "v1", "secrets", "Secret")
EVENTS = Resource("", "v1", "events", "Event")
WEBHOOK_CONFIGURATIONS = Resource(
    "admissionregistration.k8s.io",
    "v1",
    "mutatingwebhookconfigurations",
    "MutatingWebhookConfiguration",
    False,
)


def _root(group: str, version: str) -> str:
    return f"/apis/{group}/{version}" if group else f"/api/{version}"


def groups(client: Client) -> dict[str, list[str]]:
    """Return each group's versions, the preferred one first."""
    found = {"": ["v1"]}
    for group in client.get("/apis").get("groups") or ():
        versions = [group.get("preferredVersion"), *group["versions"]]
        found[group["name"]] = list(dict.fromkeys(each["version"] for each in versions if each))
    return found


def resources(client: Client, group: str, versions: list[str]) -> list[Resource]:
    """Return a group's resources, each in the first of `versions` that has it."""
    found: dict[str, Resource] = {}
    for version in versions:
        for entry in (client.find(_root(group, version)) or {}).get("resources") or ():
            if "/" not in entry["name"]:
                aliases = (entry.get("singularName") or entry["kind"].lower(), *entry.get("shortNames", ()))
                verbs = tuple(entry.get("verbs") or ())
                resource = Resource(
                    group, version, entry["name"], entry["kind"], entry["namespaced"], aliases, verbs
                )
                found.setdefault(resource.plural, resource)
    return list(found.values())


def resolve(client: Client, name: str) -> Resource:
    """Find a resource by `plural.group`, or raise a 404."""
    plural, _, group = name.partition(".")
    for resource in resources(client, group, groups(client).get(group, [])):
        if resource.plural == plural:
            return resource
    raise ApiError(404, f"the cluster has no resource {name}")
