"""Writing lines to a descriptor that may not be read, without ever waiting for it."""

import os
import select
import stat
import threading
from collections import deque
from collections.abc import Callable
from contextlib import suppress

from webhook import metrics

MAX_BACKLOG_BYTES = 4 * 1024 * 1024
PATIENCE_SECONDS = 2.0
"""How long an exit waits for a reader that takes nothing."""


class Outlet:
    """A line is written at once if that cannot block. Otherwise a thread writes it, in its turn.

    The descriptor stays blocking: that mode is shared with every process that has inherited it.
    """

    def __init__(self, descriptor: int, notice: Callable[[int], bytes]) -> None:
        """`notice` makes the line that stands for a number of dropped ones."""
        self._descriptor, self._notice = descriptor, notice
        self._lock = threading.RLock()  # A finalizer's warning can be logged from inside a write.
        self._changed = threading.Condition(self._lock)
        self._backlog: deque[bytes] = deque()
        self._waiting = self._dropped = 0
        self._thread: threading.Thread | None = None
        self._poll, self._at_once = None, 0
        with suppress(OSError, AttributeError):  # It is closed, or the system has no poll.
            if stat.S_ISREG(os.fstat(descriptor).st_mode):
                self._at_once = MAX_BACKLOG_BYTES
            elif not os.isatty(descriptor):
                # A pipe or socket that is ready takes this much. A terminal promises one byte.
                self._poll, self._at_once = select.poll(), select.PIPE_BUF
                self._poll.register(descriptor, select.POLLOUT)

    def write(self, line: bytes) -> None:
        with self._lock:
            if not self._backlog and len(line) <= self._at_once and (not self._poll or self._poll.poll(0)):
                try:
                    line = line[os.write(self._descriptor, line) :]
                except BlockingIOError:
                    pass
                except OSError:  # A full disk or a closed pipe must not fail a review.
                    return metrics._LOG_LINES_DROPPED.inc()
                if not line:
                    return
            # Once lines are dropped, all are until the notice, so that it stands where they are missing.
            if self._backlog and (self._dropped or self._waiting + len(line) > MAX_BACKLOG_BYTES):
                self._dropped += 1
                return metrics._LOG_LINES_DROPPED.inc()
            self._queue(line)
            if self._thread is None:
                self._thread = threading.Thread(target=self._run, daemon=True)
                self._thread.start()

    def flush(self) -> None:
        """Wait for the backlog, for as long as the reader makes progress."""
        with self._lock:
            while self._backlog and self._changed.wait(PATIENCE_SECONDS):
                pass

    def _queue(self, line: bytes) -> None:
        self._backlog.append(line)
        self._waiting += len(line)
        self._changed.notify_all()

    def _run(self) -> None:
        while True:
            with self._lock:
                self._changed.wait_for(lambda: self._backlog)
                # Many at a time: on a busy server, this thread waits for the interpreter after each write.
                lines = list(self._backlog)
            self._send(b"".join(lines))
            with self._lock:
                for _ in lines:
                    self._waiting -= len(self._backlog.popleft())
                if self._dropped:
                    self._queue(self._notice(self._dropped))
                    self._dropped = 0
                self._changed.notify_all()

    def _send(self, data: bytes) -> None:
        sent = 0
        while sent < len(data):
            try:
                sent += os.write(self._descriptor, data[sent : sent + 65536])
            except BlockingIOError:
                select.select([], [self._descriptor], [])
            except OSError:
                return metrics._LOG_LINES_DROPPED.inc(data.count(b"\n", sent))
            with self._lock:
                self._changed.notify_all()
