"""A rule's fields in one write, each with its hold, and what managedFields shows of their values."""

from collections.abc import Iterator
from typing import NamedTuple

from webhook.core.holds import Hold
from webhook.core.managed_fields import (
    NOBODY,
    FieldSet,
    Owners,
    Steps,
    children,
    leaves_at,
    list_keys,
    owned_part,
    owners_at,
    subtree,
)
from webhook.core.paths import Elements, Key, is_within
from webhook.core.review import Review, once
from webhook.core.rules import OTHERS, Rule
from webhook.core.values import ABSENT, Json, Location, lookup
from webhook.core.walk import Field, Part, Walk, joined
from webhook.core.writers import Role, has_owner_of


def fields_of(review: Review, rule: Rule, sent: Json, everything: bool = False) -> list[Field]:
    """Return the fields that differ between the stored object and `sent`, or are held; or all."""
    return _walked(review, rule, sent, everything)[0]


def ambiguous_lists(review: Review, rule: Rule) -> list[str]:
    return _walked(review, rule, review.sent, False)[1]


@once
def _walked(review: Review, rule: Rule, sent: Json, everything: bool) -> tuple[list[Field], list[str]]:
    starts = {
        start
        for start, address in rule.starts.items()
        if everything or address in review.addresses or _differs(review, sent, start, start)
    }
    if not starts:
        return [], []
    walk = Walk(review, rule, sent, everything)
    for path in rule.paths:
        if path.leading_keys[:2] in starts:
            walk.follow(path)
    left_out = [at for resources, at in rule.excepted if review.request.resource in resources]
    found = [
        field._replace(hold=hold) if (hold := hold_on(review, field, rule)) else field
        for field in walk.fields
        if not (left_out and any(is_within(field.address, at) for at in left_out))
    ]
    return found, [*dict.fromkeys(walk.ambiguous)]


@once
def _differs(review: Review, obj: Json, live_at: Location, at: Location) -> bool:
    """Many paths share a start, such as the labels, and many parts an atomic value."""
    return not review.digests.same(lookup(review.stored, live_at), lookup(obj, at))


def hold_on(review: Review, field: Field, rule: Rule | None) -> Hold | None:
    """Return the field's hold, unless it is void or not this rule's. With no rule, any controller's."""
    hold = review.holds.holds.get(field.address)
    if hold is None or not (hold.of in rule.of_names if rule else _is_a_controllers(review, hold)):
        return None
    if review.trusts_holds:
        return hold
    if _is_stale(review, field, hold):
        return None
    digest = review.digests.of
    if hold.stored == digest(field.live) or hold.stored == digest(written(review, field, live=True)):
        return hold
    if digest(field.live) not in hold.gits_last and (
        _controller_wrote_on(review, field, hold) or _is_still_guarded(review, field, hold)
    ):
        return hold._replace(stored=digest(written(review, field, live=True)))
    return None


def _is_a_controllers(review: Review, hold: Hold) -> bool:
    writer = review.policy.writers.get(hold.of)
    return bool(hold.gits_last) or not (hold.of == OTHERS or (writer and writer.deployer))


def _is_stale(review: Review, field: Field, hold: Hold) -> bool:
    """A hold that missed a deployer's write may look intact, and have the wrong value for Git's last.

    In an upgrade, a replica of a release without `seen` may have taken that write. It leaves the value
    standing, and gives it to a deployer that forces.
    """
    if not (hold.gits_last and review.missed(hold.appliers)):
        return False
    owners = leaves_at(review.managed.before, field.steps)
    others = [review.managed.stored_entries[m] for m in owners if not review.is_deployers(m)]
    if any((entry.get("time") or "") > review.holds.seen for entry in others):
        return True
    return not review.holds.inherited and not (owners and all(map(review.forces, owners)))


def _controller_wrote_on(review: Review, field: Field, hold: Hold) -> bool:
    """If it did so unseen, and no deployer has written, Git's last value is still the same."""
    rule = field.rule
    if rule.only or rule.additions_only or not rule.refuses or rule.audit or hold.of not in rule.of_names:
        return False
    roles = {review.role(manager, rule) for manager in leaves_at(review.managed.before, field.steps)}
    return roles - {Role.DEPLOYER} == {Role.CONTROLLER}


def _is_still_guarded(review: Review, field: Field, hold: Hold) -> bool:
    """Whoever wrote beside the controller's value unseen, the deployer that owns it meets no conflict."""
    if not hold.guarded:
        return False
    theirs = controllers_steps(review, field, hold, live=True)
    owned = leaves_at(review.managed.before, field.steps)
    return any(review.is_unforced(manager) and leaves & theirs for manager, leaves in owned.items())


def written(review: Review, field: Field, live: bool = False) -> Json:
    """Return a field's sent or live value, less what the API server filled in, which nobody owns.

    Some of that, such as a node port, comes and goes after admission.
    """
    if not review.digests.built_in:
        return field.live if live else field.sent
    return owned_by(review, review.managed.before if live else review.managed.sent, field, live, unowned=True)


