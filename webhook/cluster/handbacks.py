"""The background write that hands a deployer's value back."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from webhook import logs, metrics
from webhook.admission.patch import make_patch
from webhook.background import Complaints, Expected, Loop
from webhook.cluster import discovery
from webhook.cluster.client import JSON_PATCH, ApiError, Client
from webhook.cluster.discovery import Resource
from webhook.cluster.events import Events
from webhook.cluster.live import LiveWorld
from webhook.core.conditions import World
from webhook.core.handback import hand_back
from webhook.core.holds import HELD
from webhook.core.policy import Policy
from webhook.core.values import Json, metadata_map

_SWEEP_SECONDS = 600
_AGAIN_SECONDS = 3
"""A write that was reviewed just before its condition failed may be stored just after the first look."""
_MAX_RETRY_SECONDS = 60


class HandBacks:
    """Looks through a namespace when a condition has turned false in it, and through all now and then.

    Every replica does this. The resourceVersion in the patch lets one of them win.
    """

    def __init__(
        self, client: Client, world: World, events: Events | None, policy: Callable[[], Policy]
    ) -> None:
        self._client, self._world, self._events, self._policy = client, world, events, policy
        self._due: dict[str | None, list[float]] = {None: [time.monotonic() + _SWEEP_SECONDS]}
        self._pauses: dict[str | None, float] = {}
        self._lock = threading.Lock()
        self._complaints = Complaints("hand-back", "cannot hand a value back")
        self.loop = Loop(self._step, 1, self._complaints)

    def look(self, namespace: str | None) -> None:
        now = time.monotonic()
        with self._lock:
            self._due[namespace] = [now, now + _AGAIN_SECONDS]
        self.loop.wake()

    def _step(self) -> None:
        now = time.monotonic()
        with self._lock:
            due = [namespace for namespace, times in self._due.items() if times[0] <= now]
            for namespace in due:
                if later := [each for each in self._due.pop(namespace) if each > now]:
                    self._due[namespace] = later
            self._due.setdefault(None, [now + _SWEEP_SECONDS])
        for namespace in [None] if None in due else due:
            failed = self._sweep(namespace)
            if namespace not in failed:
                self._pauses.pop(namespace, None)
            for each in failed:
                self._retry(each)
        if due:
            time.sleep(0.5)  # Many deletions in a row make one look.

    def _retry(self, namespace: str | None) -> None:
        pause = self._pauses[namespace] = min(self._pauses.get(namespace, 0.5) * 2, _MAX_RETRY_SECONDS)
        with self._lock:
            self._due[namespace] = sorted([*self._due.get(namespace, ()), time.monotonic() + pause])[:2]

    def _sweep(self, namespace: str | None) -> set[str | None]:
        """Return where to look again. No failure makes another object or resource wait."""
        policy = self._policy()
        rules = [rule for rule in policy.rules if rule.hand_back and not rule.audit]
        failed: set[str | None] = set()

        @contextmanager
        def attempt(where: str | None) -> Iterator[None]:
            try:
                yield
            except Exception as error:
                self._complaints.report(error)
                failed.add(where)

        for name in sorted({name for rule in rules for name in rule.resources.patterns}):
            with attempt(namespace):
                resource = discovery.resolve(self._client, name)
                for listed in self._client.items(resource.path(namespace), metadata_only=True):
                    if '"value":' in _held(listed):
                        with attempt(listed["metadata"].get("namespace")):
                            self._consider(resource, listed, policy)
        return failed

    def _consider(self, resource: Resource, listed: Json, policy: Policy) -> None:
        namespace, name = listed["metadata"].get("namespace", ""), listed["metadata"]["name"]
        asked = [each for rule in policy.rules_for(resource.name) if rule.hand_back for each in rule.watched]
        if all(self._world.exists(each, resource.name, namespace, name) is not False for each in asked):
            return
        path = resource.path(namespace, name)
        obj = self._client.find(path)
        if obj is None or not hand_back(obj, resource.name, policy, self._world).fields:
            return
        # A watch may lag behind an object that has just been created again.
        result, fields = hand_back(obj, resource.name, policy, LiveWorld(self._client))
        if not fields:
            return
        version = {
            "op": "replace",
            "path": "/metadata/resourceVersion",
            "value": obj["metadata"]["resourceVersion"],
        }
        patch = [version, *make_patch(obj, result)]
        try:
            # The webhook ends the hold and gives the field's ownership to the deployer. A write that it
            # missed would leave the field ours, and the deployer's next unforced change in conflict.
            if _held(self._client.patch(path, patch, JSON_PATCH, dryRun="All")) == _held(obj):
                raise Expected(f"the webhook is not called for {path}, so its value is not handed back yet")
            self._client.patch(path, patch, JSON_PATCH)
        except ApiError as error:
            if error.status == 409:
                return self.look(namespace or None)
            if error.status == 404:
                return
            raise
        for rule, address in fields:
            metrics.HANDED_BACK.labels(rule.name).inc()
            logs.log(
                "info", "handed back", resource=resource.name, namespace=namespace, name=name, path=address
            )
            if self._events:
                message = f"handed {address} back to the deployer (rule {rule.name}): its condition has ended"
                self._events.emit(obj, "HandedBack", message)


def _held(obj: Json) -> str:
    return metadata_map(obj, "annotations").get(HELD, "")
