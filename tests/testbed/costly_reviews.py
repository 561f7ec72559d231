"""Reviews inside the limits on size, in which two quantities could multiply. Each shape takes a scale."""

from collections.abc import Callable
from itertools import islice, product

import orjson

from tests.testbed.documents import Object
from tests.testbed.reviews import CONTROLLER, request, review
from webhook.core.digests import Digests

HELD, RELEASE, ALLOW = (f"fieldkeeper.io/{name}" for name in ("held", "release", "allow"))
FLUX = "kustomize-controller"
WIDGETS, PINNED, ECS = "widgets.example.com", "pins.example.com", "services.ecs.services.k8s.aws"
ACK = "system:serviceaccount:ack-system:ack-ecs-controller"
KEEP = ["spec.size", "spec.whole", "spec.tree.**", "spec.keyed[name].*", "spec.keyless[*].weight"]
POLICY = {
    "presets": ["ack"],
    "writers": {
        "operator": {"users": [CONTROLLER], "fieldManagers": ["operator"], "ownerKinds": ["App.example.com"]}
    },
    "rules": [
        {"name": "held", "resources": [WIDGETS], "keep": KEEP, "of": "operator"},
        {
            "name": "labels",
            "resources": [WIDGETS],
            "keep": ["metadata.labels.*"],
            "of": "gitops",
            "against": "operator",
        },
        {"name": "pinned", "resources": [PINNED], "keep": ["spec.tree.*", "spec.whole"], "against": "gitops"},
    ],
}


def fields_of(value: object) -> Object:
    return {f"f:{key}": fields_of(item) for key, item in value.items()} if isinstance(value, dict) else {}


def entry(manager: str, fields: Object, operation: str = "Apply") -> Object:
    return {"manager": manager, "operation": operation, "apiVersion": "example.com/v1", "fieldsV1": fields}


def thing(spec: Object, *entries: Object, **metadata: object) -> Object:
    metadata |= {"name": "web", "uid": "1", "managedFields": list(entries)}
    return {"apiVersion": "example.com/v1", "metadata": metadata, "spec": spec}


def owned(spec: Object, manager: str = FLUX, **metadata: object) -> Object:
    operation = "Apply" if manager == FLUX else "Update"
    return thing(spec, entry(manager, fields_of({"spec": spec}), operation), **metadata)


def body(old: Object, new: Object, user: str = CONTROLLER, resource: str = WIDGETS, **asked: object) -> bytes:
    manager = FLUX if user == "flux" else ""
    objects = {"object": new, "oldObject": old}
    return review(request({"": 0}, {}, user, manager, resource) | objects | asked).encode()


def overwritten(spec: Callable[[int], Object], user: str = CONTROLLER, resource: str = WIDGETS) -> bytes:
    """The controller changes what Flux applied."""
    return body(owned(spec(1)), owned(spec(2), "operator"), user, resource)


def reverted(spec: Callable[[int], Object], manager: str = FLUX) -> bytes:
    """A deployer writes over a held unit, whose digest and shape it does not match."""
    old, new = spec(2), spec(1)
    hold = {
        "of": "operator",
        "stored": Digests("1", False).of(old["whole"]),
        "displaced": ["a"],
        "shape": "aaaa",
    }
    held = {HELD: orjson.dumps({"v": 1, "holds": {"spec.whole": hold}}).decode()}
    theirs = entry("operator", fields_of({"spec": old}), "Update")
    sent = entry(manager, fields_of({"spec": new}), "Apply" if manager == FLUX else "Update")
    objects = thing(old, theirs, annotations=held), thing(new, theirs, sent, annotations=held)
    return body(*objects, "flux", options={"fieldManager": manager})


def keys(count: int, value: object) -> Object:
    return {f"k{n}": value for n in range(count)}


def nested(depth: int, value: object, key: str = "a") -> object:
    for _ in range(depth):
        value = {key: value}
    return value


def holding(*addresses: str) -> Object:
    hold = {"of": "operator", "stored": "", "displaced": []}
    return {HELD: orjson.dumps({"v": 1, "holds": dict.fromkeys(addresses, hold)}).decode()}


def stored_holds(*addresses: str) -> bytes:
    return body(*(owned({"size": size}, annotations=holding(*addresses)) for size in (1, 2)))


