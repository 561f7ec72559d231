"""Conditions answered by asking the API server, for work that is not on the request path."""

from webhook.cluster.client import ApiError, Client
from webhook.cluster.presence import Gone, Presence
from webhook.cluster.relations import Mention, is_about, mentions
from webhook.core.cluster import ClusterCache
from webhook.core.rules import Exists


class LiveCluster(ClusterCache):
    """Remembers its answers, so make a new one for each look."""

    def __init__(self, client: Client) -> None:
        self._client = client
        self._listed: dict[tuple[Exists, str | None], list[Mention] | None] = {}
        self.failures: dict[str, ApiError] = {}
        """Why an answer was "not known", by resource."""

    def exists(self, condition: Exists, resource: str, namespace: str, name: str) -> bool | None:
        key = (condition, None if condition.namespace or condition.form == "name.namespace" else namespace)
        if key not in self._listed:
            self._listed[key] = self._list(*key)
        found = self._listed[key]
        return None if found is None else any(is_about(each, resource, namespace, name) for each in found)

    def _list(self, condition: Exists, namespace: str | None) -> list[Mention] | None:
        try:
            found = Presence(self._client, condition.resource).locate()
            objects = () if isinstance(found, Gone) else self._client.items(found.path(namespace))
            return [each for obj in objects for each in mentions([condition], obj)]
        except ApiError as error:
            self.failures[condition.resource] = error
            return None
