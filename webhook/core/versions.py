"""The order in which an API group's versions come out."""

import re

_VERSION = re.compile(r"(?:(.*)/)?v(\d{1,9})(?:(alpha|beta|api)(\d{1,9}))?", re.ASCII)
_STAGES = ("alpha", "beta", "api", None)


def is_older(version: str, than: str) -> bool:
    """Compare two apiVersions. It is false across groups, and for a name of another form."""
    a, b = _VERSION.fullmatch(version), _VERSION.fullmatch(than)
    return a is not None and b is not None and a[1] == b[1] and _rank(a) < _rank(b)


def _rank(found: re.Match[str]) -> tuple[int, int, int]:
    return int(found[2]), _STAGES.index(found[3]), int(found[4] or 0)
