"""Every stored version of the objects that stories look at, so that a revert shows even once it is mended."""

import json
import threading
import time
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

import httpx

from tests.peers.waiting import until
from tests.testbed.api import Api, ApiError, reference
from tests.testbed.documents import Object


@dataclass(frozen=True)
class Entry:
    time: float
    kind: str
    name: str
    # None once it is deleted.
    object: Object | None


class Journal:
    def __init__(self, api: Api) -> None:
        self._api = api
        self._entries: dict[str, list[Entry]] = defaultdict(list)
        self._latest: dict[tuple[str, str], dict[str, Object]] = defaultdict(dict)
        self._closed = False

    def follow(self, api_version: str, kind: str, react: Callable[[Object], None] | None = None) -> None:
        """Records what is written from now on, and calls `react` with each new object."""
        path = self._api.path(reference(api_version, kind, "")).rstrip("/")
        version = self._api.request("GET", path).object["metadata"]["resourceVersion"]
        threading.Thread(target=self._watch, args=(path, version, kind, react), daemon=True).start()

    def close(self) -> None:
        self._closed = True

    def latest(self, namespace: str, kind: str) -> dict[str, Object]:
        """By name. It costs no request, and may lag."""
        return dict(self._latest[namespace, kind])

    def entries(self, namespace: str) -> list[Entry]:
        return list(self._entries[namespace])

    def versions(self, obj: Object) -> list[Object]:
        """All of an object's versions, oldest first, up to the one that is stored now at least."""
        namespace, name = obj["metadata"]["namespace"], obj["metadata"]["name"]
        stored = self._api.get(obj)["metadata"]["resourceVersion"]

        def caught_up() -> list[Object]:
            entries = (each for each in self.entries(namespace) if each.kind == obj["kind"])
            found = [each.object for each in entries if each.name == name and each.object]
            return found if any(each["metadata"]["resourceVersion"] == stored for each in found) else []

        return until(caught_up, f"the watch on {obj['kind']} {name}")

    def _watch(self, path: str, version: str, kind: str, react: Callable[[Object], None] | None) -> None:
        query = {"watch": "true", "resourceVersion": version, "allowWatchBookmarks": "true"}
        while not self._closed:
            # The client raises RuntimeError once the control plane has closed it.
            with (
                suppress(httpx.HTTPError, RuntimeError),
                self._api.http.stream("GET", path, params=query, timeout=None) as response,
            ):
                for line in response.raise_for_status().iter_lines():
                    event = json.loads(line)
                    if event["type"] == "ERROR":
                        raise ApiError(event["object"]["code"], event["object"]["message"])
                    query["resourceVersion"] = event["object"]["metadata"]["resourceVersion"]
                    if event["type"] != "BOOKMARK":
                        self._record(kind, event)
                    if react and event["type"] == "ADDED":
                        react(event["object"])
            time.sleep(0.5)

    def _record(self, kind: str, event: Object) -> None:
        namespace, name = (event["object"]["metadata"][key] for key in ("namespace", "name"))
        obj = None if event["type"] == "DELETED" else event["object"]
        self._entries[namespace].append(Entry(time.monotonic(), kind, name, obj))
        if obj:
            self._latest[namespace, kind][name] = obj
        else:
            self._latest[namespace, kind].pop(name, None)
