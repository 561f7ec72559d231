"""A way to keep one of a peer's requests waiting."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

from tests.peers.waiting import PATIENCE


class Gate:
    """Stops a peer in the middle of its work, so that a race has one known order."""

    def __init__(self) -> None:
        self._open, self._reached = threading.Event(), threading.Event()
        self._open.set()

    @contextmanager
    def shut(self) -> Iterator[None]:
        self._reached.clear()
        self._open.clear()
        try:
            yield
        finally:
            self._open.set()

    def go_through(self) -> None:
        self._reached.set()
        self._open.wait()

    def wait_until_reached(self, what: str) -> None:
        if not self._reached.wait(PATIENCE):
            raise TimeoutError(f"waited {PATIENCE} s for {what}")
