"""Reading releases from the storage of Helm 3 and 4.

Helm's SQL storage and Helm 2 are not read. Hooks and crds/ are no part of a release's manifest.
"""

import base64
import zlib
from typing import NamedTuple

import orjson

from webhook.background import Expected
from webhook.cluster.client import ApiError, Client
from webhook.cluster.discovery import CONFIG_MAPS, SECRETS, Resource
from webhook.core.values import Json, lookup, metadata_map
from webhook.manifests import objects

_MAX_RELEASE_BYTES = 64 * 1024 * 1024
"""Unpacked. A stored release has at most 1 MiB."""


class Revision(NamedTuple):
    """Where a release's deployed revision is stored."""

    namespace: str
    release: str
    number: int
    storage: Resource
    name: str


class Release(NamedTuple):
    namespace: str
    """Where its objects go. Flux can store a release elsewhere."""
    objects: list[Json]


def deployed(
    client: Client, namespace: str | None, release: str | None
) -> tuple[list[Revision], list[ApiError]]:
    """Return the highest deployed revision of each release, and the refusals met on the way."""
    found: dict[tuple[str, str], Revision] = {}
    refusals = []
    for storage in (SECRETS, CONFIG_MAPS):
        try:
            for listed in client.items(
                storage.path(namespace), True, labelSelector="owner=helm,status=deployed"
            ):
                labels, metadata = metadata_map(listed, "labels"), listed["metadata"]
                name, version = labels.get("name", ""), labels.get("version", "")
                if name and version.isdecimal() and release in (None, name):
                    revision = Revision(metadata["namespace"], name, int(version), storage, metadata["name"])
                    key = (revision.namespace, name)
                    found[key] = max(revision, found.get(key, revision), key=lambda each: each.number)
        except ApiError as error:
            if error.status != 403:
                raise
            refusals.append(error)
    return sorted(found.values()), refusals


def read(client: Client, revision: Revision) -> Release:
    stored = lookup(client.get(revision.storage.path(revision.namespace, revision.name)), ("data", "release"))
    return decode(stored, revision.storage is SECRETS, revision.namespace, revision.name)


def decode(stored: Json, in_secret: bool, namespace: str, source: str) -> Release:
    """Helm writes gzip in base64, and the API puts a Secret's data in base64 once more."""
    try:
        data = base64.b64decode(base64.b64decode(stored) if in_secret else stored, validate=True)
        if data.startswith(b"\x1f\x8b\x08"):
            unpacker = zlib.decompressobj(wbits=31)
            data = unpacker.decompress(data, _MAX_RELEASE_BYTES)
            if not unpacker.eof:
                raise Expected(f"{source} is damaged: it is cut short, or unpacks to more than 64 MiB")
        release = orjson.loads(data)
    except (TypeError, ValueError, zlib.error):
        raise Expected(f"{source} is damaged: it is not a release in base64, gzip and JSON") from None
    if not isinstance(release, dict) or not isinstance(manifest := release.get("manifest", ""), str):
        raise Expected(f"{source} is damaged: it has no manifest")
    own = release.get("namespace")
    return Release(own if isinstance(own, str) and own else namespace, objects(manifest, source))
