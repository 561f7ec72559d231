"""What Git did to a held field. The webhook never sees the manifest, so each request type is read apart."""

from enum import Enum, auto

from webhook.core.digests import Digests, unpack
from webhook.core.fields import Leaf, controllers_leaves, declares, owned_by, written
from webhook.core.holds import Hold
from webhook.core.lists import pair
from webhook.core.managed_fields import Manager, Owners, leaves_at, owners_at
from webhook.core.manifests import changed_in_manifest, manifest_changed, recorded
from webhook.core.review import Review
from webhook.core.rules import MANUAL
from webhook.core.values import ABSENT, Json, equal
from webhook.core.walk import Field
from webhook.core.writers import RequestType, Role


class Intent(Enum):
    UNCHANGED = auto()
    """Git has its last value. If the write brings that, it is a revert."""
    CHANGED = auto()
    ADOPTED = auto()
    """Git now has the live value."""
    DROPPED = auto()
    """Git has stopped declaring the field, or some of what the controller wrote in it."""


def intent_of(review: Review, field: Field, hold: Hold) -> Intent:
    if review.applies:
        return _of_apply(review, field, hold)
    if field.differs:
        # A hotfix by `kubectl apply` rewrites the manifest that Argo CD has recorded.
        edited = not (hold.is_implied or field.rule.manual) and changed_in_manifest(review, field)
        return Intent.CHANGED if edited or not _is_gits_last(review, field, hold) else Intent.UNCHANGED
    if _is_removed_in_manifest(review, field, hold):
        return Intent.DROPPED
    return Intent.ADOPTED if _is_adopted(review, field, hold) else Intent.UNCHANGED


def has_to_learn(review: Review, field: Field, hold: Hold) -> bool:
    """Whether this deploy shows Git's last value, since the object's own rule began with another in place.

    As the annotation arrives, that is taken on trust. A manual hold needs a recorded manifest.
    """
    if field.rule.manual:
        return not (any(hold.gits_last) or review.applies) and bool(review.manifest(review.stored))
    return field.rule.annotated and not hold.gits_last


def own_entry(review: Review, owners: Owners) -> Owners:
    return {review.entry: owners[review.entry]} if review.entry in owners else {}


def gits_value(review: Review, field: Field, hold: Hold) -> Json:
    """Return the field as Git has it now, as far as the write shows."""
    if review.applies:
        return owned_by(review, own_entry(review, review.managed.sent), field)
    if review.writer.type is RequestType.PATCH and has_to_learn(review, field, hold):
        sent = review.managed.sent  # With no earlier value to go by, it is what the deployers now own.
        return owned_by(review, {m: sent[m] for m in sent if review.is_deployers(m)}, field)
    if review.writer.type is RequestType.PATCH:
        return _without_live(review.digests, field.sent, field.live, (), hold.leaves, 0.5)
    return field.sent


def declared_before(review: Review, field: Field, hold: Hold) -> bool:
    if review.writer.manager in hold.appliers:
        return True
    return declares(own_entry(review, review.managed.before), field) and not is_a_persons(review, hold)


def is_a_persons(review: Review, hold: Hold) -> bool:
    """Flux takes a person's entry over on each pass, to prune it. So it owns what it has never declared."""
    return hold.of == MANUAL or review.role(Manager(hold.by, "Update")) is Role.PERSON


def _of_apply(review: Review, field: Field, hold: Hold) -> Intent:
    """The writer's entry lists exactly what it declares."""
    digests, had = review.digests, declared_before(review, field, hold)
    if not declares(own_entry(review, review.managed.sent), field):
        if had:
            return Intent.UNCHANGED if _another_declares(review, hold) else Intent.DROPPED
        if field.differs:
            return Intent.UNCHANGED if _is_gits_last(review, field, hold) else Intent.CHANGED
        return Intent.ADOPTED if digests.absent(field.live) and _is_alone(review) else Intent.UNCHANGED
    applied = gits_value(review, field, hold)
    if digests.of(applied) in hold.gits_last:
        return Intent.UNCHANGED
    if had and field.rule.until == "changed" and left_to_controller(review, field, hold):
        return Intent.DROPPED
    if not field.differs and digests.same(applied, owned_by(review, review.managed.sent, field)):
        return Intent.ADOPTED
    # A client-side deployer may have written Git's last value, and then owned its defaults as well.
    within = not hold.leaf_digests or digests.of_leaves(applied) <= hold.leaves
    return Intent.UNCHANGED if within and _is_gits_last(review, field, hold) else Intent.CHANGED


def _another_declares(review: Review, hold: Hold) -> bool:
    others = set(hold.appliers) - {review.writer.manager}
    return any(Manager(name, "Apply") in review.managed.sent for name in others)


def _is_alone(review: Review) -> bool:
    """That one deployer lacks a deleted field says nothing of the manifest of another."""
    return not any(m.name != review.writer.manager and review.is_deployers(m) for m in review.managed.sent)


