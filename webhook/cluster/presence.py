"""Whether a cluster has a resource: the one reading of the API server's answers, for watches and live reads.

A resource is served, gone or not known. One that is gone has no objects, which ends holds, so no single
404 shows it:

- a starting API server leaves groups out of `/apis`, and answers 404 for a CRD's group until its
  discovery has caught up;
- a path answers 404 once its version is not served, although the objects remain.

`/apis/GROUP` is right about built-in and aggregated groups, or answers 503. The list of CRDs is read
from storage. A resource is gone when neither has it.
"""

import time
from typing import NamedTuple

from webhook.cluster import discovery
from webhook.cluster.client import ApiError, Client
from webhook.cluster.discovery import Resource

DEFINITIONS = Resource(
    "apiextensions.k8s.io", "v1", "customresourcedefinitions", "CustomResourceDefinition", False
)

_GONE_SECONDS = 5
"""How often a resource that is gone is looked for. Only an aggregated API has to wait that long."""
_MAX_REFUSED_SECONDS = 120


class Gone(NamedTuple):
    version: str
    """The resourceVersion at which there was no CRD."""


class DefinitionsRefused(ApiError):
    """Discovery lacks the resource, and only the CRDs could say that it is gone."""

    def __init__(self, name: str) -> None:
        super().__init__(404, f"{name} is not served, and listing {DEFINITIONS.name} is refused")


class Presence:
    """Of one resource, given as `plural.group`. An ApiError means "not known"."""

    def __init__(self, client: Client, name: str) -> None:
        self._client, self._name = client, name
        self._selector = f"metadata.name={name}"
        self._refused_until, self._pause = 0.0, 1.0

    def locate(self) -> Resource | Gone:
        try:
            return discovery.resolve(self._client, self._name)
        except ApiError as error:
            if error.status != 404:
                raise
        if self._is_in_its_group():
            raise ApiError(404, f"discovery does not list {self._name} yet")
        return self._without_definition()

    def is_gone(self) -> bool:
        """False in any doubt."""
        try:
            return isinstance(self.locate(), Gone)
        except ApiError:
            return False

    def gets_defined(self, gone: Gone) -> bool:
        """Wait a few seconds for the CRD. It is stored, and so seen here, before any object can be."""
        query = {"fieldSelector": self._selector, "resourceVersion": gone.version}
        events = self._client.watch(DEFINITIONS.path(), _GONE_SECONDS, True, **query)
        return any(event["type"] != "BOOKMARK" for event in events)

    def _is_in_its_group(self) -> bool:
        """A version that the group lists must answer."""
        plural, _, group = self._name.partition(".")
        versions = (self._client.find(f"/apis/{group}") or {}).get("versions") if group else ()
        return any(
            entry["name"] == plural
            for version in versions or ()
            for entry in self._client.get(f"/apis/{version['groupVersion']}").get("resources") or ()
        )

    def _without_definition(self) -> Gone:
        """An empty list, unlike a 404, can come from nothing but an API server that has looked."""
        if time.monotonic() < self._refused_until:
            raise DefinitionsRefused(self._name)
        try:
            page = next(self._client.pages(DEFINITIONS.path(), True, fieldSelector=self._selector))
        except ApiError as error:
            if error.status != 403:
                raise
            # A refusal that lasts should not fill the audit log.
            self._pause = min(self._pause * 2, _MAX_REFUSED_SECONDS)
            self._refused_until = time.monotonic() + self._pause
            raise DefinitionsRefused(self._name) from None
        self._pause = 1.0
        if page["items"]:
            raise ApiError(404, f"{self._name} is defined, but no version of it is served")
        return Gone(page["metadata"]["resourceVersion"])
