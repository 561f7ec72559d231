"""Function calls per review. Unlike time, the count is the same from run to run."""

import sys

from webhook.admission.review import answer


def count(review):
    """Count calls of Python's and of built-in functions, with the caches warm."""
    calls = 0

    def counter(frame, event, argument):
        nonlocal calls
        calls += event in ("call", "c_call")

    review.replay()
    arguments = review.arguments()
    sys.setprofile(counter)
    try:
        answer(*arguments)
    finally:
        sys.setprofile(None)
    return calls