def managers_wiped(count: int) -> bytes:
    entries = [entry(f"m{n}", fields_of({"metadata": {"labels": {f"k{n}": 0}}})) for n in range(count)]
    return body(thing({}, *entries, labels=keys(count, "v")), thing({}))


def managers_and_fields(count: int, path: str) -> bytes:
    """Each manager has applied one key, and the controller changes them all."""
    entries = [entry(f"m{n}", fields_of({"spec": {path: {f"k{n}": 0}}})) for n in range(count)]
    return body(thing({path: keys(count, 1)}, *entries), owned({path: keys(count, 2)}, "operator"))


def release_marks(count: int, resource: str, path: str) -> bytes:
    marks = {RELEASE: "\n".join(f"spec.{path}.k{n}" + "x" * (n % 150) for n in range(count))}
    old, new = ({path: {f"k{n}" + "x" * (n % 150): value for n in range(count)}} for value in (1, 2))
    return body(owned(old, "operator", annotations=marks), owned(new, annotations=marks), "flux", resource)


def awaited_marks(count: int) -> bytes:
    """An apply that does not declare a pinned unit, each of whose keys is marked."""
    marks = {RELEASE: "\n".join(f"spec.whole.k{n}" for n in range(count))}
    others = entry("helm", fields_of({"spec": {"whole": keys(count, 1)}}))
    both = (
        thing(
            {"whole": keys(count, 1), "size": size},
            others,
            entry(FLUX, {"f:spec": {"f:size": {}}}),
            annotations=marks,
        )
        for size in (1, 2)
    )
    return body(*both, "flux", PINNED)


def long_list_key(count: int) -> bytes:
    """managedFields knows the element by a key that the rule's path does not name."""

    def version(value: int, manager: str) -> Object:
        element = {"name": "a", "id": "x" * 30 * count, **keys(count, value)}
        step = "k:" + orjson.dumps({"id": element["id"]}).decode()
        return thing({"keyed": [element]}, entry(manager, {"f:spec": {"f:keyed": {step: {}}}}))

    return body(version(1, FLUX), version(2, "operator"))


def odd_first_step(count: int, node: Object) -> bytes:
    """Each element is looked for in a node of managedFields that is dear to read."""
    odd = entry(FLUX, {"f:spec": {"f:keyed": node}})
    lists = ([{"name": f"n{n}", "weight": weight} for n in range(count)] for weight in (1, 2))
    return body(*(thing({"keyed": elements}, odd) for elements in lists))


def nested_lists(depth: int, width: int = 0) -> bytes:
    def spec(value: int) -> Object:
        inner: Object = {"name": "n", "value": value, "bulk": list(range(width))}
        for _ in range(depth):
            inner = {"name": "n", "items": [inner]}
        return inner

    return overwritten(spec, ACK, ECS)


def one_against_many(count: int) -> bytes:
    """No element pairs, and each is compared with one that is large."""
    old = [{"a": n} for n in range(count)]
    new = [keys(count, 1), *({"a": n, "b": 1, "c": 1, "name": None} for n in reversed(range(count)))]
    old = [element | {"name": None, "lost": []} for element in old]
    return body(owned({"items": [*old, keys(count, 1) | {"z": 1}]}), owned({"items": new}), ACK, ECS)


def spellings(count: int) -> bytes:
    """Keys that differ only in case all resolve to each other."""
    stems = list(map("".join, islice(product(*zip("abcdefghijklmn", "ABCDEFGHIJKLMN", strict=True)), count)))
    spec = {f"{stem}Ref": {"from": {"name": "a"}} for stem in stems} | {f"{stem}ID": "a" for stem in stems}
    return body(owned({}), owned(spec), "flux", ECS)


def references_under_a_key(count: int) -> bytes:
    elements = [{"roleRef": {"from": {"name": "a"}}, "roleARN": "a"}] * count
    return body(owned({}), thing({"x" * 30 * count: elements}), "flux", ECS)


def allowances(count: int) -> bytes:
    allow = {ALLOW: "a," * 10 * count}
    old, new = (owned({"tree": keys(count, value)}, annotations=allow) for value in (1, 2))
    return body(old, new, "flux", PINNED)


def owner_references(count: int) -> bytes:
    owners = [{"kind": "A"}] * count
    old, new = (thing({"tree": keys(count, value)}, ownerReferences=owners) for value in (1, 2))
    return body(old, new)


