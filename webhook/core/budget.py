"""What one decision may spend where two quantities of an object multiply, such as managers and fields.

The work is counted and not timed, so a dry run gets the same answer as the write. Outside a metered
function nothing is refused.
"""

from collections.abc import Callable
from contextvars import ContextVar
from functools import wraps
from typing import Concatenate, ParamSpec, TypeVar

import orjson

from webhook.core.bounds import TooLarge

FREE_LENGTH = 256
"""A field's path is spelled out for each field under it. This much of it costs nothing."""
FREE_DEPTH = 32
FREE_ENTRIES = 64
"""Of managedFields, in the old and the new object together. The API server keeps ten for updates."""
BATCH = 32
"""Loops of fewer steps need not be counted."""

MAX_TEXT = 4_000_000
BASE_STEPS, MAX_STEPS = 50_000, 1_000_000
"""A step takes a microsecond or two. To the base, every second byte of the objects adds one."""

MANAGERS = "the object has too many field managers for so many fields"
VALUES = "the object has too many values that are nested deeply or must be compared"

_First = TypeVar("_First")
_Result = TypeVar("_Result")
_Rest = ParamSpec("_Rest")


class Budget:
    subject: object = None
    """The request or the object. It is measured only once the base is spent."""
    crowd = 0
    """The steps that each field costs, for the entries of managedFields that it is looked up in."""
    text = MAX_TEXT
    steps = BASE_STEPS


_CURRENT: ContextVar[Budget | None] = ContextVar("budget", default=None)
current = _CURRENT.get


def metered(
    function: Callable[Concatenate[_First, _Rest], _Result],
) -> Callable[Concatenate[_First, _Rest], _Result]:
    """Give each call a budget in proportion to its first argument."""

    @wraps(function)
    def call(*arguments: object, **named: object) -> _Result:
        budget = Budget()
        budget.subject = arguments[0] if arguments else named.get(function.__code__.co_varnames[0])
        token = _CURRENT.set(budget)
        try:
            return function(*arguments, **named)  # type: ignore[arg-type]
        finally:
            _CURRENT.reset(token)

    return call


def spell(length: int, times: int = 1) -> None:
    """Count a path of this length, which is about to be copied, compared or hashed."""
    if length > FREE_LENGTH and (budget := current()):
        budget.text -= (length - FREE_LENGTH) * times
        if budget.text < 0:
            raise TooLarge("the object has too many fields under long keys")


def spend(steps: int, cause: str) -> None:
    if budget := current():
        budget.steps -= steps
        if budget.steps < 0 and budget.subject is not None:
            budget.steps += min(_size(budget.subject) // 2, MAX_STEPS - BASE_STEPS)
            budget.subject = None
        if budget.steps < 0:
            raise TooLarge(cause)


def descend(depth: int) -> None:
    """Count a field this far down, each of whose parents is looked up by its whole location."""
    spend(depth * depth // 256, VALUES)


def _size(subject: object) -> int:
    try:
        return len(orjson.dumps(subject))
    except TypeError:  # It is nested too deeply to be written.
        return 0
