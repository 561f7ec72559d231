"""The holds that audited rules would have made. Audit mode writes nothing, so a replica remembers them."""

import threading
from collections import OrderedDict

from webhook.core.decision import Decision, Request

_MAX_BYTES = 4 * 1024 * 1024
_OVERHEAD_BYTES = 256


class Shadows:
    """By an object's uid. Those that were written longest ago are forgotten first."""

    def __init__(self) -> None:
        self._texts: OrderedDict[str, str] = OrderedDict()
        self._size = 0
        self._lock = threading.Lock()
        self.get = self._texts.get

    def note(self, request: Request, decision: Decision) -> None:
        """Call it for each write that is no dry run."""
        text = decision._shadow
        if text is None or type(uid := request.old["metadata"].get("uid")) is not str:
            return
        with self._lock:
            if uid in self._texts:
                self._size -= _cost(uid, self._texts.pop(uid))
            if text:
                self._texts[uid] = text
                self._size += _cost(uid, text)
            while self._size > _MAX_BYTES:
                self._size -= _cost(*self._texts.popitem(last=False))


def _cost(uid: str, text: str) -> int:
    return len(uid) + len(text) + _OVERHEAD_BYTES
