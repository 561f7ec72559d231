"""`import`: a policy from the ignore settings of Argo CD, Flux and kapp."""

import os
import sys
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Annotated

import typer

from webhook.background import Expected
from webhook.cli import flags, output
from webhook.cli.cluster import Cluster, left_out
from webhook.cli.reach import registered
from webhook.cluster.client import ApiError
from webhook.cluster.discovery import CONFIG_MAPS, Resource
from webhook.core.values import Json, lookup, metadata_map
from webhook.importers import argocd, kapp, settings_in
from webhook.importers.conversion import Conversion
from webhook.importers.differences import differences
from webhook.importers.document import MENTION, Document, documents_in, listed, unrendered
from webhook.importers.kinds import Kinds, Served
from webhook.policy import parse_policy
from webhook.policy.schema import HEAD

_MAX_BYTES = 4 * 2**20
_SMALL = 2**16
"""YAML is slow to read, so a directory's larger files are read only if they seem to have a setting."""
_SUFFIXES = (".yaml", ".yml", ".json")
_EXCLUDED = ("kube-system", "kube-node-lease")
"""The chart's default."""
_CHARTS_OWN = "fieldkeeper.io/own"
"""Marks the rules by which kapp installs fieldkeeper itself."""
_HOLDERS = (
    "applications.argoproj.io",
    "applicationsets.argoproj.io",
    "kustomizations.kustomize.toolkit.fluxcd.io",
    "helmreleases.helm.toolkit.fluxcd.io",
)


def import_(
    files: Annotated[
        list[str] | None,
        typer.Argument(metavar="[FILE]...", help="Manifests, or directories of them; - for standard input."),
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
    read = [document for file in files or () for document in _given(file)]
    cluster = Cluster(kubeconfig, context, None, True) if everywhere else None
    if cluster:
        read += in_cluster(cluster)
        read += _annotated(cluster) if any(each.kind == "Application" for each in read) else ()
        conversion = Conversion(settings_in(read), kinds_of(cluster), _skipped_in(cluster))
    else:
        conversion = Conversion(settings_in(read), Kinds(), _EXCLUDED.__contains__)
    rules = list(conversion.rules)
    parse_policy(output.as_yaml(HEAD | {"rules": rules}), "the imported policy")
    output.data(
        {"policy": {"rules": rules}} if values else HEAD | {"rules": rules}, form or flags.Format.YAML
    )
    for source, field, why in conversion.left_out:
        output.note(f"not converted: {source}: {field[:200]}: {why}")
    if conversion.left_out:
        output.note("leave those entries as they are: no rule does their job")
    for line in differences(conversion):
        output.note(f"differs: {line}")
    if not (rules or conversion.left_out):
        output.note("found no ignoreDifferences, spec.ignore, driftDetection.ignore or rebaseRules")
    if cluster:
        cluster.require_all_read()


def _given(file: str) -> Iterable[Document]:
    if file == "-":
        return _parsed(sys.stdin.buffer.read(_MAX_BYTES + 1), "stdin", None)
    return _in_directory(file) if Path(file).is_dir() else _parsed(_content(Path(file)), file, Path(file))


def _in_directory(directory: str) -> Iterator[Document]:
    """Templates and other files lie among the manifests. Only those that seem to have a setting are named."""
    for file in sorted(Path(directory).rglob("*")):
        hidden = any(part.startswith(".") for part in file.relative_to(directory).parts)
        if hidden or file.suffix.lower() not in _SUFFIXES or not file.is_file():
            continue
        content = _content(file)
        text = content.replace(b"\0", b"").decode("latin-1")
        matters = MENTION.search(text) or (".toolkit.fluxcd.io/" in text and "ignore:" in text)
        try:
            yield from _parsed(content, str(file), file) if matters or len(content) <= _SMALL else ()
        except Expected as error:
            yield from [unrendered(str(file), error)] if matters else ()


def _content(file: Path) -> bytes:
    with file.open("rb") as opened:
        return opened.read(_MAX_BYTES + 1)


def _parsed(content: bytes, source: str, file: Path | None) -> list[Document]:
    if len(content) > _MAX_BYTES:
        raise Expected(f"{source}: it is larger than 4 MiB; split it, or read the cluster with -A")
    return list(documents_in(content, source, file and Path(os.path.abspath(file))))


def _skipped_in(cluster: Cluster) -> Callable[[str], bool]:
    terms = listed(lookup(registered(cluster.client), ("namespaceSelector", "matchExpressions")))
    by_name = (
        each for each in terms if (each["key"], each["operator"]) == ("kubernetes.io/metadata.name", "NotIn")
    )
    excluded = [name for each in by_name for name in each["values"]] or _EXCLUDED
    return lambda namespace: namespace in excluded or cluster.ignores(namespace)


def kinds_of(cluster: Cluster) -> Kinds:
    return Kinds(Served(each.group, each.kind, each.name, each.namespaced) for each in cluster.resources)


def in_cluster(cluster: Cluster) -> Iterator[Document]:
    lists: list[tuple[Resource, Json]] = [(each, {}) for each in cluster.resources if each.name in _HOLDERS]
    lists += [(CONFIG_MAPS, {"fieldSelector": "metadata.name=argocd-cm"})]
    lists += [(CONFIG_MAPS, {"labelSelector": f"{kapp.LABEL},!{_CHARTS_OWN}"})]
    for resource, query in lists:
        try:
            for obj in cluster.client.items(resource.path(), **query):
                yield _stored(resource, obj)
        except ApiError as error:
            if error.status in (0, 401):
                raise
            cluster.cannot_read(resource.name, error)


def _annotated(cluster: Cluster) -> list[Document]:
    """Few users may list every kind, and few objects have the annotation, so a refusal is no failure."""
    before = len(cluster.unread)
    found = annotated_among(cluster.scan(cluster.listable()))
    if unread := cluster.unread[before:]:
        output.note(f"in looking for {argocd.ANNOTATION}, {left_out(unread)}")
        del cluster.unread[before:]
    return found


def annotated_among(objects: Iterable[tuple[Resource, Json]]) -> list[Document]:
    """Leave out what `in_cluster` reads, and what has a copy of its owner's annotations."""
    return [
        _stored(resource, obj)
        for resource, obj in objects
        if argocd.ANNOTATION in metadata_map(obj, "annotations")
        and resource.name not in _HOLDERS
        and not any(each.get("controller") for each in obj["metadata"].get("ownerReferences") or ())
    ]


def _stored(resource: Resource, obj: Json) -> Document:
    version = f"{resource.group}/{resource.version}".removeprefix("/")
    return Document(obj | {"apiVersion": version, "kind": resource.kind})
