"""For `doctor`: annotations that do nothing, and ignore settings that are left on kept paths."""

import re
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

from webhook.cli.checks import Finding
from webhook.cli.cluster import Cluster, display
from webhook.cli.fit import AnnotationFit
from webhook.cli.holdings import holdings
from webhook.cli.importing import in_cluster, kinds_of
from webhook.cluster.discovery import Resource
from webhook.core.explain import read_annotation
from webhook.core.globs import Globs, matches
from webhook.core.holds import KEEP, KEEP_FOR
from webhook.core.paths import Path, overlap, parse
from webhook.core.rules import Basis, Policy, Reading, Rule, Scope
from webhook.core.values import Json, metadata_map
from webhook.importers.conversion import Conversion, Converted, compiled

_MOST = 20


class _Kept(NamedTuple):
    resource: Resource
    obj: Json
    paths: tuple[Path, ...]
    rule: str


class Objects:
    def __init__(self, cluster: Cluster, policy: Policy) -> None:
        self._cluster, self._policy = cluster, policy

    @cached_property
    def _annotated(self) -> list[tuple[Resource, Json, Reading]]:
        """Where `selfService` names no resource the webhook sees no write, so every kind is listed."""
        cluster, found = self._cluster, []
        for resource, obj in cluster.scan(cluster.listable()):
            # A Deployment copies its annotations to its ReplicaSets.
            copy = any(each.get("controller") for each in obj["metadata"].get("ownerReferences") or ())
            if {KEEP, KEEP_FOR} & metadata_map(obj, "annotations").keys():
                reading = read_annotation(obj | {"kind": resource.kind}, resource.name, self._policy)
                found += [(resource, obj, reading)] if reading.rules or not copy else []
        return found

    def check_annotations(self) -> Iterator[Finding]:
        fit = AnnotationFit(self._cluster)
        faults = [
            (f"{KEEP} of {_named(resource, obj)}: {cause}", fix or "correct it in Git")
            for resource, obj, reading in self._annotated
            for cause, _, fix in (fault.partition("; ") for fault in fit.faults(resource, reading))
        ]
        yield from _warnings("annotation", faults)
        if self._annotated and not faults:
            yield Finding(
                "annotation", "ok", f"{KEEP} counts on all {len(self._annotated)} objects that have it"
            )

    def check_ignores(self) -> Iterator[Finding]:
        converted = Conversion(in_cluster(self._cluster), kinds_of(self._cluster)).converted
        if not converted:
            return
        kept = [
            _Kept(resource, obj, rule.paths, rule.name)
            for resource, obj, reading in self._annotated
            for rule in reading.rules
            if not rule.audit
        ]
        for resource, obj, held in holdings(self._cluster, self._policy):
            lasting = (each for each in held if not (each.rule.audit or each.rule.manual))
            kept += [_Kept(resource, obj, _parsed(each.path), each.rule.name) for each in lasting]
        found = {
            f"{each.setting.source} ignores {each.field.text}, which {keeper}": None
            for each in converted
            if (keeper := next(self._keepers(each, kept), None))
        }
        fix = "remove the ignore setting, or a change in Git to that field will not land"
        yield from _warnings("ignores", [(finding, fix) for finding in found])
        if not found:
            yield Finding("ignores", "ok", "no ignore setting is on a kept path")

    def _keepers(self, ignored: Converted, kept: list[_Kept]) -> Iterator[str]:
        (twin,) = compiled(ignored.rule).rules
        for resource, obj, paths, rule in kept:
            metadata, application = obj["metadata"], ignored.setting.application
            place = metadata.get("namespace", ""), metadata["name"], metadata_map(obj, "labels")
            tracked = tracked_by(obj).rpartition("_")[2] if application else ""
            if (
                resource.name in twin.resources
                and tracked in ("", application)
                and not any(scope.excludes(*place) for scope in twin.scopes)
                and _share(paths, twin.paths)
            ):
                yield f"rule {rule} keeps on {_named(resource, obj)}"
        yield from (f"rule {rule.name} keeps" for rule in self._policy.rules if _covers(rule, twin))


def _covers(rule: Rule, twin: Rule) -> bool:
    """A preset, or a rule with a condition, keeps a path only on some objects. Those show by their holds."""
    return (
        rule.basis is Basis.HOLD
        and not (rule.audit or rule.conditions or "/" in rule.name)
        and _meet(rule.resources, twin.resources)
        and _share(rule.paths, twin.paths)
        and all(_intersect(one, other) for one in rule.scopes for other in twin.scopes)
    )


def _intersect(one: Scope, other: Scope) -> bool:
    labels, homes = dict(other.labels), other.namespaces.patterns
    return (
        _meet(one.namespaces, other.namespaces)
        and _meet(one.names, other.names)
        and not (homes and all(each in one.exclude_namespaces for each in homes))
        and all(_meet(values, labels.get(key, Globs())) for key, values in one.labels)
    )


def _meet(one: Globs, other: Globs) -> bool:
    pairs = ((a, b) for a in one.patterns or ("*",) for b in other.patterns or ("*",))
    return any(matches(a, b) or matches(b, a) for a, b in pairs)


def _share(paths: tuple[Path, ...], others: tuple[Path, ...]) -> bool:
    return any(overlap(one, other) for one in paths for other in others)


def _parsed(address: str) -> tuple[Path, ...]:
    """An element that goes by its content stands for any."""
    return (parse(re.sub(r"\[#[^\]]*\]", "[*]", address)),)


def _named(resource: Resource, obj: Json) -> str:
    namespace = obj["metadata"].get("namespace")
    return display(resource, obj["metadata"]["name"]) + (f" in {namespace}" if namespace else "")


def _warnings(check: str, found: list[tuple[str, str]]) -> Iterator[Finding]:
    yield from (Finding(check, "warning", finding, fix) for finding, fix in found[:_MOST])
    if len(found) > _MOST:
        yield Finding(
            check, "warning", f"and {len(found) - _MOST} more", "correct these, and run doctor again"
        )


def tracked_by(obj: Json) -> str:
    """Name an object's Argo CD Application."""
    tracking = metadata_map(obj, "annotations").get("argocd.argoproj.io/tracking-id", "")
    return tracking.partition(":")[0] or metadata_map(obj, "labels").get("app.kubernetes.io/instance", "")
