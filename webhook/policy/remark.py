"""What is wrong with a rule or a writer, before it is tied to a line."""

from typing import NamedTuple

from webhook.core.values import Location


class Remark(NamedTuple):
    at: Location
    """Within the rule or the writer."""
    cause: str
    suggestion: str
