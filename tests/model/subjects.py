"""The kinds under test: how a flat map of numbers is written as an object, and read back."""

from dataclasses import dataclass

from tests.testbed.documents import Object

CONTROLLER = "system:serviceaccount:model:operator"

Key = tuple[str, str]
"""A list element's name, or "" outside the list, and a field. An element is there if it has `item`."""
State = dict[Key, int]

RULED = ("size", "label", "whole", "weight")
TOP = [("", name) for name in ("size", "label", "whole", "note")]
ELEMENTS = "abcd"
LABEL = "model.example.com/tier"


@dataclass(frozen=True)
class Subject:
    api_version: str
    kind: str
    resource: str
    paths: dict[str, tuple[str, ...]]
    """Where each field stands; `weight` and `item` in an element of `list`."""
    texts: tuple[str, ...]
    base: Object

    @property
    def built_in(self) -> bool:
        return self.kind == "Deployment"

    def rule(self, until: str) -> Object:
        dotted = {name: ".".join(path) for name, path in self.paths.items()}
        keep = [dotted["size"], dotted["whole"].rpartition(".")[0], 'metadata.labels["model.example.com/*"]']
        return {
            "name": f"{self.kind.lower()}-{until}",
            "resources": [self.resource],
            "match": {"names": [f"{until}-*"]},
            "keep": [*keep, f"{dotted['list']}[name].{dotted['weight']}"],
            "of": "operator",
            "until": until,
        }

    def write(self, state: State) -> Object:
        """Elements come in the order of their `item` keys."""
        obj: Object = {}
        elements = {element: {"name": element} for element, name in state if name == "item"}
        for (element, name), value in state.items():
            stored = f"v{value}" if name in self.texts else value
            _put(elements[element] if element else obj, self.paths[name], stored)
        _put(obj, self.paths["list"], list(elements.values()))
        return obj

    def read(self, obj: Object) -> State:
        found = {key: _get(obj, self.paths[key[1]]) for key in TOP}
        for element in _get(obj, self.paths["list"]) or ():
            found |= {(element["name"], name): _get(element, self.paths[name]) for name in ("item", "weight")}
        return {key: int(str(value).removeprefix("v")) for key, value in found.items() if value is not None}


def _put(obj: Object, path: tuple[str, ...], value: object) -> None:
    for step in path[:-1]:
        obj = obj.setdefault(step, {})
    obj[path[-1]] = value


def _get(obj: Object | None, path: tuple[str, ...]):
    for step in path:
        obj = (obj or {}).get(step)
    return obj


def _custom(kind: str) -> Subject:
    paths = {
        "size": ("spec", "size"),
        "label": ("metadata", "labels", LABEL),
        "whole": ("spec", "selector", "pool"),
        "note": ("spec", "note"),
        "list": ("spec", "parts"),
        "item": ("image",),
        "weight": ("weight",),
    }
    base = {"metadata": {"labels": {"app": "web"}}}
    return Subject("example.com/v1", kind, f"{kind.lower()}s.example.com", paths, ("label",), base)


_POD = ("spec", "template", "spec")
_APP = {"app": "web"}
SUBJECTS = [
    Subject(
        "apps/v1",
        "Deployment",
        "deployments.apps",
        {
            "size": ("spec", "minReadySeconds"),
            "label": ("metadata", "labels", LABEL),
            "whole": (*_POD, "nodeSelector", "pool"),
            "note": (*_POD, "hostname"),
            "list": (*_POD, "containers"),
            "item": ("image",),
            "weight": ("workingDir",),
        },
        ("label", "whole", "note", "item", "weight"),
        {
            "metadata": {"labels": _APP},
            "spec": {"selector": {"matchLabels": _APP}, "template": {"metadata": {"labels": _APP}}},
        },
    ),
    _custom("Widget"),  # Its list is atomic.
    _custom("Gadget"),  # Its list is merged by name.
]

POLICY = {
    "presets": ["ack"],
    "writers": {"operator": {"users": [CONTROLLER], "fieldManagers": ["operator"]}},
    "rules": [subject.rule(until) for subject in SUBJECTS for until in ("changed", "released")],
}