SHAPES: dict[str, Callable[[int], bytes]] = {
    "a stored hold with a deep address": lambda n: stored_holds("spec" + ".a" * 10 * n),
    "stored holds with long, deep addresses": lambda n: stored_holds("x" * 40 * n + ".a" * (n // 3)),
    "fields under a long key": lambda n: overwritten(lambda v: {"tree": {"x" * 7 * n: keys(n, v)}}),
    "fields under a long key of emoji": lambda n: overwritten(
        lambda v: {"tree": {"\N{GHOST}" + "x" * (n // 2): keys(n, v)}}
    ),
    "fields of an element with a long name": lambda n: overwritten(
        lambda v: {"keyed": [{"name": "x" * 7 * n, **keys(n, v)}]}
    ),
    "fields of an element with a long list key": long_list_key,
    "fields deep down": lambda n: overwritten(lambda v: {"tree": nested(n // 16, keys(n, v))}),
    "one unit with values under a long key": lambda n: overwritten(
        lambda v: {"whole": {"x" * 30 * n: keys(3 * n, v)}}
    ),
    "one unit with values deep down": lambda n: overwritten(
        lambda v: {"whole": nested(n // 16, keys(5 * n, v))}
    ),
    "a held unit with values under a long key, applied": lambda n: reverted(
        lambda v: {"whole": {"x" * 30 * n: keys(n, 0) | {"v": v}}}
    ),
    "a held unit with values deep down, patched": lambda n: reverted(
        lambda v: {"whole": nested(n // 16, {"bulk": list(range(10 * n)), "v": v})}, "helm"
    ),
    "one field beside many values deep down": lambda n: overwritten(
        lambda v: {"tree": nested(n // 16, {"bulk": [[0]] * 30 * n, "v": v})}
    ),
    "paired elements with values under a long key": lambda n: overwritten(
        lambda v: {"keyless": [{"weight": v, "x" * 100 * n: list(range(5 * n))}]}
    ),
    "paired elements with values deep down": lambda n: overwritten(
        lambda v: {"keyless": [{"weight": v, "a": nested(n // 16, keys(7 * n, 0))}]}
    ),
    "elements beside a long list key": lambda n: odd_first_step(n, {f'k:{{"name":"{"x" * 100 * n}"}}': {}}),
    "elements of a list that was a map": lambda n: odd_first_step(n, fields_of(keys(3 * n, 0))),
    "lists in lists": lambda n: nested_lists(n // 50),
    "lists in lists, around many values": lambda n: nested_lists(n // 50, 3 * n),
    "small elements against a large one": one_against_many,
    "references that differ in case": lambda n: spellings(n // 2),
    "references under a long key": references_under_a_key,
    "managers wiped": managers_wiped,
    "managers of one field each": lambda n: managers_and_fields(n, "tree"),
    "managers of one unit": lambda n: managers_and_fields(n, "whole"),
    "release marks on held fields": lambda n: release_marks(n * 23 // 30, WIDGETS, "tree"),
    "release marks on pinned fields": lambda n: release_marks(n * 23 // 30, PINNED, "tree"),
    "release marks in one pinned unit": lambda n: release_marks(n * 23 // 30, PINNED, "whole"),
    "release marks that await another deployer": lambda n: awaited_marks(n * 23 // 30),
    "pinned fields and allowances": allowances,
    "fields and ownerReferences": owner_references,
}
FULL = 3000
"""The scale at which a shape has 3,000 fields or managers, a 60 KB address or a 20 KB key."""

DISTINCT: dict[str, Callable[[str], bytes]] = {
    "keys": lambda text: overwritten(lambda v: {"tree": {text: v}}),
    "pinned keys": lambda text: body(*(owned({"tree": {text: v}}) for v in (1, 2)), "flux", PINNED),
    "list keys": lambda text: odd_first_step(1, {f'k:{{"{text}":1}}': {}}),
    "references": lambda text: body(owned({}), owned({f"{text}Ref": {"from": {"name": "a"}}}), "flux", ECS),
    "users": lambda text: body(owned({"size": 1}), owned({"size": 2}), text),
    "groups": lambda text: body(owned({}), owned({}), userInfo={"username": "a", "groups": [text]}),
    "managers": lambda text: body(owned({"size": 1}, text), owned({"size": 2}, "operator")),
    "resources": lambda text: body(owned({}), owned({}), resource=text),
    "addresses": lambda text: stored_holds(text[:8] + ".a" * 900),
}
"""Reviews that each bring a long text of their own, which nothing may remember."""
