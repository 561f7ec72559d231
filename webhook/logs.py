"""Structured logs: one JSON object per line on standard error. Messages are constant; the rest is fields."""

import atexit
import logging
import time
import traceback
from functools import lru_cache

import orjson

from webhook._outlet import Outlet

LEVELS = {"debug": logging.DEBUG, "info": logging.INFO, "warning": logging.WARNING, "error": logging.ERROR}

_threshold = logging.INFO


def configure(level: str) -> None:
    """Set the level, and bring the libraries' warnings into the same format."""
    global _threshold
    _threshold = LEVELS[level]
    logging.basicConfig(handlers=[_Bridge()], level=max(_threshold, logging.WARNING), force=True)
    logging.captureWarnings(True)


def silence() -> None:
    """For a command that reports in its own words."""
    global _threshold
    _threshold = logging.CRITICAL


def enabled(level: str) -> bool:
    return LEVELS[level] >= _threshold


def log(level: str, message: str, **fields: object) -> None:
    """Write directly: the logging module would cost about as much as a whole merge."""
    if LEVELS[level] >= _threshold:
        _outlet.write(_line(level, message, fields))


def _line(level: str, message: str, fields: dict[str, object]) -> bytes:
    now = time.time()
    stamp = f"{_second(int(now))}.{int(now % 1 * 1000):03d}Z"
    line = {"time": stamp, "level": level, "message": message, **fields}
    return orjson.dumps(line, default=str, option=orjson.OPT_APPEND_NEWLINE)


_outlet = Outlet(2, lambda count: _line("error", "log lines were dropped", {"count": count}))
_flush = _outlet.flush
atexit.register(_flush)


@lru_cache(maxsize=1)
def _second(epoch: int) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(epoch))


def trace(error: BaseException) -> list[str]:
    """Say where an error was raised, without its message, which could quote a Secret."""
    frames = traceback.extract_tb(error.__traceback__)[-6:]
    return [f"{frame.filename.rpartition('/')[2]}:{frame.lineno} {frame.name}" for frame in frames]


class _Bridge(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        level = "error" if record.levelno >= logging.ERROR else "warning"
        error = record.exc_info[1] if record.exc_info else None
        details = {"error": type(error).__name__, "trace": trace(error)} if error else {}
        log(level, "library message", logger=record.name, text=record.getMessage().strip(), **details)
