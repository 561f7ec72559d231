"""Turns a case file of the shared material into a scenario."""

import copy
import json

from tests.testbed import SHARED, crds
from tests.testbed.api import Api, ApiError
from tests.testbed.controllers.flagger import FLUX_MARKERS
from tests.testbed.deployers.kapp import APP, IDENTITY, NO_SCOPING
from tests.testbed.documents import ABSENT, Object, labels, load_yaml, merged, value_at
from tests.testbed.scenario import Scenario, parse
from webhook.core.rules import Basis
from webhook.offline.store import resource_of
from webhook.policy import parse_policy
from webhook.policy.schema import HEAD

CASES = SHARED / "cases"
CRD = "CustomResourceDefinition"
UNFORCED = ("kubectl-ssa", "helm-ssa", "pulumi")
# With or without the webhook, the first apply after the controller's write changes managedFields:
# Flux takes over what kubectl owns, and an apply claims its `env: null` again.
OWNERS_MOVE_ONCE = [
    ("flux-rollout-restart", "flux"),
    ("reloader-env", "helm-ssa"),
]


def _case(name: str) -> Object:
    (case,) = load_yaml(CASES / f"{name}.yaml")
    return case


def applier_of(name: str) -> str:
    return _case(name)["applier"]


def install_kind(api: Api, name: str) -> None:
    """Defines a case's kind if the API server lacks it: as the case's context does, or with a stand-in."""
    case = _case(name)
    git = case["git"]
    try:
        api.is_namespaced(git)
    except ApiError as error:
        if error.code != 404:
            raise
        group, version = git["apiVersion"].split("/")
        plural, scale = resource_of(git).partition(".")[0], case["controller"]["request"] == "scale"
        given = [obj for obj in case.get("context", []) if obj["kind"] == CRD]
        crds.install(api, given or [crds.definition(group, version, git["kind"], plural, {}, scale)])


def _with_annotation_alone(case: Object) -> Object:
    """The annotation names what the case's rules hold, and the policy knows no controller's rule."""
    resource = resource_of(case["git"])
    rules = parse_policy(json.dumps(HEAD | case["policy"])).rules_for(resource)
    paths = dict.fromkeys(path.text for rule in rules if rule.basis is Basis.HOLD for path in rule.paths)
    git = merged(case["git"], {"metadata": {"annotations": {"fieldkeeper.io/keep": "\n".join(paths)}}})
    return case | {"git": git, "policy": {"presets": ["kapp"], "selfService": {"resources": ["*"]}}}


def scenario_for(name: str, deployer: str, annotated: bool = False) -> Scenario:
    case = _with_annotation_alone(_case(name)) if annotated else _case(name)
    git, writer = case["git"], case["controller"]
    writes = [case[key] for key in ("earlier_write", "controller_writes") if key in case]
    survives, lands = (_expectations(case[key], git, deployer) for key in ("must_survive", "must_land"))
    if deployer.startswith("flux"):
        # Flux would skip an object that carries Flagger's markers.
        writes = [_without_markers(write) for write in writes]
    if deployer == "kapp" and APP not in labels(git):
        # The controller's merge patch was written for a selector without kapp's label.
        git = merged(git, {"metadata": {"annotations": {NO_SCOPING: ""}}})
    if git["kind"] == CRD:
        # A CRD goes some time after its deletion, so each play needs a name of its own.
        group = f"$namespace.{git['spec']['group']}"
        names = {"metadata": {"name": f"{git['spec']['names']['plural']}.{group}"}, "spec": {"group": group}}
        git = merged(git, names)
    settle = {"deploy": None, "expect": survives | {"/metadata/generation": 1 + len(writes)}}
    return parse(
        {
            "git": git,
            "policy": case["policy"],
            # A write to /scale leaves no hold, so only a watch can spare an unforced apply its conflict.
            "watches": writer["request"] == "scale" and deployer in UNFORCED,
            "context": [_valid(obj) for obj in case.get("context", []) if obj["kind"] != CRD],
            "controller": {
                "user": writer["username"],
                "agent": writer["fieldManager"],
                "request": writer["request"],
            },
            "steps": [
                "deploy",
                [{"write": write} for write in writes],
                {"expect": survives},
                [settle] if (name, deployer) in OWNERS_MOVE_ONCE else [],
                {"deploy": None, "times": 2, "expect": survives, "quiet": True},
                {"drift": False},
                {"git": case["git_change"], "expect": lands},
                {"deploy": None, "expect": lands},
            ],
        }
    )


def _valid(obj: Object) -> Object:
    """The upstream Canary CRD wants a strategy, which the cases leave out."""
    return merged({"spec": {"analysis": {"iterations": 1}}}, obj) if obj["kind"] == "Canary" else obj


def _expectations(entries: list[Object], git: Object, deployer: str) -> Object:
    """An entry with no `value` says that the field is absent."""
    expected = {entry["pointer"]: entry.get("value", ABSENT) for entry in entries}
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
