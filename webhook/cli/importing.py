"""`import`: a policy from the ignore settings of Argo CD, Flux and kapp."""

import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import typer

from webhook.background import Expected
from webhook.cli import flags, output
from webhook.cli.cluster import Cluster
from webhook.cluster.client import ApiError
from webhook.cluster.discovery import CONFIG_MAPS, Resource
from webhook.core.values import Json
from webhook.importers import kapp, settings_in
from webhook.importers.conversion import Conversion
from webhook.importers.kinds import Kinds, Served
from webhook.importers.setting import Setting
from webhook.manifests import documents
from webhook.policy import parse_policy
from webhook.policy.schema import HEAD

_MAX_BYTES = 4 * 2**20
_HOLDERS = (
    "applications.argoproj.io",
    "applicationsets.argoproj.io",
    "kustomizations.kustomize.toolkit.fluxcd.io",
    "helmreleases.helm.toolkit.fluxcd.io",
)


def import_(
    files: Annotated[
        list[str] | None, typer.Argument(metavar="[FILE]...", help="Manifests; - for standard input.")
    ] = None,
    everywhere: Annotated[bool, typer.Option("--all-namespaces", "-A", help="Read the cluster.")] = False,
    values: Annotated[bool, typer.Option("--values", help="Print the policy as Helm values.")] = False,
    kubeconfig: flags.Kubeconfig = None,
    context: flags.Context = None,
    form: flags.Output = None,
) -> None:
    """Print a policy from the ignore settings of Argo CD, Flux and kapp."""
    if not (files or everywhere):
        raise typer.BadParameter("give a file, or -A for the cluster")
    found = [setting for file in files or () for setting in _in_file(file)]
    cluster = Cluster(kubeconfig, context, None, True) if everywhere else None
    conversion = (
        Conversion([*found, *in_cluster(cluster)], kinds_of(cluster))
        if cluster
        else Conversion(found, Kinds())
    )
    rules = list(conversion.rules)
    parse_policy(output.as_yaml(HEAD | {"rules": rules}), "the imported policy")
    output.data(
        {"policy": {"rules": rules}} if values else HEAD | {"rules": rules}, form or flags.Format.YAML
    )
    for heading, lines in (("not converted", conversion.left_out), ("differs", conversion.differences)):
        for line in lines:
            output.note(f"{heading}: {line}")
    if not (rules or conversion.left_out):
        output.note("found no ignoreDifferences, spec.ignore, driftDetection.ignore or rebaseRules")
    if cluster:
        cluster.require_all_read()


def _in_file(file: str) -> Iterator[Setting]:
    with sys.stdin.buffer if file == "-" else Path(file).open("rb") as opened:
        content, source = opened.read(_MAX_BYTES + 1), "stdin" if file == "-" else file
    if len(content) > _MAX_BYTES:
        raise Expected(f"{source}: it is larger than 4 MiB; split it, or read the cluster with -A")
    for document in documents(content, source):
        yield from settings_in(document, Path(source).name)


def kinds_of(cluster: Cluster) -> Kinds:
    return Kinds(Served(each.group, each.kind, each.name, each.namespaced) for each in cluster.resources)


def in_cluster(cluster: Cluster) -> Iterator[Setting]:
    lists: list[tuple[Resource, Json]] = [(each, {}) for each in cluster.resources if each.name in _HOLDERS]
    lists += [(CONFIG_MAPS, {"fieldSelector": "metadata.name=argocd-cm"})]
    lists += [(CONFIG_MAPS, {"labelSelector": kapp.LABEL})]
    for resource, query in lists:
        try:
            for obj in cluster.client.items(resource.path(), **query):
                yield from settings_in(obj | {"kind": resource.kind})
        except ApiError as error:
            if error.status in (0, 401):
                raise
            cluster.cannot_read(resource.name, error)
