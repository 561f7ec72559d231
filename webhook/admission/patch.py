"""The JSON patch from the incoming object to the decided one."""

import jsonpatch

from webhook.core.values import Json, equal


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
    elif type(source) is list and type(target) is list and len(source) == len(target) and not _whole(pointer):
        for index, value in enumerate(target):
            if not equal(source[index], value):
                _diff(source[index], value, f"{pointer}/{index}", operations)
    elif not equal(source, target):
        operations.append({"op": "replace", "path": pointer, "value": target})


def _whole(pointer: str) -> bool:
    """Entries change places, and each operation has a price, so one replace is cheaper than many."""
    return pointer == "/metadata/managedFields"


def _child(pointer: str, key: str) -> str:
    return f"{pointer}/{key.replace('~', '~0').replace('/', '~1')}"


def prove(operations: list[Json], source: Json, target: Json) -> None:
    """Apply the patch to `source`, in place, and raise unless that gives `target`.

    A patch that does not apply fails the user's write even under `failurePolicy: Ignore`.
    """
    try:
        for operation in operations:
            jsonpatch.JsonPatch.operations[operation["op"]](operation).apply(source)
    except (jsonpatch.JsonPatchException, jsonpatch.JsonPointerException) as error:
        raise BadPatch(type(error).__name__) from None
    if source != target:
        raise BadPatch("the patch gives another object")
