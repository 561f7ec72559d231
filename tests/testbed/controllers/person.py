"""The requests of a person at a terminal."""

from tests.testbed.api import Api
from tests.testbed.documents import Object, merged
from tests.testbed.outcome import Outcome, observe


class Person:
    def __init__(self, api: Api, user: str = "dana@example.com") -> None:
        self.api = api.acting_as(user, "kubectl/v1.34.3")

    def kubectl(self, verb: str, target: Object, change: Object) -> Outcome:
        """`kubectl edit`, `patch`, `label`, `annotate`, `scale` or `replace`; the change is a merge patch."""
        if verb == "replace":
            changed = merged(self.api.get(target), change)
            return observe(
                self.api, target, lambda: self.api.update(changed, manager="kubectl-replace").warnings
            )
        if verb not in ("edit", "patch", "label", "annotate", "scale"):
            raise ValueError(f"unknown kubectl verb {verb!r}")
        # `kubectl scale` sends no field manager, so it shows as `kubectl`, like a server-side apply.
        options = {"subresource": "scale"} if verb == "scale" else {"manager": f"kubectl-{verb}"}
        return observe(self.api, target, lambda: self.api.patch(target, change, **options).warnings)
