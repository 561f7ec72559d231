"""The policy from a ConfigMap, and the last good one for when an edit is bad."""

import time
from collections.abc import Callable

from webhook import logs, metrics
from webhook.background import Complaints, Loop
from webhook.cluster.client import Client, losing_a_race
from webhook.cluster.discovery import CONFIG_MAPS
from webhook.cluster.events import Events
from webhook.cluster.policy_log import log_warning
from webhook.cluster.watch import Watch
from webhook.core.digests import short_digest
from webhook.core.rules import Policy
from webhook.core.values import Json
from webhook.policy import PolicyError, parse_policy

KEY = "policy.yaml"

_REMINDER_SECONDS = 300


def policy_text(config_map: Json) -> str | None:
    text: str | None = ((config_map or {}).get("data") or {}).get(KEY)
    return text


def fingerprint(text: str | None) -> str | None:
    return text and short_digest(text.encode(), 9)


class PolicySource:
    """The last good policy has a ConfigMap of its own, so that saving it fights with no deployer."""

    def __init__(
        self,
        client: Client,
        name: str,
        last_good: str | None,
        events: Events | None,
        use: Callable[[Policy], None],
    ) -> None:
        self.ready = False
        self._client, self._name, self._last_good_name = client, name, last_good
        self._events, self._use = events, use
        self._loop = Loop(self._step, 5, Complaints("policy", "cannot save the last good policy"))
        self._source = self._watch(name)
        self._last_good = self._watch(last_good) if last_good else None
        self.in_force: str | None = None
        self._examined: tuple[str | None] | None = None
        self._fault: str | None = None
        self._reported = 0.0
        metrics.set_policy_state("none")

    def _watch(self, name: str) -> Watch[Json]:
        wake, namespace = self._loop.wake, self._client.namespace
        return Watch(self._client, CONFIG_MAPS, wake, namespace=namespace, name=name, listed=wake)

    def start(self) -> None:
        self._source.start()
        if self._last_good:
            self._last_good.start()
        self._loop.start()

    def _step(self) -> None:
        if not self._source.synced:
            return
        config_map = self._source.only
        text = policy_text(config_map)
        if (text,) != self._examined:
            self._examined, self._fault, self._reported = (text,), self._try(text), 0.0
        if self._fault and self.in_force is None and self._last_good:
            if not self._last_good.tried:
                return
            self._try(policy_text(self._last_good.only))
        metrics.set_policy_state("current" if not self._fault else "stale" if self.in_force else "none")
        self.ready = True
        if not self._fault:
            self._save()
        elif not self._reported or time.monotonic() - self._reported > _REMINDER_SECONDS:
            self._complain(config_map, self._fault)

    def _try(self, text: str | None) -> str | None:
        """Put a policy in force, or return what is wrong with it."""
        if text is None:
            return f"ConfigMap {self._name} is missing or has no key {KEY}"
        if text != self.in_force:
            try:
                policy = parse_policy(text, KEY, log_warning)
            except PolicyError as error:
                return str(error)
            self._use(policy)
            self.in_force = text
            logs.log("info", "policy in force", rules=len(policy.rules))
        return None

    def _complain(self, config_map: Json, fault: str) -> None:
        self._reported = time.monotonic()
        effect = (
            "the last good policy stays in force" if self.in_force else "every write is allowed unchanged"
        )
        metrics.ERRORS.labels("policy").inc()
        logs.log("error", f"bad policy: {effect}", configMap=self._name, cause=fault)
        if self._events and config_map:
            about = config_map | {"apiVersion": "v1", "kind": "ConfigMap"}
            self._events.emit(about, "BadPolicy", f"{effect}: {fault}", warning=True)

    def _save(self) -> None:
        saved = self._last_good.only if self._last_good else None
        if saved is None or policy_text(saved) == self.in_force:
            return
        # A replica that lags must not write an older policy over a newer one.
        if (
            policy_text(self._client.find(CONFIG_MAPS.path(self._client.namespace, self._name)))
            == self.in_force
        ):
            with losing_a_race():
                path = CONFIG_MAPS.path(self._client.namespace, self._last_good_name)
                self._client.update(path, saved | {"data": {KEY: self.in_force}})
