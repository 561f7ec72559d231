"""Who makes a write, and how much of their manifest it shows.

- A write in a deployer's style is the deployer's, even if a controller's `users` match. A controller that
  embeds Helm must list that field manager as its own.
- Whoever poses as a deployer gains no hold, but their labels are kept against controllers and a pin can keep
  their value.
"""

from collections.abc import Iterable
from enum import Enum, auto
from typing import NamedTuple

from webhook.core.decision import Request
from webhook.core.holds import HELD, RELEASE
from webhook.core.managed_fields import ManagedFields, Manager, signer
from webhook.core.paths import select
from webhook.core.rules import ACCOUNT_PREFIX, CONTROLLERS, Policy, Rule, Writer
from webhook.core.values import Json, annotation, metadata_map, same_but_for, same_content

EDITS = {f"kubectl-{verb}" for verb in ("edit", "patch", "label", "annotate", "set", "rollout")}
BY_HAND = EDITS | {f"kubectl-{verb}" for verb in ("replace", "create", "expose", "run", "autoscale", "taint")}
"""A person's. The policy may name one that is no edit as a deployer's, such as a pipeline's `replace`."""
_COMMON = "application/apply-patch"
"""The field manager of a much copied example, so many programs have it."""
LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"


class Role(Enum):
    CONTROLLER = auto()
    DEPLOYER = auto()
    PERSON = auto()
    """Or a bystander: what either writes gains no protection."""
    OTHER = auto()


def is_edit(manager: Manager) -> bool:
    """Whether an entry records a person's edit. `kubectl scale` has the name of a server-side apply."""
    return _is_edit(manager.name, manager.operation == "Update")


def _is_edit(name: str, update: bool) -> bool:
    return name in EDITS or (name == "kubectl" and update)


def role(manager: Manager, policy: Policy, rule: Rule | None = None) -> Role:
    """Say whose an entry in managedFields is. It is a controller's only to a rule of that controller."""
    if rule and manager.name in rule.of_managers:
        return Role.CONTROLLER
    if is_edit(manager) or signer(manager.name):
        return Role.PERSON
    for writer in () if manager.subresource else policy.recognise("", (), manager.name):
        if writer.deployer:
            return Role.DEPLOYER
    unprotected = _is_by_hand(manager.name, policy) or manager.name in policy.bystanders.field_managers
    return Role.PERSON if unprotected else Role.OTHER


def _is_by_hand(manager: str, policy: Policy) -> bool:
    return manager in BY_HAND or manager in policy.people.field_managers


def has_owner_of(obj: Json, rule: Rule) -> bool:
    """Whether an ownerReference says that the rule's controller made the object."""
    owners = obj.get("metadata", {}).get("ownerReferences") or ()
    for owner in owners:
        kind = f"{owner.get('kind')}.{owner.get('apiVersion', '').split('/')[0]}"
        if owner.get("controller") and any(kind in writer.owner_kinds for writer in rule.of):
            return True
    return False


class RequestType(Enum):
    APPLY = "apply"
    """Server-side apply: the writer's entry lists exactly what it declares."""
    REPLACE = "replace"
    """The whole manifest, as a PUT."""
    PATCH = "patch"
    """A difference, merged into the stored object."""
    BOOKKEEPING = "bookkeeping"
    """A write that says nothing about the manifest."""


class Identity(NamedTuple):
    label: str
    """A writer's name from the policy, or `other`; so it is safe as a metric label."""
    names: frozenset[str]
    verified: frozenset[str]
    """The names that the authenticated user vouches for, rather than a field manager."""
    manager: str
    deployer: Writer | None
    type: RequestType
    bystander: bool = False


def identify(request: Request, policy: Policy, managed: ManagedFields) -> Identity:
    manager = request.field_manager
    if not manager and len(managed.active) == 1:
        manager = managed.active[0].name
    person = _is_edit(manager, not request.field_manager)
    writers = _recognised(request, policy, "" if person else manager)
    if writers is None:
        return Identity("other", frozenset(), frozenset(), manager, None, RequestType.PATCH, bystander=True)
    named = [writer for writer in writers if writer.name != CONTROLLERS]
    deployer = next((writer for writer in named if writer.deployer), None)
    if not manager and not deployer and request.old is not None:
        marked = [
            w for w in policy.writers.values() if w.marks and _bears_marks(w, request, managed, bool(named))
        ]
        named, deployer = marked + named, marked[0] if marked else None
    if deployer and named[1:]:
        named = [w for w in named if w.deployer or _outranks(w, deployer, request, manager)]
    verified = {w.name for w in named if not w.deployer}
    person = person or _is_by_hand(manager, policy) or policy.people.is_user(request.user, request.groups)
    if verified or (len(named) < len(writers) and not deployer and not person):
        verified.add(CONTROLLERS)
    names = frozenset(verified.union(writer.name for writer in named))
    label = named[0].name if named else CONTROLLERS if verified else "other"
    kind = RequestType.PATCH
    if deployer and request.old:
        kind = _request_type(request, deployer, managed)
    elif verified and request.field_manager and _applies(request, managed):
        kind = RequestType.APPLY
    return Identity(label, names, frozenset(verified), manager, deployer, kind)


