"""Polling that stays cheap when a hundred stories wait at once."""

import time
from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")

# For a step that is bound to come, on a machine that may be very busy.
PATIENCE = 300
# For an outcome that is due within seconds.
PROMPTLY = 45
_PAUSE = 0.5


def until(condition: Callable[[], T], what: str) -> T:
    deadline = time.monotonic() + PATIENCE
    while not (result := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {PATIENCE} s for {what}")
        time.sleep(_PAUSE)
    return result


def settled(read: Callable[[], T], wanted: T, lasting: float = 3, timeout: float = PROMPTLY) -> T:
    """`wanted`, once `read` has given nothing else for `lasting` seconds; or else the last other reading."""
    deadline, since = time.monotonic() + timeout, None
    while True:
        reading, now = read(), time.monotonic()
        if reading != wanted:
            since = None
            if now > deadline:
                return reading
        elif since is None:
            since = now
        elif now - since >= lasting:
            return reading
        time.sleep(_PAUSE)
