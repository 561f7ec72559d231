"""The write that shows the end of a manual hold.

The hold ends by the clock, with or without it. But Argo CD and kapp look at an object again only once it has
changed. So the object is sent back as it is, and the webhook marks the record as ended.
"""

import time
from contextlib import suppress
from datetime import datetime
from functools import partial

from cachetools import TTLCache

from webhook.background import Complaints, Loop
from webhook.cluster import discovery
from webhook.cluster.client import Client, losing_a_race
from webhook.cluster.watch import Key, Watch
from webhook.core.holds import HELD, decode, is_ignored
from webhook.core.rules import Policy
from webhook.core.values import Json, annotation

_AGAIN_SECONDS = 15
"""After a write that has changed nothing, as when another replica's clock is behind."""
_MAX_TRIES = 8
_REMEMBERED = 4096


class Expiry:
    """Every replica does this. The resourceVersion lets one of them win."""

    def __init__(self, client: Client) -> None:
        self._client, self._complaints = client, Complaints("expiry", "cannot mark a manual hold as ended")
        self._watches: dict[tuple[str, int], Watch[float]] = {}
        self._tries: TTLCache[tuple[str, Key, float], tuple[int, float]] = TTLCache(_REMEMBERED, 3600)
        self.loop = Loop(self._step, 1, self._complaints)

    def follow(self, policy: Policy) -> None:
        offers = (rule for rule in policy.rules if rule.manual and not rule.audit)
        wanted = {
            (name, rule.longest) for rule in offers for name in rule.resources.patterns if name != "secrets"
        }
        for each in self._watches.keys() - wanted:
            self._watches.pop(each).stop()
        for name, longest in wanted - self._watches.keys():
            watch = Watch(
                self._client, name, project=partial(_end, longest), metadata_only=True, purpose="manual"
            )
            self._watches[name, longest] = watch
            watch.start()

    def _step(self) -> None:
        now = time.time()
        for (name, _), watch in list(self._watches.items()):
            for key, end in watch.objects.copy().items():
                tries, due = self._tries.get((name, key, end), (0, end))
                if due <= now and tries < _MAX_TRIES:
                    self._tries[name, key, end] = tries + 1, now + _AGAIN_SECONDS
                    self._send_back(name, key)

    def _send_back(self, name: str, key: Key) -> None:
        try:
            path = discovery.resolve(self._client, name).path(*key)
            if obj := self._client.find(path):
                with losing_a_race():
                    self._client.update(path, obj)
        except Exception as error:
            self._complaints.report(error)


def _end(longest: int, obj: Json) -> float | None:
    """Return when an object's manual hold ends, if it has one that is not marked as ended."""
    text = annotation(obj, HELD) or ""
    if '"manual":' in text and not is_ignored(obj):
        with suppress(ValueError, KeyError, OverflowError):
            record = decode(text)[0].manual
            since, until = (datetime.fromisoformat(record[key]).timestamp() for key in ("since", "until"))
            return min(until, since + longest + 1)
    return None
