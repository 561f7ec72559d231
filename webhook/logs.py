"""Structured logs: one JSON object per line on standard error. Messages are constant; the rest is fields.

Nothing is written until `configure`, since the commands report in their own words.
"""

import atexit
import logging
import os
import time
import traceback
from logging.handlers import QueueHandler, QueueListener
from queue import Full, Queue
from typing import Any, Literal

import orjson

from webhook import metrics

Level = Literal["debug", "info", "warning", "error"]

MAX_BACKLOG_BYTES = 4 * 1024 * 1024
_GATHER_SECONDS = 0.02
"""Lines are written together: to wake a thread for each would cost a tenth of a review."""
_PATIENCE_SECONDS = 2
"""How long an exit waits for standard error to take the backlog."""
_LEVELS = {"debug": logging.DEBUG, "info": logging.INFO, "warning": logging.WARNING, "error": logging.ERROR}

_logger = logging.getLogger("fieldkeeper")
_logger.setLevel(logging.CRITICAL)


def configure(level: Level) -> None:
    """Set the level, and bring the libraries' warnings into the same format."""
    _logger.setLevel(_LEVELS[level])
    logging.basicConfig(handlers=[_Handler(_backlog)], level=max(_LEVELS[level], logging.WARNING), force=True)
    logging.captureWarnings(True)
    _Writer(_backlog).start()
    atexit.register(flush)


def enabled(level: Level) -> bool:
    return _logger.isEnabledFor(_LEVELS[level])


def log(level: Level, message: str, **fields: object) -> None:
    if enabled(level):
        _backlog.add(_line(level, message, fields))


def flush() -> None:
    with _backlog.all_tasks_done:
        _backlog.all_tasks_done.wait_for(lambda: not _backlog.unfinished_tasks, _PATIENCE_SECONDS)


def trace(error: BaseException) -> list[str]:
    """Say where an error was raised, without its message, which could quote a Secret."""
    frames = traceback.extract_tb(error.__traceback__)[-6:]
    return [f"{frame.filename.rpartition('/')[2]}:{frame.lineno} {frame.name}" for frame in frames]


def _line(level: str, message: str, fields: dict[str, object]) -> bytes:
    now = time.time()
    stamp = f"{time.strftime('%Y-%m-%dT%H:%M:%S', time.gmtime(now))}.{int(now % 1 * 1000):03d}Z"
    line = {"time": stamp, "level": level, "message": message, **fields}
    return orjson.dumps(line, default=str, option=orjson.OPT_APPEND_NEWLINE)


class _Backlog(Queue[bytes]):
    """Its size is in bytes, since a request can make a line as long as it likes."""

    size = dropped = 0

    def add(self, line: bytes) -> None:
        """Never waits: a log that is not read must not stop the reviews."""
        try:
            self.put_nowait(line)
        except Full:
            metrics.LOG_LINES_DROPPED.inc()
            with self.mutex:
                self.dropped += 1

    def _qsize(self) -> int:
        return self.size

    def _put(self, item: bytes) -> None:
        super()._put(item)
        self.size += len(item)

    def _get(self) -> bytes:
        """Take all the lines, as one task."""
        lines = b"".join(self.queue)
        self.queue.clear()
        self.size, self.unfinished_tasks = 0, 1
        return lines


_backlog = _Backlog(MAX_BACKLOG_BYTES)


class _Handler(QueueHandler):
    """Takes the libraries' messages."""

    def prepare(self, record: logging.LogRecord) -> bytes:
        error = record.exc_info[1] if record.exc_info else None
        fields: dict[str, object] = {"logger": record.name, "text": record.getMessage().strip()}
        fields |= {"error": type(error).__name__, "trace": trace(error)} if error else {}
        return _line("error" if record.levelno >= logging.ERROR else "warning", "library message", fields)

    def enqueue(self, record: Any) -> None:
        _backlog.add(record)


class _Writer(QueueListener):
    """Has no StreamHandler, whose lock an exit would wait for while standard error is full."""

    def dequeue(self, block: bool) -> Any:
        time.sleep(_GATHER_SECONDS)
        return super().dequeue(block)

    def handle(self, record: Any) -> None:
        self._write(record)
        if _backlog.dropped and _backlog.empty():
            with _backlog.mutex:
                count, _backlog.dropped = _backlog.dropped, 0
            self._write(_line("error", "log lines were dropped", {"count": count}))

    def _write(self, lines: bytes) -> None:
        try:
            while lines:
                lines = lines[os.write(2, lines) :]
        except OSError:
            metrics.LOG_LINES_DROPPED.inc(lines.count(b"\n"))
