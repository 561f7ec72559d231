"""Turns a case file of the shared material into a scenario."""

import copy

from tests.testbed import SHARED
from tests.testbed.controllers.flagger import FLUX_MARKERS
from tests.testbed.deployers.kapp import APP, IDENTITY, NO_SCOPING
from tests.testbed.documents import ABSENT, Object, labels, load_yaml, merged, value_at
from tests.testbed.scenario import Scenario, Step

CASES = SHARED / "cases"
UNFORCED = ("kubectl-ssa", "helm-ssa", "pulumi")


def applier_of(name: str) -> str:
    return load_yaml(CASES / f"{name}.yaml")[0]["applier"]


def scenario_for(name: str, deployer: str) -> Scenario:
    (case,) = load_yaml(CASES / f"{name}.yaml")
    git, writer = case["git"], case["controller"]
    writes = [case[key] for key in ("earlier_write", "controller_writes") if key in case]
    survives, lands = (_expectations(case[key], git, deployer) for key in ("must_survive", "must_land"))
    if deployer.startswith("flux"):
        # Flux would skip an object that carries Flagger's markers.
        writes = [_without_markers(write) for write in writes]
    if deployer == "kapp" and APP not in labels(git):
        # The controller's merge patch was written for a selector without kapp's label.
        git = merged(git, {"metadata": {"annotations": {NO_SCOPING: ""}}})
    if git["kind"] == "CustomResourceDefinition":
        # A CRD goes some time after its deletion, so each play needs a name of its own.
        group = f"$namespace.{git['spec']['group']}"
        names = {"metadata": {"name": f"{git['spec']['names']['plural']}.{group}"}, "spec": {"group": group}}
        git = merged(git, names)
    return Scenario(
        name=name,
        git=git,
        policy=case["policy"],
        # A write to /scale leaves no hold, so only a watch can spare an unforced apply its conflict.
        watches=writer["request"] == "scale" and deployer in UNFORCED,
        context=[_valid(obj) for obj in case.get("context", [])],
        controller={
            "user": writer["username"],
            "agent": writer["fieldManager"],
            "request": writer["request"],
        },
        steps=[
            Step("deploy"),
            *(Step("write", write) for write in writes),
            Step(expect=survives),
            Step("deploy", times=2, expect=survives, quiet=True),
            Step(drift=False),
            Step("git", case["git_change"], expect=lands),
            Step("deploy", expect=lands),
        ],
    )


def _valid(obj: Object) -> Object:
    """The upstream Canary CRD wants a strategy, which the cases leave out."""
    return merged({"spec": {"analysis": {"iterations": 1}}}, obj) if obj["kind"] == "Canary" else obj


def _expectations(entries: list[Object], git: Object, deployer: str) -> Object:
    expected = {entry["pointer"]: ABSENT if entry.get("absent") else entry["value"] for entry in entries}
    identity = f"/metadata/annotations/{IDENTITY.replace('/', '~1')}"
    if (value := expected.pop(identity, None)) and deployer == "kapp":
        expected[identity] = value.replace(f";{git['metadata']['namespace']}/", ";$namespace/")
    return expected


def _without_markers(write: Object) -> Object:
    result = copy.deepcopy(write)
    if isinstance(annotations := value_at(result, "/metadata/annotations"), dict):
        for marker in FLUX_MARKERS:
            annotations.pop(marker, None)
    return result
