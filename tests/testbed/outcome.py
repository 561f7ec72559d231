"""What one action of a writer did to an object."""

from collections.abc import Callable
from dataclasses import dataclass

from tests.testbed.api import Api
from tests.testbed.documents import Object


@dataclass(frozen=True)
class Outcome:
    before: Object | None
    after: Object
    warnings: list[str]

    @property
    def wrote(self) -> bool:
        version = self.after["metadata"]["resourceVersion"]
        return self.before is None or self.before["metadata"]["resourceVersion"] != version


def observe(api: Api, obj: Object, action: Callable[[], list[str]]) -> Outcome:
    """Runs an action that returns its warnings, and reads the object before and after."""
    before = api.find(obj)
    warnings = action()
    return Outcome(before, api.get(obj), warnings)
