"""The background write that hands a deployer's value back.

A hand-back is made only once a dry run shows that the webhook is called for it, since the webhook gives the
field's ownership back.
"""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from cachetools import LRUCache
from tenacity import RetryCallState, Retrying, wait_exponential

from webhook import logs, metrics
from webhook.admission.patch import make_patch
from webhook.background import Complaints, Expected, Loop
from webhook.cluster.client import JSON_PATCH, ApiError, Client
from webhook.cluster.counts import scaled_resources
from webhook.cluster.deploys import Deploys
from webhook.cluster.discovery import Resource
from webhook.cluster.events import Events
from webhook.cluster.live import LiveCluster
from webhook.cluster.presence import Gone, Presence
from webhook.core.cluster import ClusterCache
from webhook.core.hand_back import hand_back
from webhook.core.holds import HAND_BACK_MANAGER, HELD, PROBE_MANAGER
from webhook.core.rules import Policy, Rule
from webhook.core.values import Json, metadata_map

_SWEEP_SECONDS = 600
_AGAIN_SECONDS = 3
"""A write that was reviewed just before its condition failed may be stored just after the first look."""
_MAX_SETTLED = 10_000
_PAUSE = wait_exponential(max=60)


class HandBacks:
    """Looks through a namespace when a condition has turned false in it, and through all now and then.

    Every replica does this. The resourceVersion in the patch lets one of them win.
    """

    def __init__(
        self, client: Client, cache: ClusterCache, events: Events | None, policy: Callable[[], Policy]
    ) -> None:
        self._client, self._cache, self._events, self._policy = client, cache, events, policy
        self._due: dict[str | None, list[float]] = {None: [time.monotonic() + _SWEEP_SECONDS]}
        self._attempts: dict[str | None, RetryCallState] = {}
        self._lock = threading.Lock()
        self._settled: LRUCache[str, str] = LRUCache(_MAX_SETTLED)
        """By uid, the resourceVersion at which a workload with no autoscaler had no count to hand back."""
        self.deploys = Deploys()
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
                self._attempts.pop(namespace, None)
            for each in failed:
                self._retry(each)
        if due:
            time.sleep(0.5)  # Many deletions in a row make one look.

    def _retry(self, namespace: str | None) -> None:
        """It is put on the calendar, since no other namespace may wait for it."""
        attempts = self._attempts.setdefault(namespace, RetryCallState(Retrying(), None, (), {}))
        pause = _PAUSE(attempts)
        attempts.prepare_for_next_attempt()
        with self._lock:
            self._due[namespace] = sorted([*self._due.get(namespace, ()), time.monotonic() + pause])[:2]

    def _sweep(self, namespace: str | None) -> set[str | None]:
        """Return where to look again. No failure makes another object or resource wait."""
        policy = self._policy()
        rules = (
            rule for rule in policy.rules if rule.hand_back and not (rule.audit or rule.hand_back_by_scale)
        )
        names = {name for rule in rules for name in rule.resources.patterns}
        names = {name for name in names if self._cache.may_patch(name) is not False}
        names |= {
            name for name in scaled_resources(policy) if self._cache.may_patch(f"{name}/scale") is not False
        }
        failed: set[str | None] = set()

        @contextmanager
        def attempt(where: str | None) -> Iterator[None]:
            try:
                yield
            except Exception as error:
                self._complaints.report(error)
                failed.add(where)

        # Workloads first, so that there are pods for what is handed back next.
        for name in sorted(names, key=lambda name: (not name.endswith(".apps"), name)):
            with attempt(namespace):
                resource = Presence(self._client, name).locate()
                if isinstance(resource, Gone):
                    continue
                for listed in self._client.items(resource.path(namespace), metadata_only=True):
                    if self._may_be_due(resource, listed, policy):
                        with attempt(listed["metadata"].get("namespace")):
                            self._consider(resource, listed, policy)
        return failed

    def _may_be_due(self, resource: Resource, listed: Json, policy: Policy) -> bool:
        """Go by the metadata, so that few objects have to be read."""
        metadata, rules = listed["metadata"], policy.rules_for(resource.name)
        subject = resource.name, metadata.get("namespace", ""), metadata["name"]

        def has_ended(rule: Rule) -> bool:
            return all(self._cache.exists(each.present, *subject) is False for each in rule.watched)

        if '"value":' in _held(listed) and any(has_ended(rule) for rule in rules if rule.hand_back):
            return True
        if (deploy := self.deploys.last(subject)) is None or deploy.kept is not None:
            return deploy is not None
        if self._settled.get(metadata["uid"]) == metadata["resourceVersion"]:
            return False
        return all(has_ended(rule) for rule in (*rules, *policy.autoscalers) if rule.keeps_count)

    def _consider(self, resource: Resource, listed: Json, policy: Policy) -> None:
        namespace, name = listed["metadata"].get("namespace", ""), listed["metadata"]["name"]
        path = resource.path(namespace, name)
        if (obj := self._client.find(path)) is None:
            return
        deploy = self.deploys.last((resource.name, namespace, name))
        if not hand_back(obj, resource.name, policy, self._cache, deploy).fields:
            self._settled[obj["metadata"]["uid"]] = obj["metadata"]["resourceVersion"]
            return
        # A watch may lag behind an object that has just been created again.
        live = LiveCluster(self._client)
        result, fields = hand_back(obj, resource.name, policy, live, deploy)
        if not fields:
            # After a 404 the watch lists again, which brings another look. Other doubts need a retry.
            if doubts := [error for error in live.failures.values() if error.status != 404]:
                raise doubts[0]
            return
        counts = [
            each
            for each in fields
            if each[1] == "spec.replicas" and (each[0].hand_back_by_scale or not each[0].hand_back)
        ]
        try:
            # The webhook gives the field's ownership to the deployer. A write that it missed would leave
            # the field ours, and the deployer's next unforced change in conflict.
            if not (self._scale if counts else self._patch)(path, obj, result):
                raise Expected(f"the webhook is not called for {path}, so its value is not handed back yet")
        except ApiError as error:
            if error.status == 409:
                return self.look(namespace or None)
            if error.status == 404:
                return
            raise
        if counts and counts != fields:
            self.look(namespace or None)
        for rule, address in counts or fields:
            metrics.HANDED_BACK.labels(rule.name).inc()
            logs.log(
                "info", "handed back", resource=resource.name, namespace=namespace, name=name, path=address
            )
            if self._events:
                message = f"handed {address} back to the deployer (rule {rule.name}): its condition has ended"
                self._events.emit(obj, "HandedBack", message)

    def _patch(self, path: str, obj: Json, result: Json) -> bool:
        version = obj["metadata"]["resourceVersion"]
        patch = [{"op": "replace", "path": "/metadata/resourceVersion", "value": version}]
        patch += make_patch(obj, result)
        if _held(self._client.patch(path, patch, JSON_PATCH, dryRun="All")) == _held(obj):
            return False
        self._client.patch(path, patch, JSON_PATCH)
        return True

    def _scale(self, path: str, obj: Json, result: Json) -> bool:
        count, version = result["spec"]["replicas"], obj["metadata"]["resourceVersion"]
        patch = {"metadata": {"resourceVersion": version}, "spec": {"replicas": count}}
        trial = self._client.patch(f"{path}/scale", patch, dryRun="All", fieldManager=PROBE_MANAGER)
        if trial["spec"].get("replicas", 0) == count:
            return False
        self._client.patch(f"{path}/scale", patch, fieldManager=HAND_BACK_MANAGER)
        return True


def _held(obj: Json) -> str:
    return metadata_map(obj, "annotations").get(HELD, "")
