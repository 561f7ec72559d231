"""A copy in memory of some objects, kept current by list and watch."""

import random
import sys
import threading
from collections.abc import Callable
from typing import Generic, TypeVar

from tenacity import Retrying, retry_if_exception, stop_when_event_set, wait_exponential

from webhook import metrics
from webhook.background import Complaints
from webhook.cluster.client import ApiError, Client
from webhook.cluster.discovery import Resource
from webhook.cluster.presence import Gone, Presence
from webhook.core.values import Json

Key = tuple[str, str]
"""Namespace and name."""
_Kept = TypeVar("_Kept")

WATCH_SECONDS = 25
"""Each watch is renewed after this long, which bounds how long a silent connection goes unnoticed."""

_RETRY_SECONDS = {401: 5.0, 404: 3.0, 410: 0.1, 429: 2.0}
_PROMPT_SECONDS = 0.5
_MAX_REFUSED_SECONDS = 120
"""A refusal soon after an install ends by itself; one that lasts should not fill the audit log."""


def _whole(obj: Json) -> Json:
    return obj


class Watch(Generic[_Kept]):
    """Keeps what `project` returns for each object, and calls `changed` with its old and new form.

    After any error it lists again: that covers a 410, and an API server restored from a backup.
    A resource given by its name is followed from version to version, and has no objects while it is gone.
    """

    def __init__(
        self,
        client: Client,
        resource: Resource | str,
        changed: Callable[[Key, _Kept | None, _Kept | None], None] = lambda *_: None,
        *,
        namespace: str | None = None,
        name: str | None = None,
        project: Callable[[Json], _Kept | None] = _whole,
        listed: Callable[[], None] = lambda: None,
        expected: tuple[int, ...] = (),
        seconds: int = WATCH_SECONDS,
        metadata_only: bool = False,
        purpose: str = "metadata",
    ) -> None:
        self.objects: dict[Key, _Kept] = {}
        self.synced = False
        """It has listed at least once."""
        self.up = False
        self.failure: Exception | None = None
        self._client, self._resource, self._namespace = client, resource, namespace
        self._selector = name and f"metadata.name={name}"
        self._changed, self._project, self._listed = changed, project, listed
        self._expected, self._seconds = expected, seconds
        self._stopped = threading.Event()
        self.label = resource if isinstance(resource, str) else resource.name + (f"/{name}" if name else "")
        self.label += f"/{purpose}" * metadata_only
        self._metadata_only = metadata_only
        self._presence = Presence(client, resource if isinstance(resource, str) else resource.name)
        self._set_up(False)

    @property
    def only(self) -> _Kept | None:
        """The object of a watch by name."""
        return next(iter(self.objects.copy().values()), None)

    @property
    def tried(self) -> bool:
        return self.synced or self.failure is not None

    def start(self) -> None:
        threading.Thread(target=self._run, daemon=True).start()

    def stop(self) -> None:
        if not self._stopped.is_set():
            self._stopped.set()
            metrics.WATCH_UP.remove(self.label)

    def _set_up(self, up: bool) -> None:
        self.up = up
        if not self._stopped.is_set():
            metrics.WATCH_UP.labels(self.label).set(up)

    def _run(self) -> None:
        complaints = Complaints("watch", "cannot watch", resource=self.label)

        def failed(error: BaseException | None) -> int:
            assert isinstance(error, Exception)
            status = error.status if isinstance(error, ApiError) else 0
            self.failure = error
            self._set_up(False)
            if status != 410 and status not in self._expected:
                complaints.report(error)
            return status

        while_refused = Retrying(
            retry=retry_if_exception(lambda error: isinstance(error, ApiError) and error.status == 403),
            before_sleep=lambda state: failed(state.outcome and state.outcome.exception()),  # type: ignore[arg-type]
            wait=wait_exponential(2, _MAX_REFUSED_SECONDS),
            sleep=self._pause,
            stop=stop_when_event_set(self._stopped),
            reraise=True,
        )
        while not self._stopped.is_set():
            try:
                while_refused(self.follow)
            except Exception as error:
                first, status = self.failure is None, failed(error)
                # A CRD that has just come, gone or changed its version is soon settled.
                self._pause(_PROMPT_SECONDS if first and status == 404 else _RETRY_SECONDS.get(status, 1.0))

    def _pause(self, seconds: float) -> None:
        self._stopped.wait(seconds * random.uniform(0.7, 1))

    def follow(self) -> None:
        if self._stopped.is_set():
            return
        resource = self._once_served() if isinstance(self._resource, str) else self._resource
        if resource is None:
            return
        path = resource.path(self._namespace)
        version = self._list(path)
        while not self._stopped.is_set():
            query = {"fieldSelector": self._selector, "resourceVersion": version}
            for event in self._client.watch(path, self._seconds, self._metadata_only, **query):
                if self._stopped.is_set():
                    return
                obj = event["object"]
                version = obj["metadata"]["resourceVersion"]
                if event["type"] != "BOOKMARK":
                    self._put(_key(obj), None if event["type"] == "DELETED" else self._project(obj))
            self._stopped.wait(0.05)  # A server that ends each watch at once must not make this spin.

    def _once_served(self) -> Resource | None:
        """Stay up, with no objects, for as long as the resource is gone. Return None if stopped."""
        while not self._stopped.is_set():
            found = self._presence.locate()
            if not isinstance(found, Gone):
                self._set_up(False)
                return found
            if not self.up:
                self._complete(set(self.objects))
            if self._presence.gets_defined(found):
                self._set_up(False)
            self._stopped.wait(0.05)
        return None

    def _list(self, path: str) -> str:
        gone = set(self.objects)
        version = ""
        for page in self._client.pages(path, self._metadata_only, fieldSelector=self._selector):
            version = page["metadata"]["resourceVersion"]
            for obj in page["items"]:
                gone.discard(_key(obj))
                self._put(_key(obj), self._project(obj))
        self._complete(gone)
        return version

    def _complete(self, gone: set[Key]) -> None:
        for key in gone:
            self._put(key, None)
        self.synced, self.failure = True, None
        self._set_up(True)
        self._listed()

    def _put(self, key: Key, new: _Kept | None) -> None:
        old = self.objects.get(key)
        if new != old:
            if new is None:
                del self.objects[key]
            else:
                self.objects[key] = new
            self._changed(key, old, new)


def _key(obj: Json) -> Key:
    return sys.intern(obj["metadata"].get("namespace", "")), obj["metadata"]["name"]
