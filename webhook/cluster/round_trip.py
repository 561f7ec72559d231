"""Whether the API server reaches the webhook: a dry run that the chart's probe entry sends to a replica."""

from collections.abc import Callable

import orjson

from webhook import logs, metrics
from webhook.background import Complaints, Loop
from webhook.cluster.client import MANAGER, ApiError, Client
from webhook.cluster.discovery import CONFIG_MAPS
from webhook.core.holds import PROBE
from webhook.core.values import Json, metadata_map

ENTRY = "probe.fieldkeeper.io"

_STEP_SECONDS = 5
_CALM_STEPS = 6
"""After an answer, so many steps pass before the next try."""


def ask(client: Client, config_map: str) -> Json:
    """Return the status of the replica that answers, or None. The account may update that ConfigMap."""
    metadata = {"name": config_map, "labels": {PROBE: "true"}, "annotations": {PROBE: "?"}}
    query: dict[str, object] = {"dryRun": "All", "fieldManager": MANAGER}
    found = client.call("PUT", CONFIG_MAPS.path(client.namespace, config_map), query, {"metadata": metadata})
    answer = metadata_map(found, "annotations").get(PROBE, "?")
    return None if answer == "?" else orjson.loads(answer)


class RoundTrip:
    """Under `failurePolicy: Ignore` nothing else shows a firewall, or a caBundle that does not fit."""

    def __init__(self, client: Client, config_map: str, is_due: Callable[[], bool]) -> None:
        self._client, self._config_map, self._is_due = client, config_map, is_due
        self._pause = self._failures = 0
        self.loop = Loop(self._step, _STEP_SECONDS, Complaints("registration", "cannot try a round trip"))

    def _step(self) -> None:
        self._pause -= 1
        if self._pause > 0 or not self._is_due():
            return
        try:
            cause = None if ask(self._client, self._config_map) else "a dry run went through without it"
        except ApiError as error:
            cause = str(error)
        metrics.REACHABLE.labels(ENTRY).set(not cause)
        self._pause, self._failures = (0, self._failures + 1) if cause else (_CALM_STEPS, 0)
        # The first failures may be those of a Service that has no endpoint yet.
        if self._failures % (2 * _CALM_STEPS) == 3:
            logs.log("warning", "the API server does not reach the webhook", cause=cause)
