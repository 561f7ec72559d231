"""The schemas of custom resources, each read when a merge first needs it. A cluster can have a thousand."""

import asyncio
from concurrent.futures import ThreadPoolExecutor

from cachetools import LRUCache

from webhook.admission.schema import Schema, reduced
from webhook.background import Complaints
from webhook.cluster.client import Client
from webhook.cluster.presence import DEFINITIONS
from webhook.core.values import Json, lookup

_REMEMBERED = 64


class Schemas:
    def __init__(self, client: Client) -> None:
        self._client = client
        # One thread: a CRD can have megabytes, and the many objects of one commit then share one read.
        self._thread = ThreadPoolExecutor(1, "schema")
        self._known: LRUCache[str, tuple[str, dict[str, Schema]]] = LRUCache(_REMEMBERED)
        self._complaints = Complaints("verify", "cannot read a CRD")

    async def get(self, resource: str, version: str) -> Schema | None:
        """Return None if there is no such CRD, as for an aggregated API, or it cannot be read."""
        try:
            versions = await asyncio.get_running_loop().run_in_executor(self._thread, self._read, resource)
        except Exception as error:
            self._complaints.report(error)
            return None
        return versions.get(version)

    def _read(self, resource: str) -> dict[str, Schema]:
        """A rule can be added at any time, so each use asks whether the CRD has changed."""
        known = self._known.get(resource)
        if known and known[0] == lookup(self._find(resource, True), ("metadata", "resourceVersion")):
            return known[1]
        if not (definition := self._find(resource, False)):
            return {}
        versions = {
            each["name"]: reduced(lookup(each, ("schema", "openAPIV3Schema"))) or Schema()
            for each in definition["spec"]["versions"]
        }
        self._known[resource] = definition["metadata"]["resourceVersion"], versions
        return versions

    def _find(self, resource: str, metadata_only: bool) -> Json:
        """By a list, since that is the right which the chart grants."""
        found = self._client.items(
            DEFINITIONS.path(), metadata_only, fieldSelector=f"metadata.name={resource}"
        )
        return next(found, None)
