"""The JSON patch from the incoming object to the decided one."""

import jsonpatch

from webhook.core.values import Json, equal

_ENTRIES = "/metadata/managedFields"


class BadPatch(Exception):
    pass


def make_patch(source: Json, target: Json) -> list[Json]:
    """Return add, remove and replace operations, none of which depends on another.

    A decision shares all that it leaves unchanged with the request, so this costs only what changed.
    `jsonpatch.make_patch` would walk both objects whole, and emits moves.
    """
    operations: list[Json] = []
    _diff(source, target, "", operations)
    return operations


def _diff(source: Json, target: Json, pointer: str, operations: list[Json]) -> None:
    if type(source) is dict and type(target) is dict:
        for key in source:
            if key not in target:
                operations.append({"op": "remove", "path": _child(pointer, key)})
        for key, value in target.items():
            if key not in source:
                operations.append({"op": "add", "path": _child(pointer, key), "value": value})
            elif source[key] is not value and not equal(source[key], value):
                _diff(source[key], value, _child(pointer, key), operations)
    elif pointer == _ENTRIES and not _differ_in_time(source, target):
        # Entries change places, and each operation has a price, so one replace is cheaper than many.
        operations.append({"op": "replace", "path": pointer, "value": target})
    elif type(source) is list and type(target) is list and len(source) == len(target):
        changed = [index for index, value in enumerate(target) if not equal(source[index], value)]
        # An element that has moved is one object in both lists, which the check would change in both.
        moved = {id(source[index]) for index in changed if type(source[index]) in (dict, list)}
        if not moved.isdisjoint(map(id, target)):
            return operations.append({"op": "replace", "path": pointer, "value": target})
        for index in changed:
            _diff(source[index], target[index], f"{pointer}/{index}", operations)
    elif not equal(source, target):
        operations.append({"op": "replace", "path": pointer, "value": target})


def _differ_in_time(sent: Json, stored: Json) -> bool:
    """An undone apply mostly leaves nothing but its entry's time to put back."""
    if type(sent) is not list or type(stored) is not list or len(sent) != len(stored):
        return False
    for index, entry in enumerate(sent):
        if entry != stored[index] and entry | {"time": stored[index].get("time")} != stored[index]:
            return False
    return True


def _child(pointer: str, key: str) -> str:
    return f"{pointer}/{key.replace('~', '~0').replace('/', '~1')}"


def check_patch(operations: list[Json], source: Json, target: Json) -> None:
    """Apply the patch to `source`, in place, and raise unless that gives `target`.

    A patch that does not apply fails the user's write even under `failurePolicy: Ignore`.
    """
    try:
        for each in operations:  # `jsonpatch.apply_patch` would parse each of them twice.
            if type(value := each.get("value")) in (dict, list):
                each = each | {"value": _Uncopied(value)}
            source = jsonpatch.JsonPatch.operations[each["op"]](each).apply(source)
    except (jsonpatch.JsonPatchException, jsonpatch.JsonPointerException):
        raise BadPatch("an operation does not apply") from None  # The library's message quotes the object.
    if source != target:
        raise BadPatch("the patch gives another object")


class _Uncopied:
    """Stands for an operation's value. jsonpatch would copy it, which doubles what a huge review takes."""

    def __init__(self, value: Json) -> None:
        self._value = value

    def __deepcopy__(self, memo: object) -> "_Uncopied":
        return self

    def __eq__(self, other: object) -> bool:
        return self._value is other or bool(self._value == other)
