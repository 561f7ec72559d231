"""Durations as flags spell them."""

from contextlib import suppress
from datetime import timedelta

import durationpy

_SHORTEST, _LONGEST = timedelta(seconds=1), timedelta(days=400_000)


def duration(text: str) -> timedelta:
    """As Go spells them, and with days. A bare number is seconds."""
    with suppress(ValueError):
        span: timedelta = durationpy.from_str(text + "s" if text.isdecimal() else text)
        if _SHORTEST <= span <= _LONGEST:
            return span
    raise ValueError(f"{text!r} is not a duration such as 90s, 12h or 7d")
