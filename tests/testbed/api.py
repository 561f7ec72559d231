"""A small JSON client for the API server that gives control over every part of a request."""

import json
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import httpx

from tests.testbed.documents import Object

# Impersonated users join this group, which is bound to cluster-admin. Tokens of service accounts do not.
WRITERS_GROUP = "testbed:writers"
ON_CALL = "robin@example.com"
"""This user is in the group `oncall` as well."""

PATCH_TYPES = {
    "merge": "application/merge-patch+json",
    "json": "application/json-patch+json",
    "strategic": "application/strategic-merge-patch+json",
    "apply": "application/apply-patch+yaml",
}


class ApiError(Exception):
    def __init__(self, code: int, message: str, warnings: Sequence[str] = ()) -> None:
        super().__init__(f"{code}: {message}")
        self.code, self.warnings = code, warnings


@dataclass(frozen=True)
class Reply:
    object: Object
    warnings: list[str]


def reference(api_version: str, kind: str, name: str, namespace: str | None = None) -> Object:
    """As much of an object as it takes to address it."""
    metadata = {"name": name, "namespace": namespace} if namespace else {"name": name}
    return {"apiVersion": api_version, "kind": kind, "metadata": metadata}


def groups_of(user: str) -> list[str]:
    if user.startswith("system:serviceaccount:"):
        return ["system:serviceaccounts", f"system:serviceaccounts:{user.split(':')[2]}", WRITERS_GROUP]
    return [WRITERS_GROUP, *["oncall"] * (user == ON_CALL)]


@dataclass(frozen=True)
class Api:
    """Methods address an object by its apiVersion, kind and metadata.

    Writes take the options `manager`, `dry_run`, `force` and `subresource`.
    """

    http: httpx.Client
    user: str | None = None
    agent: str = "testbed"
    _kinds: dict[tuple[str, str], Object] = field(default_factory=dict)

    def acting_as(self, user: str | None, agent: str) -> "Api":
        """With no field manager in a request, managedFields shows `agent` up to its first slash."""
        return replace(self, user=user, agent=agent)

    def get(self, obj: Object, subresource: str = "") -> Object:
        return self.request("GET", self.path(obj), subresource=subresource).object

    def find(self, obj: Object) -> Object | None:
        try:
            return self.get(obj)
        except ApiError as error:
            if error.code == 404:
                return None
            raise

    def items(self, api_version: str, kind: str, namespace: str | None = None) -> list[Object]:
        return self.request("GET", self.path(reference(api_version, kind, "", namespace))).object["items"]

    def create(self, obj: Object, **options: Any) -> Reply:
        return self.request("POST", self.path(obj).rpartition("/")[0], obj, **options)

    def update(self, obj: Object, **options: Any) -> Reply:
        return self.request("PUT", self.path(obj), obj, **options)

    def modify(self, obj: Object, change: Callable[[Object], Object]) -> Reply:
        """Reads, changes and PUTs, and starts again if the API server's own status write came between."""
        for _ in range(5):
            try:
                return self.update(change(self.get(obj)))
            except ApiError as error:
                if error.code != 409:
                    raise
        raise ApiError(409, "the object keeps changing")

    def patch(self, obj: Object, patch: Any, patch_type: str = "merge", **options: Any) -> Reply:
        return self.request("PATCH", self.path(obj), patch, content_type=PATCH_TYPES[patch_type], **options)

    def apply(self, obj: Object, manager: str, **options: Any) -> Reply:
        return self.patch(obj, obj, "apply", manager=manager, **options)

    def delete(self, obj: Object) -> Reply:
        return self.request("DELETE", self.path(obj))

    def is_namespaced(self, obj: Object) -> bool:
        return self._resource(obj)["namespaced"]

    def path(self, obj: Object) -> str:
        namespace = obj["metadata"].get("namespace")
        scope = f"/namespaces/{namespace}" if namespace and self.is_namespaced(obj) else ""
        return f"{_root(obj['apiVersion'])}{scope}/{self._resource(obj)['name']}/{obj['metadata']['name']}"

    def request(
        self,
        method: str,
        path: str,
        body: Any = None,
        *,
        content_type: str = "application/json",
        manager: str | None = None,
        dry_run: bool = False,
        force: bool = False,
        subresource: str = "",
    ) -> Reply:
        headers = [("User-Agent", self.agent), ("Content-Type", content_type)]
        if self.user:
            headers.append(("Impersonate-User", self.user))
            headers += [("Impersonate-Group", group) for group in groups_of(self.user)]
        query = {"fieldManager": manager, "dryRun": dry_run and "All", "force": force and "true"}
        response = self.http.request(
            method,
            f"{path}/{subresource}".rstrip("/"),
            content=None if body is None else json.dumps(body),
            headers=headers,
            params={key: value for key, value in query.items() if value} or None,
        )
        warnings = [_warning_text(line) for line in response.headers.get_list("Warning")]
        if response.is_error:
            is_status = response.headers.get("Content-Type") == "application/json"
            raise ApiError(
                response.status_code, response.json()["message"] if is_status else response.text, warnings
            )
        return Reply(response.json(), warnings)

    def _resource(self, obj: Object) -> Object:
        version, kind = obj["apiVersion"], obj["kind"]
        if (version, kind) not in self._kinds:
            for resource in self.request("GET", _root(version)).object["resources"]:
                if "/" not in resource["name"]:
                    self._kinds[version, resource["kind"]] = resource
        if (version, kind) not in self._kinds:
            raise ApiError(404, f"{version} has no kind {kind}")
        return self._kinds[version, kind]


def _root(api_version: str) -> str:
    return f"/apis/{api_version}" if "/" in api_version else f"/api/{api_version}"


def _warning_text(header: str) -> str:
    return re.sub(r"\\(.)", r"\1", header.split(" ", 2)[2][1:-1])
