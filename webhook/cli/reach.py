"""Which objects the registration's selectors let the API server send to the webhook."""

from webhook.cli.installed import configurations
from webhook.cluster.client import ApiError, Client
from webhook.cluster.discovery import NAMESPACES
from webhook.cluster.registration import NAMED
from webhook.core.values import Json, metadata_map


def registered(client: Client) -> Json:
    """Return the registration's entry for named resources. It is empty if none may be read."""
    try:
        found = configurations(client)
    except ApiError as error:
        if error.status != 403:
            raise
        found = []
    return next((entry for each in found for entry in each["webhooks"] if entry["name"] == NAMED), {})


class Reach:
    """With no selectors in the entry, every object counts as sent."""

    def __init__(self, client: Client, entry: Json) -> None:
        self._client, self._entry = client, entry
        self._namespaces: dict[str, bool] = {}

    def __contains__(self, obj: Json) -> bool:
        name = obj["metadata"].get("namespace")
        if self._entry and name and name not in self._namespaces:
            namespace = self._client.find(NAMESPACES.path(name=name)) or {}
            self._namespaces[name] = _selects(self._entry.get("namespaceSelector"), namespace)
        return self._namespaces.get(name, True) and _selects(self._entry.get("objectSelector"), obj)


def _selects(selector: Json, obj: Json) -> bool:
    labels, selector = metadata_map(obj, "labels"), selector or {}
    for each in selector.get("matchExpressions", ()):
        found = labels.get(each["key"]) in each["values"] if "values" in each else each["key"] in labels
        if found != (each["operator"] in ("In", "Exists")):
            return False
    return bool(selector.get("matchLabels", {}).items() <= labels.items())
