"""Reading a file of scenarios."""

from collections.abc import Callable
from typing import TypeVar

from pydantic import ValidationError

from webhook.background import Expected
from webhook.core.values import Json, lookup
from webhook.manifests import documents
from webhook.offline.layout import merge_patch

_Scenario = TypeVar("_Scenario")


def read(content: bytes, source: str, validate: Callable[[Json], _Scenario]) -> dict[str, _Scenario]:
    """`validate` is given the keys of each scenario, with the file's defaults filled in."""
    found = {}
    # A repeated key would drop a check or a whole scenario, and the rest would pass.
    for document in documents(content, source, unique_keys=True):
        entries = lookup(document, ("scenarios",))
        if not isinstance(entries, dict) or not all(isinstance(each, dict) for each in entries.values()):
            raise Expected(f"{source}: it is neither an AdmissionReview nor a mapping with `scenarios`")
        for name, own in entries.items():
            keys = {
                key: value for key, value in (document | own).items() if key not in ("scenarios", "anchors")
            }
            if "with" in keys:
                keys["git"] = merge_patch(keys.get("git"), keys.pop("with"))
            if name in found:
                raise Expected(f"{source}: two scenarios are called {name}")
            try:
                found[name] = validate(keys)
            except ValidationError as error:
                first = error.errors()[0]
                place = " ".join(str(step + 1) if isinstance(step, int) else step for step in first["loc"])
                cause = (
                    "unknown key"
                    if first["type"] == "extra_forbidden"
                    else first["msg"].removeprefix("Value error, ")
                )
                raise Expected(f"{source}: scenario {name}: {place}{': ' if place else ''}{cause}") from None
    if not found:
        raise Expected(f"{source}: it has no scenarios")
    return found
