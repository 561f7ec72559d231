"""For `doctor`: Argo CD Applications whose diff misses the webhook, or misses what Git removes.

An object's own sync-options annotation is not read, though Replace=true or ServerSideApply=false there has
the same effect.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cache, partial
from typing import NamedTuple

from webhook.argocd import COMPARE_OPTIONS, SERVER_SIDE_APPLY, SERVER_SIDE_DIFF, SETTINGS
from webhook.cli.checks import Finding
from webhook.cli.cluster import Cluster, display
from webhook.cli.holdings import holdings
from webhook.cli.object_checks import tracked_by
from webhook.cluster.client import ApiError
from webhook.cluster.discovery import CONFIG_MAPS
from webhook.core.rules import Policy
from webhook.core.values import Json, lookup, metadata_map

_REPLACE = "Replace=true"
_DIFFS_WHAT_IT_APPLIES = (3, 6)
"""From this version, ServerSideApply=true brings server-side diff."""


class _Defaults(NamedTuple):
    """When an installation of Argo CD diffs server-side unasked."""

    always: bool
    with_apply: bool


def check_applications(cluster: Cluster, policy: Policy) -> Iterator[Finding]:
    resource = next((each for each in cluster.resources if each.name == "applications.argoproj.io"), None)
    if resource is None:
        return
    defaults_in = cache(partial(_defaults, cluster))
    client_side, findings = [], []
    for application in cluster.client.items(resource.path()):
        namespace, name = application["metadata"]["namespace"], application["metadata"]["name"]
        options = ((application.get("spec") or {}).get("syncPolicy") or {}).get("syncOptions") or []
        home = (application.get("status") or {}).get("controllerNamespace") or namespace
        if not _diffs_server_side(application, SERVER_SIDE_APPLY in options, defaults_in(home)):
            client_side.append((namespace, name))
        elif fix := _how_to_apply_server_side(application, options):
            finding = f"Application {name} has server-side diff but is not applied server-side"
            findings.append((f"{finding}, so it is Synced while what Git removes stays in the cluster", fix))
    held: dict[str, str] = {}
    for each, obj, _ in holdings(cluster, policy) if client_side else ():
        held.setdefault(tracked_by(obj), display(each, obj["metadata"]["name"]))
    for namespace, name in client_side:
        if example := held.get(f"{namespace}_{name}") or held.get(name):
            finding = f"Application {name} has kept fields ({example}) but no server-side diff"
            findings.append((finding, f"give it in Git {SETTINGS}"))
    yield from (Finding("Argo CD", "warning", *each) for each in findings)
    if not findings:
        yield Finding("Argo CD", "ok", "every Application with kept fields applies and diffs server-side")


def _how_to_apply_server_side(application: Json, options: list[str]) -> str:
    """A change of the options starts no sync, and until one the fields have their client-side owner."""
    if SERVER_SIDE_APPLY not in options or _REPLACE in options:
        wanted = SERVER_SIDE_APPLY + (f", and not {_REPLACE}," if _REPLACE in options else "")
        otherwise = f"set {COMPARE_OPTIONS}: ServerSideDiff=false"
        return f"have {wanted} in its syncOptions and sync it once; or {otherwise}"
    last = lookup(application, ("status", "operationState", "operation", "sync"))
    return (
        "sync it once" if type(last) is dict and SERVER_SIDE_APPLY not in last.get("syncOptions", ()) else ""
    )


def _diffs_server_side(application: Json, applies: bool, defaults: _Defaults) -> bool:
    options = metadata_map(application, "annotations").get(COMPARE_OPTIONS, "").replace(" ", "").split(",")
    asked = SERVER_SIDE_DIFF in options or defaults.always or (applies and defaults.with_apply)
    return asked and "ServerSideDiff=false" not in options


def _defaults(cluster: Cluster, home: str) -> _Defaults:
    settings = cluster.client.find(CONFIG_MAPS.path(home, "argocd-cmd-params-cm"))
    always = lookup(settings, ("data", "controller.diff.server.side")) == "true"
    return _Defaults(always, min(_versions(cluster, home), default=()) >= _DIFFS_WHAT_IT_APPLIES)


def _versions(cluster: Cluster, home: str) -> Iterator[tuple[int, ...]]:
    """Go by the application controller's image. One with no version in its tag counts as old."""
    workloads = (each for each in cluster.resources if each.name in ("statefulsets.apps", "deployments.apps"))
    with suppress(ApiError):
        for obj in (obj for each in workloads for obj in cluster.client.items(each.path(home))):
            for container in obj["spec"]["template"]["spec"]["containers"]:
                tag = re.search(r":v?(\d+)\.(\d+)[^/]*$", container.get("image", ""))
                if tag and container["name"].endswith("application-controller"):
                    yield int(tag[1]), int(tag[2])
