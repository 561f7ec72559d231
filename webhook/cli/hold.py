"""`hold`: keeping hand edits on one object for a while. The webhook decides who may."""

from typing import Annotated

import orjson
import typer

from webhook.background import Expected
from webhook.cli import flags, output
from webhook.cli.cluster import Cluster, display, split_target
from webhook.cli.openapi import Schemas
from webhook.cluster.client import ApiError
from webhook.cluster.discovery import Resource
from webhook.core.holds import HELD, HOLD, HOLD_MANAGER, IGNORE, decode, is_ignored
from webhook.core.managed_fields import entries_of
from webhook.core.manual_holds import MAX_PATHS, MAX_REASON
from webhook.core.paths import PathError
from webhook.core.values import Json, annotation
from webhook.core.writers import is_edit
from webhook.durations import with_unit
from webhook.policy.kept_paths import typed_path

_ONLY_MARKS = {"kubectl-annotate", "kubectl-label", "kubectl-rollout"}


def hold(
    words: Annotated[
        list[str],
        typer.Argument(
            metavar="KIND/NAME [PATH]...", help="Or KIND NAME. Default: any field that you change."
        ),
    ],
    span: Annotated[str, typer.Option("--for", metavar="TIME", help="Such as 30m or 2h.")],
    reason: Annotated[str, typer.Option(metavar="TEXT", help="Shown by explain and in an Event.")],
    dry_run: flags.DryRun = False,
    kubeconfig: flags.Kubeconfig = None,
    context: flags.Context = None,
    namespace: flags.Namespace = None,
    form: flags.Output = None,
) -> None:
    """Keep your next edits of an object against every deployer, for a while."""
    target, texts = split_target(words, len(words))
    try:
        seconds = int(with_unit(span).total_seconds())
    except ValueError as error:
        raise Expected(f"--for: {error}") from None
    reason = " ".join(reason.split())
    if not (0 < len(reason) <= MAX_REASON and reason.isprintable()):
        raise Expected(f"--reason takes 1 to {MAX_REASON} printable characters")
    if len(texts) > MAX_PATHS:
        raise Expected(f"give {MAX_PATHS} paths at most")
    cluster = Cluster(kubeconfig, context, namespace)
    resource, obj = cluster.object(target)
    if is_ignored(obj) or cluster.ignores(obj["metadata"].get("namespace", "")):
        raise Expected(f"nothing is kept while the object or its namespace has the label {IGNORE}")
    schemas = Schemas(cluster.client)
    asked = {
        "seconds": seconds,
        "reason": reason,
        "paths": [_path(schemas, resource, text) for text in texts],
    }
    # Where the webhook does not answer, the request itself would be stored. So a dry run comes first.
    record = _ask(cluster, resource, obj, asked, dry_run=True)
    record = record if dry_run else _ask(cluster, resource, obj, asked, dry_run=False)
    name = display(resource, obj["metadata"]["name"])
    if tools := _edited_with(obj):
        output.note(
            f"it has earlier edits by {', '.join(tools)}. Git's values of those fields are not known, so the "
            "next deploy may revert them even if you write them again; after that they can be held"
        )
    if form:
        return output.data({"object": name} | as_data(record) | {"dryRun": dry_run}, form)
    what = ", ".join(record.get("paths", "").splitlines()) or "any field"
    output.line(f"{name}: held until {record['until']}{' (dry run)' * dry_run}")
    output.line(f"From now on, what you write to {what} is kept. Earlier edits are not.")


def _edited_with(obj: Json) -> list[str]:
    """Under a hold that is only extended, they are known."""
    if '"manual":' in (annotation(obj, HELD) or ""):
        return []
    return sorted({manager.name for manager in entries_of(obj) if is_edit(manager)} - _ONLY_MARKS)


def as_data(record: Json) -> Json:
    return {key: record[key] for key in record if key != "released"} | {
        "paths": record.get("paths", "").splitlines()
    }


def _path(schemas: Schemas, resource: Resource, text: str) -> str:
    """A path that finds nothing would look like success, and keep nothing."""
    try:
        path = typed_path(text, resource.name)
        if misfit := schemas.misfit(resource, path):
            raise PathError(misfit.cause, misfit.fix)
    except PathError as error:
        raise Expected(f"bad path {text!r}: {error}") from None
    return path.text


def _ask(cluster: Cluster, resource: Resource, obj: Json, asked: Json, dry_run: bool) -> Json:
    """Return the record of the hold."""
    metadata = obj["metadata"]
    path = resource.path(metadata.get("namespace"), metadata["name"])

    def annotate(text: str | None) -> Json:
        patch = {"metadata": {"uid": metadata["uid"], "annotations": {HOLD: text}}}
        return cluster.client.patch(path, patch, fieldManager=HOLD_MANAGER, dryRun="All" if dry_run else None)

    try:
        result = annotate(text := orjson.dumps(asked).decode())
    except ApiError as error:
        _, ours, cause = str(error).partition("denied the request: fieldkeeper ")
        raise Expected(cause if ours else str(error)) from None
    if annotation(result, HOLD) == text:
        if not dry_run:
            annotate(None)
        raise Expected(
            "the webhook did not answer, so there is no hold: it is down, it is not sent this namespace, "
            f"or the policy's manualHolds does not name {resource.name}"
        )
    record = decode(annotation(result, HELD))[0].manual
    if record.get("reason") != asked["reason"] or "until" not in record:
        raise Expected("the object's annotations have no room for a hold")
    return record
