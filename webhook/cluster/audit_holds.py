"""The holds that audited rules would have made. Audit mode writes nothing, so a replica remembers them."""

from threading import Lock

from cachetools import LRUCache

from webhook.core.decision import Decision, Request

_MAX_BYTES = 4 * 1024 * 1024
_MAX_UID_LENGTH = 64
_OVERHEAD_BYTES = 256


class AuditHolds:
    """By an object's uid."""

    def __init__(self) -> None:
        self._texts: LRUCache[str, str] = LRUCache(_MAX_BYTES, lambda text: len(text) + _OVERHEAD_BYTES)
        self._lock = Lock()

    def get(self, uid: str) -> str | None:
        with self._lock:
            return self._texts.get(uid)

    def note(self, request: Request, decision: Decision) -> None:
        """Call it for each write that is no dry run."""
        if decision.audit_holds is None:
            return
        uid = request.old["metadata"].get("uid")
        if type(uid) is str and len(uid) <= _MAX_UID_LENGTH:
            with self._lock:
                if decision.audit_holds:
                    self._texts[uid] = decision.audit_holds
                else:
                    self._texts.pop(uid, None)
