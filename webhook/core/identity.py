"""Who makes a write, and how much of their manifest it shows."""

from enum import Enum
from typing import NamedTuple

from webhook.core.decision import Request
from webhook.core.holds import HELD
from webhook.core.ownership import Manager, Ownership
from webhook.core.paths import select
from webhook.core.policy import CONTROLLERS, Policy, Writer
from webhook.core.values import Json, equal, metadata_map

_EDITS = frozenset(f"kubectl-{verb}" for verb in ("edit", "patch", "label", "annotate", "set", "rollout"))
LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"


def is_edit(manager: Manager) -> bool:
    """Whether an entry records a person's edit. `kubectl scale` has the name of a server-side apply."""
    return manager.name in _EDITS or (manager.name == "kubectl" and manager.operation == "Update")


class Style(Enum):
    APPLY = "apply"
    """Server-side apply: the writer's entry lists exactly what it declares."""
    REPLACE = "replace"
    """The whole manifest, as a PUT."""
    PATCH = "patch"
    """A difference, merged into the stored object."""
    ECHO = "echo"
    """Bookkeeping that says nothing about the manifest."""


class Identity(NamedTuple):
    label: str
    """A writer's name from the policy, or `other`; so it is safe as a metric label."""
    names: frozenset[str]
    verified: frozenset[str]
    """The names that the authenticated user vouches for, rather than a field manager."""
    manager: str
    deployer: Writer | None
    style: Style


def identify(request: Request, policy: Policy, ownership: Ownership) -> Identity:
    manager = request.field_manager
    active = ownership.active()
    if not manager and len(active) == 1:
        manager = active[0].name
    person = manager in _EDITS or (manager == "kubectl" and not request.field_manager)
    writers = policy.recognise(request.user, request.groups, "" if person else manager)
    named = [writer for writer in writers if writer.name != CONTROLLERS]
    if not manager and not named and request.old is not None:
        named = [writer for writer in policy.writers.values() if _bears_marks(writer, request)]

    deployer = next((writer for writer in named if writer.deployer), None)
    verified = {w.name for w in named if not w.deployer}
    person = person or manager in ("kubectl-replace", "kubectl-create")
    if verified or (len(named) < len(writers) and not deployer and not person):
        verified.add(CONTROLLERS)
    names = frozenset(verified.union(writer.name for writer in named))
    label = named[0].name if named else CONTROLLERS if verified else "other"
    style = _style(request, deployer, ownership, active) if deployer and request.old else Style.PATCH
    return Identity(label, names, frozenset(verified), manager, deployer, style)


def _bears_marks(writer: Writer, request: Request) -> bool:
    """Recognise a PUT that names no field manager and shows none in managedFields, since it only removes.

    kapp's first PUT drops its recorded manifest but has all its marks; a controller's wipe takes both.
    """
    return (
        bool(writer.marks)
        and writer.manifest_annotation not in metadata_map(request.new, "annotations")
        and all(select(request.new, mark.steps) for mark in writer.marks)
    )


def _style(request: Request, deployer: Writer, ownership: Ownership, active: list[Manager]) -> Style:
    annotations = metadata_map(request.new, "annotations")
    # No manifest has the stored holds in it, so a PUT that has them was made from the stored object.
    echoes = HELD in annotations and annotations[HELD] == metadata_map(request.old, "annotations").get(HELD)
    replace = Style.ECHO if echoes else Style.REPLACE
    if deployer.client_side == "replace" and not request.field_manager:
        return Style.ECHO if deployer.manifest_annotation in annotations else replace
    if not request.field_manager or _moves_ownership(request, ownership, annotations):
        return Style.ECHO
    applies = Manager(request.field_manager, "Apply") in ownership.incoming
    if applies and not any(m.operation == "Update" and m.name == request.field_manager for m in active):
        return Style.APPLY
    return replace if deployer.client_side == "replace" else Style.PATCH


def _moves_ownership(request: Request, ownership: Ownership, annotations: dict[str, str]) -> bool:
    """Recognise the JSON patch with which Flux, Helm, Argo CD and Pulumi take over other entries.

    Admission is not told the patch type. But an apply takes a field from another only by changing it.
    """
    if LAST_APPLIED in metadata_map(request.old, "annotations") and LAST_APPLIED not in annotations:
        return same_content(request.old, request.new, ("labels",))
    gone = not ownership.before.keys() <= ownership.incoming.keys()
    return gone and same_content(request.old, request.new)


def same_content(
    old: Json,
    new: Json,
    metadata: tuple[str, ...] = ("labels", "annotations", "finalizers", "ownerReferences"),
) -> bool:
    """Whether two objects agree in all that a write to the main resource can change."""
    before, after = old.get("metadata") or {}, new.get("metadata") or {}
    for key in metadata:
        if (before.get(key) or None) != (after.get(key) or None):
            return False
    return all(
        equal(old.get(key), new.get(key)) for key in (old.keys() | new.keys()) - {"metadata", "status"}
    )
