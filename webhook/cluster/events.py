"""Kubernetes Events, rate-limited and sent from a thread of their own."""

import queue
import secrets
import socket
import threading
import time
from datetime import UTC, datetime

from cachetools import TTLCache

from webhook import metrics
from webhook.background import Complaints
from webhook.cluster.client import Client
from webhook.cluster.discovery import EVENTS
from webhook.core.values import Json

REPEAT_SECONDS = 300
"""The same message about the same object is sent once in this time, by each replica."""
PER_SECOND = 5
_BACKLOG = 200
_REMEMBERED = 4096
_MAX_LENGTH = 1024
"""Of a message, and of each text in the backlog."""
WRITER, UNKNOWN_USER = "fieldkeeper.io/writer", "fieldkeeper.io/unknown-user"
"""By these `doctor` and `explain` find the Events about a controller that the policy does not know."""


class Events:
    def __init__(self, client: Client) -> None:
        self._client = client
        self._queue: queue.Queue[tuple[Json, str, str, bool, Json]] = queue.Queue(_BACKLOG)
        self._sent: TTLCache[int, None] = TTLCache(_REMEMBERED, REPEAT_SECONDS)
        self._lock = threading.Lock()
        threading.Thread(target=self._run, daemon=True).start()

    def emit(
        self,
        obj: Json,
        reason: str,
        message: str,
        warning: bool = False,
        unknown_user: tuple[str, str] | None = None,
    ) -> None:
        """Queue an Event. Never blocks. `unknown_user` is a writer, and a user who may be it."""
        metadata = obj["metadata"]
        # An object that is only now being created has no uid, and may have no name.
        if not (metadata.get("uid") or metadata.get("name")):
            return
        subject = metadata.get("uid") or f"{obj.get('kind')}/{metadata.get('namespace')}/{metadata['name']}"
        key = hash((subject, reason, message))
        with self._lock:
            if key in self._sent or self._queue.full():
                return metrics.EVENTS_DROPPED.inc()
            self._sent[key] = None
            about = {"apiVersion": obj.get("apiVersion"), "kind": obj.get("kind")}
            about |= {key: metadata[key] for key in ("namespace", "name", "uid") if key in metadata}
            about = {key: text[:_MAX_LENGTH] for key, text in about.items() if isinstance(text, str)}
            marks = {}
            if unknown_user:
                facts = {WRITER: unknown_user[0], UNKNOWN_USER: unknown_user[1][:_MAX_LENGTH]}
                marks = {"labels": {UNKNOWN_USER: "true"}, "annotations": facts}
            self._queue.put_nowait((about, reason, message[:_MAX_LENGTH], warning, marks))

    def _run(self) -> None:
        complaints = Complaints("event", "cannot send an Event")
        while True:
            about, reason, message, warning, marks = self._queue.get()
            now = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
            event = {
                "metadata": {"name": f"fieldkeeper.{secrets.token_hex(8)}"} | marks,
                "involvedObject": about,
                "reason": reason,
                "message": message,
                "type": "Warning" if warning else "Normal",
                "source": {"component": "fieldkeeper"},
                "reportingComponent": "fieldkeeper",
                "reportingInstance": socket.gethostname(),
                "firstTimestamp": now,
                "lastTimestamp": now,
                "count": 1,
            }
            try:
                self._client.create(EVENTS.path(about.get("namespace") or "default"), event)
            except Exception as error:
                complaints.report(error)
            time.sleep(1 / PER_SECOND)