def left_to_controller(review: Review, field: Field, hold: Hold) -> list[Leaf]:
    """Return the leaves with the controller's value that this apply has stopped declaring."""
    if field.rule.derives:
        return []
    managed, taken = review.managed, unpack(hold.taken)
    before, now = (
        leaves_at(own_entry(review, each), field.steps).get(review.entry, set())
        for each in (managed.before, managed.sent)
    )
    if before <= now and not taken:
        return []
    return [
        leaf
        for leaf in controllers_leaves(review, field, hold, live=True)
        if leaf.steps not in now and leaf.part.path.exact
        if leaf.steps in before
        or (
            review.digests.of_path(leaf.steps) in taken
            and not any(map(review.is_deployers, owners_at(managed.before, leaf.steps)))
        )
    ]


def _is_gits_last(review: Review, field: Field, hold: Hold) -> bool:
    digests, kind = review.digests, review.writer.type
    sent = written(review, field)
    if digests.of(field.sent) in hold.gits_last or digests.of(sent) in hold.gits_last:
        return True
    in_list = not digests.built_in and int in map(type, field.parts[0].sent_at or ())
    if not hold.leaf_digests or kind is RequestType.REPLACE or in_list:
        return False
    if kind is not RequestType.APPLY and _only_restores(review, field, hold):
        return True
    return any(
        digests.of(_without_live(digests, value, live, (), hold.leaves, bias)) in hold.gits_last
        for value, live in ((field.sent, field.live), (sent, written(review, field, live=True)))
        for bias in (0.5, 1)
    )


def _without_live(
    digests: Digests, sent: Json, live: Json, path: tuple[str, ...], gits: set[str], bias: float
) -> Json:
    """Take out of `sent` what a deployer that merges has merely left of `live`.

    A patch sets the deployer's keys and leaves the controller's, so a revert arrives as a mixture. An
    unchanged list element goes whole if less than `bias` of it is Git's. That is a guess, which is safe
    because the result still has to match the digest of Git's last value.
    """
    if isinstance(sent, dict) and isinstance(live, dict):
        return {
            key: _without_live(digests, item, live.get(key), (*path, key), gits, bias)
            for key, item in sent.items()
            if not (key in live and equal(item, live[key])) or gits & digests.of_leaves(item, (*path, key))
        }
    # Only built-in kinds have lists that a patch merges.
    if digests.built_in and isinstance(sent, list) and isinstance(live, list):
        was = {j: live[i] for i, j in pair(dict(enumerate(live)), dict(enumerate(sent))).items()}
        return [
            _without_live(digests, item, was.get(j), path, gits, bias)
            for j, item in enumerate(sent)
            if not (j in was and equal(item, was[j]))
            or len((leaves := digests.of_leaves(item, path)) & gits) >= bias * len(leaves)
        ]
    return sent


def _only_restores(review: Review, field: Field, hold: Hold) -> bool:
    """Whether the same manifest as before moves the value towards Git's last one, and nowhere else.

    It falls short where the controller replaced a default, which a patch does not put back.
    """
    digests, was = review.digests, recorded(review, field.rule, review.stored) or {}
    if not digests.built_in or not review.manifest(review.sent) or digests.absent(was.get(field.address)):
        return False
    live, sent = digests.of_leaves(field.live), digests.of_leaves(field.sent)
    return bool(sent - live) and sent - live <= hold.leaves and hold.leaves.isdisjoint(live - sent)


def _is_removed_in_manifest(review: Review, field: Field, hold: Hold) -> bool:
    """A patch cannot remove a reference that is gone already, and the API server drops a null."""
    now = recorded(review, field.rule, review.sent) if manifest_changed(review) else None
    if now is None:
        return False
    if field.is_reference:
        return not hold.is_implied and changed_in_manifest(review, field) and now.get(field.address) is ABSENT
    return field.rule.additions_only and not review.digests.built_in and now.get(field.address, 0) is None


def _is_adopted(review: Review, field: Field, hold: Hold) -> bool:
    """Whether a client-side write brings the live value because Git now says it."""
    deployer, kind, digests = review.writer.deployer, review.writer.type, review.digests
    if digests.absent(field.live) and _another_declares(review, hold):
        return False
    if kind is RequestType.REPLACE:
        # It may have copied the live value. Where Git's own has no effect, wait for its manifest.
        return field.rule.until == "changed" or not review.manifest(review.stored)
    if manifest_changed(review) and (now := recorded(review, field.rule, review.sent)) is not None:
        if review.manifest(review.stored):
            return changed_in_manifest(review, field)
        return equal(now.get(field.address, ABSENT), field.live)
    # Helm records no manifest on the object, but on a built-in kind it resets all that it declares.
    resets = kind is RequestType.PATCH and digests.built_in and deployer and deployer.client_side == "merge"
    if not resets or not hold.gits_last or "" in hold.gits_last:
        return False
    return not hold.leaf_digests or not hold.leaves <= digests.of_leaves(field.live)
