"""The places in an object that a history writes and compares. None stands for "absent"."""

import copy
from dataclasses import dataclass
from typing import Any

from tests.testbed.documents import Object

Path = tuple[str | Object, ...]
"""Keys of maps. A dict stands for the list element that has its entries."""
Values = dict[str, Any]
"""By the name of the field."""


@dataclass(frozen=True)
class Field:
    path: Path
    git: tuple[Any, ...] = ()
    """What commits may set it to."""
    of: str | None = None
    """Whose value a rule keeps: `controller`, `deployer` or `others`. None if no rule names the field."""
    released: bool = False
    """The rule has `until: released`."""
    lands: tuple[Any, ...] = ()
    """Values of Git's that land even so."""
    urgent: bool = False
    """The held value is an outage, or the rule has `handBack`: no apply may be needed to end the hold."""
    unit: str | None = None
    """The rule keeps the fields of one unit as one."""
    coupled: str | None = None
    """Fields that must agree, so that one may be let go when another changes."""
    default: Any = None
    required: bool = False
    """Git can leave it out only while it is the controller's."""
    marked: bool = False
    """The value itself shows whose it is, so keeping it needs no managedFields."""
    taken: bool = False
    """It is a person's, so Flux and Pulumi take it over by themselves, in order to prune it."""
    element: Object | None = None
    """Makes this the presence of a list element, True or None. It is inserted in front, with this content."""

    def read(self, obj: Object) -> Any:
        value = lookup(obj, self.path)
        if self.element is not None:
            return None if value is None else True
        return self.default if value is None else value

    def write(self, obj: Object, value: Any, make_elements: bool = False) -> None:
        if self.element is not None and value:
            value = lookup(obj, self.path) or self.path[-1] | self.element
        _store(obj, self.path, copy.deepcopy(value), make_elements)


def lookup(value: Any, path: Path) -> Any:
    for step in path:
        if isinstance(step, dict):
            value = next((each for each in value or () if step.items() <= each.items()), None)
        else:
            value = (value or {}).get(step)
    return value


def _store(parent: Any, path: Path, value: Any, make_elements: bool) -> None:
    """Makes the maps and lists on the way, and drops those that it leaves empty."""
    step, rest = path[0], path[1:]
    child = lookup(parent, (step,))
    if rest:
        if child is None and isinstance(step, dict):
            if value is None or not make_elements:
                return
            parent.append(child := dict(step))
        child = ([] if isinstance(rest[0], dict) else {}) if child is None else child
        _store(child, rest, value, make_elements)
        value = child or None
    if isinstance(step, str):
        parent.pop(step, None) if value is None else parent.update({step: value})
    elif child is None:
        parent[:0] = [] if value is None else [value]
    else:
        index = parent.index(child)
        parent[index : index + 1] = [] if value is None else [value]


def label(key: str) -> Path:
    return ("metadata", "labels", key)


def annotation(key: str) -> Path:
    return ("metadata", "annotations", key)
