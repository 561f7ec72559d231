"""`backfill`: giving a Helm release's objects the annotation that `kubectl apply` would have written.

Like any annotation, this one raises a Deployment's generation, with no rollout. Pulumi needs it to import
objects only before pulumi-kubernetes 3.13.
"""

from typing import Annotated

import typer

from webhook.background import Expected
from webhook.cli import flags, helm, output
from webhook.cli.cluster import Cluster, display
from webhook.cluster.client import ApiError
from webhook.cluster.discovery import Resource
from webhook.core.annotations import annotations_fit
from webhook.core.values import Json, metadata_map
from webhook.core.writers import LAST_APPLIED
from webhook.manifests import last_applied

_FLUX_LABELS = {"kustomize.toolkit.fluxcd.io/name", "helm.toolkit.fluxcd.io/name"}
_ATTEMPTS = 4
_COLUMNS = ("release", "namespace", "object", "result", "reason")


def backfill(
    release: Annotated[str | None, typer.Argument(help="A Helm release, stored in the namespace.")] = None,
    everything: Annotated[
        bool, typer.Option("--all", help="Every release in the namespace, or with -A.")
    ] = False,
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Replace an annotation that differs.")
    ] = False,
    dry_run: flags.DryRun = False,
    kubeconfig: flags.Kubeconfig = None,
    context: flags.Context = None,
    namespace: flags.Namespace = None,
    everywhere: flags.AllNamespaces = False,
    form: flags.Output = None,
) -> None:
    """Write kubectl's last-applied annotation on the objects of a Helm release."""
    if bool(release) == everything:
        raise Expected("give either RELEASE or --all")
    cluster = Cluster(kubeconfig, context, namespace, everywhere)
    revisions, refusals = helm.deployed(cluster.client, cluster.scope, release)
    if refusals and not revisions:
        raise refusals[0]
    if not revisions:
        where = f" in namespace {cluster.scope}" if cluster.scope else ""
        raise Expected(f"no deployed release{f' {release!r}' if release else ''}{where}")
    run = _Run(cluster, overwrite, dry_run)
    try:
        for revision in revisions:
            run.release(revision)
    finally:  # Also after Ctrl-C: what has been written must be told.
        if form:
            output.data(run.results, form)
        elif run.results:
            output.table([name.upper() for name in _COLUMNS], [[*result.values()] for result in run.results])
    if failed := [result for result in run.results if result["result"] == "failed"]:
        raise Expected(f"{len(failed)} failed, first: {failed[0]['reason']}")
    if refusals and everything:
        raise Expected(f"some releases may be missing: {refusals[0]}")


class _Run:
    def __init__(self, cluster: Cluster, overwrite: bool, dry_run: bool) -> None:
        self.results: list[dict[str, str]] = []
        self._cluster, self._overwrite, self._dry_run = cluster, overwrite, dry_run

    def release(self, revision: helm.Revision) -> None:
        try:
            release = helm.read(self._cluster.client, revision)
        except Expected as error:
            row = (revision.release, revision.namespace, "-", "failed", str(error))
            return self.results.append(dict(zip(_COLUMNS, row, strict=True)))
        for manifest in release.objects:
            identity = (manifest["apiVersion"].rpartition("/")[0], manifest["kind"])
            resource = next((r for r in self._cluster.resources if (r.group, r.kind) == identity), None)
            resource = resource or Resource(identity[0], "", "", identity[1], False)
            name, own = manifest["metadata"]["name"], manifest["metadata"].get("namespace")
            namespace = str(own or release.namespace) if resource.namespaced else ""
            row = (revision.release, namespace, display(resource, name), "failed", "interrupted")
            result = dict(zip(_COLUMNS, row, strict=True))
            self.results.append(result)
            try:
                result["result"], result["reason"] = self._object(
                    revision.release, resource, namespace, manifest
                )
            except ApiError as error:
                result["reason"] = str(error)

    def _object(self, release: str, resource: Resource, namespace: str, manifest: Json) -> tuple[str, str]:
        if resource.name == "secrets":
            return "skipped", "a Secret's data would be copied into the annotation"
        if not resource.plural:
            if f"group {resource.group}" in self._cluster.unread:
                return "failed", "its API group does not answer"
            return "skipped", "the cluster has no such kind"
        path, text = resource.path(namespace, manifest["metadata"]["name"]), last_applied(manifest, namespace)
        for _ in range(_ATTEMPTS):
            live = self._cluster.client.find(path)
            if verdict := self._obstacle(release, live, text):
                return verdict
            # With the version, nothing that was checked can have changed.
            change = {
                "resourceVersion": live["metadata"]["resourceVersion"],
                "annotations": {LAST_APPLIED: text},
            }
            try:
                self._cluster.client.patch(
                    path, {"metadata": change}, dryRun="All" if self._dry_run else None
                )
            except ApiError as error:
                if error.status != 409:
                    raise
            else:
                return "would annotate" if self._dry_run else "annotated", ""
        return "failed", "the object keeps changing"

    def _obstacle(self, release: str, live: Json, text: str) -> tuple[str, str] | None:
        if live is None:
            return "skipped", "the object is missing"
        annotations = metadata_map(live, "annotations")
        if annotations.get(LAST_APPLIED) == text:
            return "unchanged", ""
        if metadata_map(live, "labels").keys() & _FLUX_LABELS:
            return "skipped", "Flux manages it, and would remove the annotation"
        if annotations.get("meta.helm.sh/release-name", release) != release:
            return "skipped", "it now belongs to another release"
        if LAST_APPLIED in annotations and not self._overwrite:
            return "skipped", "it has another last-applied annotation; --overwrite replaces it"
        if not annotations_fit(annotations | {LAST_APPLIED: text}):
            return "skipped", "the manifest is too large for an annotation"
        return None
