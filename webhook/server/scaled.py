"""Reading the object of a write to `/scale`. A Scale shows neither its annotation nor its manual hold."""

import asyncio
from typing import NamedTuple

from webhook.background import Complaints
from webhook.cluster.async_client import AsyncClient
from webhook.cluster.client import ApiError
from webhook.cluster.discovery import Resource
from webhook.core.values import Json, lookup
from webhook.server.trials import SEGMENT

_SECONDS = 0.7
"""Less than the shortest timeout that a webhook can have."""


class Wanted(NamedTuple):
    path: str
    uid: str
    """A made-up review learns nothing of an object that it has not seen."""


def scaled_by(asked: Json) -> Wanted | None:
    group, version, plural = (asked["resource"].get(key) or "" for key in ("group", "version", "resource"))
    namespace, name, uid = (
        lookup(asked, ("oldObject", "metadata", key)) for key in ("namespace", "name", "uid")
    )
    namespace = namespace if type(namespace) is str else ""
    parts = (group or "core", version, plural, namespace or "none", name, uid)
    if not all(type(part) is str and SEGMENT.fullmatch(part) for part in parts):
        return None
    return Wanted(Resource(group, version, plural, "").path(namespace, name), uid)


class ScaledObjects:
    def __init__(self, client: AsyncClient) -> None:
        self._client, self._complaints = client, Complaints("review", "cannot read an object that is scaled")

    async def read(self, wanted: Wanted) -> Json:
        """Return None if it cannot be had in time. There is no right to read what only a pattern names."""
        try:
            async with asyncio.timeout(_SECONDS):
                obj = await self._client.get(wanted.path)
        except Exception as error:
            if not (isinstance(error, ApiError) and error.status in (403, 404)):
                self._complaints.report(error)
            return None
        return obj if lookup(obj, ("metadata", "uid")) == wanted.uid else None
