"""Patterns in which `*` stands for any text, and nothing else is special."""

from collections.abc import Iterable


def matches(pattern: str, text: str) -> bool:
    """Match in linear time: patterns also come from watched objects, so no backtracking."""
    if "*" not in pattern:
        return pattern == text
    first, *middle, last = pattern.split("*")
    start, end = len(first), len(text) - len(last)
    if start > end or not text.startswith(first) or not text.endswith(last):
        return False
    for part in middle:
        start = text.find(part, start, end)
        if start < 0:
            return False
        start += len(part)
    return True


class Globs:
    """A set of patterns; `text in globs` is true if any of them matches."""

    __slots__ = ("_exact", "_starts", "_wild", "patterns")

    def __init__(self, patterns: Iterable[str] = ()) -> None:
        self.patterns = tuple(patterns)
        self._exact = frozenset(pattern for pattern in self.patterns if "*" not in pattern)
        self._wild = tuple(pattern for pattern in self.patterns if "*" in pattern)
        self._starts = tuple(pattern.partition("*")[0] for pattern in self._wild)

    def __contains__(self, text: str) -> bool:
        if text in self._exact:
            return True
        # Most texts have the start of no pattern, which takes one call to find out.
        return text.startswith(self._starts) and any(matches(pattern, text) for pattern in self._wild)

    def __bool__(self) -> bool:
        return bool(self.patterns)
