"""Durations as flags spell them."""

from contextlib import suppress
from datetime import timedelta

import durationpy

_SHORTEST, _LONGEST = timedelta(seconds=1), timedelta(days=400_000)
_UNITS = (("d", 86400), ("h", 3600), ("m", 60))


def duration(text: str) -> timedelta:
    """As Go spells them, and with days. A bare number is seconds."""
    with suppress(ValueError):
        span: timedelta = durationpy.from_str(text + "s" if text.isdecimal() else text)
        if _SHORTEST <= span <= _LONGEST:
            return span
    raise ValueError(f"{text!r} is not a duration such as 90s, 12h or 7d")


def with_unit(text: str) -> timedelta:
    """For a time of hours, where a bare 8 is unlikely to mean seconds."""
    if text.isdecimal():
        raise ValueError(f"{text!r} has no unit; write {text}m or {text}h")
    return duration(text)


def age(seconds: float) -> str:
    """In its largest unit of which there are two, much as kubectl shows an age."""
    unit, size = next((each for each in _UNITS if seconds >= 2 * each[1]), ("s", 1))
    return f"{max(int(seconds // size), 0)}{unit}"
