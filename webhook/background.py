"""Work that goes on beside the request path, and never stops for an error."""

import threading
import time
from collections.abc import Callable

from webhook import logs, metrics

_REPEAT_SECONDS = 60


class Expected(Exception):
    """An error whose message is written for the log, and so holds no secret."""


class Complaints:
    """Counts every failure of one task, but logs the same one only once a minute."""

    def __init__(self, kind: str, message: str, **fields: object) -> None:
        self._kind, self._message, self._fields = kind, message, fields
        self._last = ("", 0.0)

    def report(self, error: Exception) -> None:
        metrics.ERRORS.labels(self._kind).inc()
        cause = str(error) if isinstance(error, Expected | OSError) else type(error).__name__
        if cause != self._last[0] or time.monotonic() - self._last[1] > _REPEAT_SECONDS:
            self._last = (cause, time.monotonic())
            trace = {} if isinstance(error, Expected | OSError) else {"trace": logs.trace(error)}
            logs.log("error", self._message, **self._fields, cause=cause, **trace)


class Loop:
    """Runs a step every `interval` seconds, and at once when woken."""

    def __init__(self, step: Callable[[], None], interval: float, complaints: Complaints) -> None:
        self._step, self._interval, self._complaints = step, interval, complaints
        self._woken = threading.Event()
        self._stopped = False

    def start(self) -> None:
        threading.Thread(target=self._run, daemon=True).start()

    def wake(self, *_: object) -> None:
        self._woken.set()

    def stop(self) -> None:
        self._stopped = True
        self._woken.set()

    def _run(self) -> None:
        while not self._stopped:
            self._woken.clear()
            try:
                self._step()
            except Exception as error:
                self._complaints.report(error)
                time.sleep(1)
            self._woken.wait(self._interval)
