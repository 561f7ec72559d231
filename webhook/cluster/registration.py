"""Keeping the webhook configuration in step with the policy and the certificate.

The chart creates and deletes the configuration, and leaves out the fields written here. So each field has
one writer, and there is nothing for Helm, Flux or Argo CD to fight over.

A deleted configuration is not made again, so that deleting it switches the webhook off until the next
upgrade or sync.
"""

import base64
import copy
import time
from collections.abc import Callable, Sequence

from webhook import logs, metrics
from webhook.background import Complaints, Expected, Loop
from webhook.cluster import discovery, traffic
from webhook.cluster.cel import literal
from webhook.cluster.client import ApiError, Client, losing_a_race
from webhook.cluster.discovery import WEBHOOK_CONFIGURATIONS
from webhook.cluster.fail_closed import left_out
from webhook.cluster.traffic import Traffic
from webhook.cluster.watch import Watch
from webhook.core.holds import TRIAL_MANAGER
from webhook.core.rules import Policy
from webhook.core.values import Json

NAMED, ANY = "named.fieldkeeper.io", "any.fieldkeeper.io"
OUTAGE, IGNORED = "outage.fieldkeeper.io", "ignore.fieldkeeper.io"
CONDITION = "fieldkeeper"

_FURTHER = "fieldkeeper.io/part-"
_NO_TRIAL = (
    f"!(has(request.options.fieldManager) && request.options.fieldManager == {literal(TRIAL_MANAGER)}"
    " && request.dryRun)"
)
_NOT_TERMINATING = "(oldObject == null || !has(oldObject.metadata.deletionTimestamp))"
"""No such object is touched, and under `failurePolicy: Fail` an outage would block its finalizers."""
OF_INTEREST = f"{_NO_TRIAL} && {_NOT_TERMINATING}"
"""The start of each entry's condition."""
_DISCOVERY_SECONDS = 3


class Registration:
    def __init__(
        self,
        client: Client,
        name: str,
        bundle: Callable[[bytes], bytes | None],
        autoscaled: Callable[[], list[str]],
    ) -> None:
        """`bundle` is given the current caBundle, and returns what it should be or None to leave it."""
        self._client, self._name, self._bundle, self._autoscaled = client, name, bundle, autoscaled
        self._loop = Loop(
            self._step, 1, Complaints("registration", "cannot update the webhook configuration")
        )
        self._watch: Watch[Json] = Watch(client, WEBHOOK_CONFIGURATIONS, self._loop.wake, name=name)
        self._policy: Policy | None = None
        self._groups: list[str] = []
        self._discovered = 0.0
        self._plan: tuple[Policy, list[str], list[str], dict[str, Traffic]] | None = None
        self._streak, self._written = 0, 0.0
        self.refusal: str | None = None
        """Why the API server did not take the last change."""
        self.fault: str | None = "the webhook configuration is not read yet"
        self.wake, self.stop = self._loop.wake, self._loop.stop

    def start(self) -> None:
        metrics.REGISTRATION_CURRENT.set(0)
        self._watch.start()
        self._loop.start()

    def follow(self, policy: Policy) -> None:
        if names := left_out(policy):
            logs.log("warning", "too many rules have outage: refuse, so these are not guarded", rules=names)
        self._policy, self._streak = policy, 0
        self._loop.wake()

    def client_config(self) -> Json:
        """How the API server reaches the webhook, or None while there is no configuration."""
        entries = (self._watch.only or {}).get("webhooks")
        return entries[0]["clientConfig"] if entries else None

    def entry(self, name: str) -> Json:
        return next((e for e in (self._watch.only or {}).get("webhooks") or () if e["name"] == name), None)

    def blocked(self) -> str | None:
        """Say why the API server sends nothing. A refused edit leaves the earlier rules in force."""
        registered = any((self.entry(name) or {}).get("rules") for name in (NAMED, ANY))
        return None if registered else self.refusal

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
            self.refusal = self.fault = None
            return
        self.fault = self.refusal or "the webhook configuration does not follow the policy yet"
        # Replicas of two versions can want different things; they must not take turns at full speed.
        since = time.monotonic() - self._written
        self._streak = self._streak if since < 10 else 0
        if self._streak < 8 or since > 4:
            self._streak, self._written = self._streak + 1, time.monotonic()
            try:
                self._write(wanted)
            except ApiError as error:
                if not 400 <= error.status < 500:
                    raise
                self.refusal = self.fault = f"the API server refuses the webhook configuration: {error}"
                # The certificate must not wait for rules that are refused.
                if (trusting := self._trusting(current)) not in (current, wanted):
                    self._write(trusting)
                raise Expected(self.refusal) from None

    def _write(self, wanted: Json) -> None:
        with losing_a_race():
            self._client.update(WEBHOOK_CONFIGURATIONS.path(name=self._name), wanted)
            logs.log("info", "updated the webhook configuration", name=self._name)

    def _trusting(self, current: Json) -> Json:
        wanted = copy.deepcopy(current)
        entries = {entry["name"]: entry for entry in wanted.get("webhooks") or ()}
        if NAMED not in entries:
            raise Expected(f"MutatingWebhookConfiguration {self._name} has no entry {NAMED}")
        present = ca_bundle(entries[NAMED]["clientConfig"])
        # An upgrade of the chart may have added an entry, which has no bundle yet.
        bundle = self._bundle(present) or present
        for entry in entries.values() if bundle else ():
            entry["clientConfig"]["caBundle"] = base64.b64encode(bundle).decode()
        return wanted

    def _wanted(self, current: Json) -> Json:
        wanted = self._trusting(current)
        entries = {entry["name"]: entry for entry in wanted["webhooks"]}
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
        given = policy, self._groups, self._autoscaled()
        if not self._plan or self._plan[:3] != given:
            self._plan = (*given, plans(*given))
        return self._plan[3]


def plans(policy: Policy, groups: list[str], autoscaled: Sequence[str] = ()) -> dict[str, Traffic]:
    """By the name of the entry."""
    named, others = traffic.plan(policy, groups)
    outage = traffic.fail_closed_plan(policy, groups, autoscaled)
    return {NAMED: named, ANY: others, OUTAGE: outage, IGNORED: traffic.ignore_plan(policy, groups)}


def ca_bundle(client_config: Json) -> bytes:
    return base64.b64decode(client_config.get("caBundle") or "")


def _register(entry: Json, plan: Traffic, selector: Json) -> None:
    entry.pop("rules", None)
    if plan.rules:
        entry["rules"] = plan.rules
    ours = [{"name": CONDITION, "expression": f"{OF_INTEREST} && {plan.condition}"}]
    ours += [{"name": f"{_FURTHER}{index}", "expression": each} for index, each in enumerate(plan.further)]
    conditions = entry.get("matchConditions") or []
    theirs = [c for c in conditions if c["name"] != CONDITION and not c["name"].startswith(_FURTHER)]
    if ours != [each for each in conditions if each not in theirs]:
        entry["matchConditions"] = theirs + ours
    if entry["name"] == ANY:
        required = [{"key": key, "operator": "Exists"} for key in plan.label_keys]
        expressions = [*selector.get("matchExpressions", ()), *required]
        entry["objectSelector"] = selector | {"matchExpressions": expressions} if expressions else selector
