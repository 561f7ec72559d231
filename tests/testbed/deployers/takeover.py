"""The JSON patch with which a server-side applier takes over the fields of other managers."""

from collections.abc import Callable

from tests.testbed.documents import Object, merged


def takeover(live: Object, manager: str, is_taken: Callable[[Object], bool]) -> list[Object]:
    """Folds the chosen managedFields entries into `manager`'s Apply entry. Empty if there are none."""
    own, taken, others = [], [], []
    for entry in live["metadata"].get("managedFields", []):
        if entry.get("subresource"):
            others.append(entry)
        elif (entry["manager"], entry["operation"]) == (manager, "Apply"):
            own.append(entry)
        else:
            (taken if is_taken(entry) else others).append(entry)
    if not taken:
        return []
    folded = {**(own + taken)[0], "manager": manager, "operation": "Apply"}
    for entry in taken:
        folded["fieldsV1"] = _union(folded["fieldsV1"], entry["fieldsV1"])
    return [{"op": "replace", "path": "/metadata/managedFields", "value": [*others, folded]}]


def _union(left: Object, right: Object) -> Object:
    union = merged(left, right)
    for key in left.keys() & right.keys():
        if left[key] or right[key]:
            # An empty node stands for the field itself, which beside children is written ".".
            union[key] = _union(left[key] or {".": {}}, right[key] or {".": {}})
    return union
