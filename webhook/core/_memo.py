"""Caches that outlive a review, and whose keys a request chooses."""

from collections.abc import Callable
from functools import lru_cache, wraps
from typing import Any, TypeVar, cast

MAX_WEIGHT = 500_000
"""Characters, each of which takes up to four bytes."""
ENTRY_WEIGHT = 100

_Function = TypeVar("_Function", bound=Callable[..., Any])


def remembered(weigh: Callable[..., int]) -> Callable[[_Function], _Function]:
    """Cache a function, and start afresh when the entries weigh too much. A hit costs what lru_cache's does.

    `weigh` gets the result and the arguments, and returns about how many characters they hold. The entry
    that tips the scale stays and is not counted, so that a heavy one in constant use is not worked out
    for every use.
    """

    def decorate(function: _Function) -> _Function:
        weight = 0

        @lru_cache(maxsize=None)  # noqa: UP033
        @wraps(function)
        def cached(*arguments: object, **named: object) -> object:
            nonlocal weight
            result = function(*arguments, **named)
            weight += ENTRY_WEIGHT + weigh(result, *arguments, **named)
            if weight > MAX_WEIGHT:
                weight = 0
                cached.cache_clear()
            return result

        return cast(_Function, cached)

    return decorate
