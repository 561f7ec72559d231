"""Keeping the webhook configuration in step with the policy and the certificate.

The chart creates and deletes the configuration, and leaves out the fields written here. So each field has
one writer, and there is nothing for Helm, Flux or Argo CD to fight over.
"""

import base64
import copy
import time
from collections.abc import Callable

from webhook import logs, metrics
from webhook.background import Complaints, Expected, Loop
from webhook.cluster import discovery, traffic
from webhook.cluster.client import Client, losing_a_race
from webhook.cluster.discovery import WEBHOOK_CONFIGURATIONS
from webhook.cluster.traffic import Traffic
from webhook.cluster.watch import Watch
from webhook.core.policy import Policy
from webhook.core.values import Json

NAMED, ANY = "named.fieldkeeper.io", "any.fieldkeeper.io"
CONDITION = "fieldkeeper"

_DISCOVERY_SECONDS = 3


class Registration:
    def __init__(self, client: Client, name: str, bundle: Callable[[bytes], bytes | None]) -> None:
        """`bundle` is given the current caBundle, and returns what it should be or None to leave it."""
        self._client, self._name, self._bundle = client, name, bundle
        self._loop = Loop(
            self._step, 1, Complaints("registration", "cannot update the webhook configuration")
        )
        self._watch: Watch[Json] = Watch(client, WEBHOOK_CONFIGURATIONS, self._loop.wake, name=name)
        self._policy: Policy | None = None
        self._groups: list[str] = []
        self._discovered = 0.0
        self._plan: tuple[Policy, list[str], dict[str, Traffic]] | None = None
        self._streak, self._written = 0, 0.0
        self.wake, self.stop = self._loop.wake, self._loop.stop

    def start(self) -> None:
        metrics.REGISTRATION_CURRENT.set(0)
        self._watch.start()
        self._loop.start()

    def follow(self, policy: Policy) -> None:
        self._policy, self._streak = policy, 0
        self._loop.wake()

    def client_config(self) -> Json:
        """How the API server reaches the webhook, or None while there is no configuration."""
        entries = (self._watch.only or {}).get("webhooks")
        return entries[0]["clientConfig"] if entries else None

    def _step(self) -> None:
        if not self._watch.synced:
            return
        current = self._watch.only
        if current is None:
            metrics.REGISTRATION_CURRENT.set(0)
            raise Expected(f"there is no MutatingWebhookConfiguration {self._name}")
        wanted = self._wanted(current)
        if wanted != current:  # Another replica may have seen a new group first.
            self._discovered = 0.0
            wanted = self._wanted(current)
        metrics.REGISTRATION_CURRENT.set(wanted == current)
        if wanted == current:
            return
        # Replicas of two versions can want different things; they must not take turns at full speed.
        since = time.monotonic() - self._written
        self._streak = self._streak if since < 10 else 0
        if self._streak < 8 or since > 4:
            self._streak, self._written = self._streak + 1, time.monotonic()
            with losing_a_race():
                self._client.update(WEBHOOK_CONFIGURATIONS.path(name=self._name), wanted)
                logs.log("info", "updated the webhook configuration", name=self._name)

    def _wanted(self, current: Json) -> Json:
        wanted = copy.deepcopy(current)
        entries = {entry["name"]: entry for entry in wanted.get("webhooks") or ()}
        if NAMED not in entries:
            raise Expected(f"MutatingWebhookConfiguration {self._name} has no entry {NAMED}")
        bundle = self._bundle(ca_bundle(entries[NAMED]["clientConfig"]))
        for entry in entries.values() if bundle else ():
            entry["clientConfig"]["caBundle"] = base64.b64encode(bundle or b"").decode()
        for name, plan in self._traffic().items():
            if name in entries:
                _register(entries[name], plan, entries[NAMED].get("objectSelector") or {})
        return wanted

    def _traffic(self) -> dict[str, Traffic]:
        """With no policy the rules stay as they are: another replica may still have one."""
        policy = self._policy
        if policy is None:
            return {}
        if traffic.needs_groups(policy) and time.monotonic() - self._discovered > _DISCOVERY_SECONDS:
            self._groups, self._discovered = sorted(discovery.groups(self._client)), time.monotonic()
        if not self._plan or self._plan[:2] != (policy, self._groups):
            plans = dict(zip((NAMED, ANY), traffic.plan(policy, self._groups), strict=True))
            self._plan = (policy, self._groups, plans)
        return self._plan[2]


def ca_bundle(client_config: Json) -> bytes:
    return base64.b64decode(client_config.get("caBundle") or "")


def _register(entry: Json, plan: Traffic, selector: Json) -> None:
    entry.pop("rules", None)
    if plan.rules:
        entry["rules"] = plan.rules
    ours = {"name": CONDITION, "expression": plan.condition}
    conditions = entry.get("matchConditions") or []
    if ours not in conditions:
        entry["matchConditions"] = [each for each in conditions if each["name"] != CONDITION] + [ours]
    if entry["name"] == ANY:
        required = [{"key": key, "operator": "Exists"} for key in plan.label_keys]
        expressions = [*selector.get("matchExpressions", ()), *required]
        entry["objectSelector"] = selector | {"matchExpressions": expressions} if expressions else selector
