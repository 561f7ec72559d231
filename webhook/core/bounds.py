"""How much one decision takes on. Past a bound, the write is allowed unchanged."""

MAX_DEPTH = 200
"""What is promised. orjson writes 255 levels, and a patch or a hold adds a few of its own."""
MAX_UNITS = 10_000
"""Of one rule. Fewer than half as many holds fit in an object's annotations."""
MAX_ELEMENTS = 100_000
"""Of one list that a path goes into."""
MAX_PAIRED_LEAVES = 50_000
"""In the changed elements of one list without keys, old and new together."""


class TooLarge(Exception):
    """Its message is written for the log, and holds nothing of the object."""


def is_too_deep(error: Exception) -> bool:
    """Whether Python's recursion limit or orjson's is met first depends on the Python version."""
    return isinstance(error, RecursionError) or (
        isinstance(error, TypeError) and "Recursion limit" in str(error)
    )