def owned_by(review: Review, owners: Owners, field: Field, live: bool = False, unowned: bool = False) -> Json:
    """Return what these own of a field's sent or live value. With `unowned`, all of what none owns any of."""

    def of(part: Part) -> Json:
        value = part.live if live else part.sent
        nodes = list(owners_at(owners, part.path.steps).values())
        if nodes and part.path.exact and type(value) in (dict, list):
            return owned_part(value, nodes, review.managed.nodes(part.path.steps))
        if nodes or unowned:
            return value
        # What a manifest has in `stringData` is stored in `data`, after ownership has moved.
        return value if is_string_data(owners, part.path.steps) else ABSENT

    return joined(field.parts, list(map(of, field.parts)))


def declares(owners: Owners, field: Field) -> bool:
    return any(owners_at(owners, steps) or is_string_data(owners, steps) for steps in field.steps)


def is_string_data(owners: Owners, steps: Steps) -> bool:
    return steps[:1] == ("f:data",) and bool(owners_at(owners, ("f:stringData", *steps[1:])))


def is_divided(review: Review, field: Field) -> bool:
    """Whether managedFields has a field leaf by leaf, and not as one."""
    part = field.parts[0]
    return len(field.steps) > 1 or (part.path.exact and any(review.managed.nodes(part.path.steps)))


def changes_around(review: Review, part: Part, obj: Json) -> bool:
    """Whether a part lies inside an atomic value that `obj` does not have as it is stored."""
    depth = len(part.path.steps)
    live_at, at = (part.live_at or part.sent_at or ())[:depth], (part.sent_at or ())[:depth]
    return not part.path.exact and _differs(review, obj, live_at, at)


class Leaf(NamedTuple):
    part: Part
    at: Location
    """Within the part."""
    steps: Steps


def controllers_leaves(review: Review, field: Field, hold: Hold, live: bool = False) -> Iterator[Leaf]:
    """Yield the leaves of managedFields at which a held field does not have Git's last value."""
    gits = hold.leaves
    for part in field.parts:
        value, nodes = part.live if live else part.sent, review.managed.nodes(part.path.steps)
        if value is ABSENT and part.path.exact:
            continue
        if not part.path.exact or not (part.name or any(nodes)):
            if review.digests.of(field.live if live else field.sent) not in hold.gits_last:
                yield Leaf(part, (), part.path.steps)
        else:
            for at, steps, item in _leaves(value, nodes, (), part.path.steps):
                keys = tuple(key for key in (part.name, *at) if key and type(key) is str)
                if not review.digests.of_leaves(item, keys) <= gits:
                    yield Leaf(part, at, steps)


def controllers_steps(review: Review, field: Field, hold: Hold, live: bool = False) -> set[Steps]:
    return {leaf.steps for leaf in controllers_leaves(review, field, hold, live)}


def _leaves(
    value: Json, nodes: list[FieldSet], at: Location, steps: Steps
) -> Iterator[tuple[Location, Steps, Json]]:
    if not any(nodes) or type(value) not in (dict, list):
        yield at, steps, value
        return
    keys = list_keys(steps[-1])
    for key, step, item in children(value, nodes):
        below = [node[step] for node in nodes if step in node]
        if step and below and key not in keys:
            yield from _leaves(item, below, (*at, key), (*steps, step))


def is_owned(owners: Owners, steps: Steps) -> bool:
    return any(subtree(fields, steps) is not None for fields in owners.values())


def controller_wrote(review: Review, field: Field, all_of_it: bool) -> bool:
    """Whether the rule's controller wrote the live value, or some of it and a deployer the rest."""
    rule, present = field.rule, [part for part in field.parts if not review.digests.absent(part.live)]
    if review.was_ignored or not present or (field.in_atomic_value and not is_singled_out(field)):
        return False
    theirs, deployers, others = set[Steps](), set[Steps](), set[Steps]()
    for manager, leaves in leaves_at(review.managed.before, {part.path.steps for part in present}).items():
        if manager.name != NOBODY:
            {Role.CONTROLLER: theirs, Role.DEPLOYER: deployers}.get(
                review.role(manager, rule), others
            ).update(leaves)
    if others - theirs - deployers:
        return False
    # While an autoscaler is at work, the count is its own, also if it has seen no need to change Git's.
    if rule.scale and field.live not in rule.unless_unseen and review.condition(rule):
        return True
    if not theirs and not deployers:
        return has_owner_of(review.stored, rule)
    return bool(theirs - deployers) and not (all_of_it and deployers)


def is_singled_out(field: Field) -> bool:
    """Whoever changes any part of an atomic value owns all of it, Git's parts included.

    So that counts as evidence only where the rule names the one key or element that the controller writes.
    """
    last = field.path.steps[-1]
    if isinstance(last, Elements):
        return bool(last.keys) and all(key.pattern is not None for key in last.keys)
    return isinstance(last, Key) and all(type(step) is str for p in field.parts for step in p.live_at or ())


def written_by(review: Review, field: Field) -> tuple[str, str]:
    """Return a field manager of the live value that is no deployer's, and the time of its entry."""
    owners = (m for m in leaves_at(review.managed.before, field.steps) if not review.is_deployers(m))
    return next(((m.name, review.managed.stored_entries[m].get("time") or "") for m in owners), ("", ""))
