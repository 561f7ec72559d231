"""With no trial, a CRD's schema decides: what it might refuse is let go, and what it cannot is merged."""

from pathlib import Path
from typing import NamedTuple

import pytest

from tests.testbed import crds
from tests.testbed.api import ApiError, reference
from tests.testbed.arena import OPERATOR, Arena
from tests.testbed.documents import Object, load_yaml

GROUP = "schemas.example.com"


class Case(NamedTuple):
    spec: Object
    keep: str
    git: Object
    tuned: Object
    change: Object
    merged: Object


CASES = {
    name: Case(*parts)
    for name, parts in load_yaml(Path(__file__).with_name("untried_schemas.yaml"))[0].items()
}


def kind(name: str) -> str:
    return name.replace("-", "").title()


@pytest.fixture(scope="module")
def webhook(plane, webhooks):
    definitions, rules = [], []
    for name, case in CASES.items():
        plural = f"{kind(name).lower()}s"
        definition = crds.definition(GROUP, "v1", kind(name), plural, {})
        properties = case.spec["properties"] | {"note": {"type": "string"}}
        schema = definition["spec"]["versions"][0]["schema"]["openAPIV3Schema"]
        schema["properties"]["spec"] = case.spec | {"type": "object", "properties": properties}
        definitions.append(definition)
        rules.append({"name": name, "resources": f"{plural}.{GROUP}", "keep": case.keep, "of": "operator"})
    crds.install(plane.api, definitions)
    policy = {"presets": [], "writers": {"operator": {"users": [OPERATOR]}}, "rules": rules}
    yield lambda: webhooks.serving(policy, plane.kubeconfig, ["--no-verify-merges"])
    for definition in definitions:
        plane.api.delete(definition)


@pytest.mark.parametrize("name", CASES)
def test_only_what_a_rule_spans_is_let_go(namespace, webhook, name):
    case = CASES[name]
    namespace.use(webhook())
    empty = reference(f"{GROUP}/v1", kind(name), "a")
    with pytest.raises(ApiError, match=r"^422"):
        namespace.create(empty | {"spec": case.merged})

    arena = Arena(namespace, empty | {"spec": case.git}, "applicationset")
    arena.deploy()
    tuned = arena.patch({"spec": case.tuned})["spec"]
    assert arena.deploy({"spec": {"note": "a"}})["spec"] == tuned | {"note": "a"}
    assert arena.deploy({"spec": case.change})["spec"] == arena.git["spec"]