def _recognised(request: Request, policy: Policy, manager: str) -> tuple[Writer, ...] | None:
    """Return None for a bystander. A policy may still give a writer one of a bystander's field managers."""
    writers = policy.recognise(request.user, request.groups, manager)
    if manager in policy.bystanders.field_managers:
        return tuple(writer for writer in writers if manager in writer.field_managers) or None
    if policy.bystanders.is_user(request.user, request.groups):
        return None
    if manager == _COMMON and request.user.startswith(ACCOUNT_PREFIX):
        return tuple(w for w in writers if not w.users or w.is_user(request.user, request.groups))
    return writers


def standing_for(writer: Identity, request: Request, rules: Iterable[Rule]) -> Identity:
    """Give the writer the names of those in these rules that stand for it, among others."""
    names = {
        group.name
        for rule in rules
        for group in (rule.of if rule.is_open and not (writer.deployer or writer.bystander) else ())
        if group.members == ()
        or any(
            each.name in writer.verified if each.name else each.is_user(request.user, request.groups)
            for each in group.members or ()
        )
    }
    return writer._replace(names=writer.names | names) if names else writer


def _outranks(controller: Writer, deployer: Writer, request: Request, manager: str) -> bool:
    """A write in a deployer's style is the deployer's, unless the policy says that the controller makes it.

    A controller's users can take in a deployer's: Flux impersonates tenants, and kapp runs as anyone.
    """
    if manager in controller.field_managers:
        return True
    by_user = deployer.is_user(request.user, request.groups) and manager not in deployer.field_managers
    return by_user and request.user in controller.users.patterns


def _bears_marks(writer: Writer, request: Request, managed: ManagedFields, by_controller: bool) -> bool:
    """Recognise a PUT that names no field manager and shows none in managedFields, since it only removes.

    kapp's first PUT drops its recorded manifest but has all its marks; a controller's wipe takes both.
    For a controller's user, a manifest that was not recorded before is too little to go by.
    A deployer that replaces only at times must have done so before, or else drop what no manifest has.
    """
    was, now = (metadata_map(obj, "annotations") for obj in (request.old, request.new))
    has_replaced = any(not each.applies and each.name in writer.field_managers for each in managed.before)
    return (
        writer.deployer
        and writer.manifest_annotation not in now
        and (not by_controller or writer.manifest_annotation in was)
        and (
            writer.client_side == "replace"
            or not writer.forces
            or (HELD not in now and (HELD in was or has_replaced))
        )
        and all(select(request.new, mark.steps) for mark in writer.marks)
    )


def _request_type(request: Request, deployer: Writer, managed: ManagedFields) -> RequestType:
    annotations = metadata_map(request.new, "annotations")
    # No manifest has the stored holds in it, so a PUT that has them was made from the stored object.
    copied = HELD in annotations and annotations[HELD] == annotation(request.old, HELD)
    replace = RequestType.BOOKKEEPING if copied else RequestType.REPLACE
    if deployer.client_side == "replace" and not request.field_manager:
        return RequestType.BOOKKEEPING if deployer.manifest_annotation in annotations else replace
    # Argo CD's other writes with no field manager are patches, which leave these in place.
    dropped = {HELD, RELEASE} & metadata_map(request.old, "annotations").keys() - annotations.keys()
    if dropped and not request.field_manager:
        return replace
    if not request.field_manager or _moves_ownership(request, managed, annotations):
        return RequestType.BOOKKEEPING
    applies = Manager(request.field_manager, "Apply") in managed.sent
    # helm-controller patches in whatever its dry run shows, also a change of the holds.
    if applies and not copied and HELD in annotations and same_but_for([HELD], request.old, request.new):
        return RequestType.BOOKKEEPING
    if applies and not any(
        m.operation == "Update" and m.name == request.field_manager for m in managed.active
    ):
        return RequestType.APPLY
    return replace if deployer.client_side == "replace" else RequestType.PATCH


def _applies(request: Request, managed: ManagedFields) -> bool:
    """Tell a controller's apply from its other writes. One that only lets go changes no other entry.

    It may leave no entry of its own either, if the deployer has come to own all that it declared.
    """
    own = Manager(request.field_manager, "Apply")
    if managed.active or {**managed.before, own: {}} != {**managed.sent, own: {}}:
        return own in managed.active
    # Times have whole seconds, so a second update within one changes no entry either.
    updates = any(m.name == own.name and m.operation == "Update" for m in managed.sent)
    return not updates or managed.before != managed.sent or same_content(request.old or {}, request.new)


def _moves_ownership(request: Request, managed: ManagedFields, annotations: dict[str, str]) -> bool:
    """Recognise the JSON patch with which Flux, Helm, Argo CD and Pulumi take over other entries.

    Admission is not told the patch type. But an apply takes a field from another only by changing it.
    """
    if LAST_APPLIED in metadata_map(request.old, "annotations") and LAST_APPLIED not in annotations:
        return same_content(request.old, request.new, ("labels",))
    gone = not managed.before.keys() <= managed.sent.keys()
    return gone and same_content(request.old, request.new)
