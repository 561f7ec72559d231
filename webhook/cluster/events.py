"""Kubernetes Events, rate-limited and sent from a thread of their own."""

import queue
import secrets
import socket
import threading
import time
from collections import OrderedDict
from datetime import UTC, datetime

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


class Events:
    def __init__(self, client: Client) -> None:
        self._client = client
        self._queue: queue.Queue[tuple[Json, str, str, bool]] = queue.Queue(_BACKLOG)
        self._sent: OrderedDict[int, float] = OrderedDict()
        self._lock = threading.Lock()
        threading.Thread(target=self._run, daemon=True).start()

    def emit(self, obj: Json, reason: str, message: str, warning: bool = False) -> None:
        """Queue an Event about an object. Never blocks."""
        metadata = obj["metadata"]
        if not metadata.get("uid"):  # It is only now being created.
            return
        key, now = hash((metadata["uid"], reason, message)), time.monotonic()
        with self._lock:
            if now - self._sent.get(key, -REPEAT_SECONDS) < REPEAT_SECONDS or self._queue.full():
                return metrics.EVENTS_DROPPED.inc()
            self._sent[key] = now
            self._sent.move_to_end(key)
            if len(self._sent) > _REMEMBERED:
                self._sent.popitem(last=False)
            about = {"apiVersion": obj.get("apiVersion"), "kind": obj.get("kind")}
            about |= {key: metadata[key] for key in ("namespace", "name", "uid") if key in metadata}
            self._queue.put_nowait((about, reason, message, warning))

    def _run(self) -> None:
        complaints = Complaints("event", "cannot send an Event")
        while True:
            about, reason, message, warning = self._queue.get()
            now = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
            event = {
                "metadata": {"name": f"fieldkeeper.{secrets.token_hex(8)}"},
                "involvedObject": about,
                "reason": reason,
                "message": message[:1024],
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
