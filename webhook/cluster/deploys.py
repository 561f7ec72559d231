"""The deploys that this replica has seen of workloads with a note of Git's count.

A deploy in an outage can drop or adopt the count with no write, and leave the note wrong. So a replica hands
back only the count of a workload that it has seen deployed.
"""

from threading import Lock

from cachetools import LRUCache, TTLCache

from webhook.core.decision import Deploy

_MAX_WORKLOADS = 20_000
_LATELY_SECONDS = 60
"""A deploy that changes both a workload and its autoscaler writes the two within this."""


class Deploys:
    """A workload that is forgotten gets no hand-back, as with no webhook."""

    def __init__(self) -> None:
        self._seen: LRUCache[int, None] = LRUCache(_MAX_WORKLOADS)
        self._lately: TTLCache[int, Deploy] = TTLCache(_MAX_WORKLOADS, _LATELY_SECONDS)
        self._lock = Lock()

    def note(self, subject: tuple[str, str, str], deploy: Deploy, dry_run: bool) -> None:
        """A dry run that changes no note is all that Flux and Argo CD send while Git stays the same."""
        key = hash(subject)
        with self._lock:
            if not (dry_run and deploy.changed):
                self._seen[key] = None
            if not dry_run:
                self._lately[key] = deploy

    def last(self, subject: tuple[str, str, str]) -> Deploy | None:
        """Of one that was not just now, it is only known that there was one."""
        key = hash(subject)
        with self._lock:
            return self._lately.get(key, Deploy()) if key in self._seen else None
