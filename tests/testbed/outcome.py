"""What one action of a writer did to an object."""

from collections.abc import Callable
from dataclasses import dataclass

from tests.testbed.api import Api
from tests.testbed.documents import Object, merged


@dataclass(frozen=True)
class Outcome:
    before: Object | None
    after: Object
    warnings: list[str]

    @property
    def wrote(self) -> bool:
        """The API server writes the status of a CRD or an APIService when it likes; that does not count."""
        if self.before is None:
            return True
        if self.before.get("status") != self.after.get("status"):
            return _apart_from_status(self.before) != _apart_from_status(self.after)
        return self.before["metadata"]["resourceVersion"] != self.after["metadata"]["resourceVersion"]


def _apart_from_status(obj: Object) -> Object:
    entries = [e for e in obj["metadata"].get("managedFields", []) if e.get("subresource") != "status"]
    return merged(obj, {"status": None, "metadata": {"resourceVersion": None, "managedFields": entries}})


def observe(api: Api, obj: Object, action: Callable[[], list[str]]) -> Outcome:
    """Runs an action that returns its warnings, and reads the object before and after."""
    before = api.find(obj)
    warnings = action()
    return Outcome(before, api.get(obj), warnings)
