"""Durations as flags spell them."""

import re
from datetime import timedelta

_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400}


def duration(text: str) -> timedelta:
    """A bare number is seconds."""
    spelled = text + "s" if text.isdecimal() else text
    if not re.fullmatch(r"(\d{1,5}[smhd]){1,4}", spelled, re.ASCII) or not spelled.strip("0smhd"):
        raise ValueError(f"{text!r} is not a duration such as 90s, 12h or 7d")
    return timedelta(seconds=sum(int(n) * _SECONDS[unit] for n, unit in re.findall(r"(\d+)(\w)", spelled)))
