"""The edits that the rows of the table ask for, other than keeping a whole field."""

from collections import Counter
from collections.abc import Iterator

from webhook.core.decision import Cause
from webhook.core.digests import unpack
from webhook.core.draft import APPEND, Draft
from webhook.core.fields import Leaf, declares, is_owned, is_string_data
from webhook.core.holds import Hold
from webhook.core.intent import declared_before, is_a_persons, left_to_controller, own_entry
from webhook.core.managed_fields import (
    FieldPath,
    FieldSet,
    Manager,
    children,
    every,
    leaves_at,
    list_keys,
    owners_at,
)
from webhook.core.review import Review, once
from webhook.core.values import ABSENT, Json, Location, equal, lookup
from webhook.core.verdict import Edit
from webhook.core.walk import Field, Part


def obstacle(review: Review, field: Field, created: int = 0) -> Cause | None:
    """Say why a live value cannot be put back. On an invalid object Flux may delete and recreate."""
    for part in (part for part in field.parts if not review.digests.absent(part.live)):
        if part.sent_at is None or part.sent_missing > max(created, _may_vanish(review, part.sent_at)):
            return Cause.PARENT_REMOVED
        if part.sent_at[-1] == APPEND and _is_name_taken(review, part):
            return Cause.NAME_TAKEN
    return None


def _may_vanish(review: Review, at: Location) -> bool:
    """Whether the parent goes when it is empty, as labels do, and a built-in kind's list or `data`."""
    return (
        len(at) == 3
        if at[0] == "metadata"
        else review.digests.built_in and (at[-1] == APPEND or (len(at) == 2 and at[0] != "spec"))
    )


def _is_name_taken(review: Review, part: Part) -> bool:
    """Ports are keyed by number but must also differ in name; so must any list where names did before."""
    name = lookup(part.live, ("name",))
    before = _names(review, review.stored, (part.live_at or ())[:-1])
    after = _names(review, review.sent, (part.sent_at or ())[:-1])
    return name is not ABSENT and before[str(name)] == 1 and after[str(name)] > 0


@once
def _names(review: Review, obj: Json, at: Location) -> Counter[str]:
    elements = lookup(obj, at)
    return Counter(str(lookup(item, ("name",))) for item in (elements if type(elements) is list else ()))


def handed_back(field: Field, value: Json) -> tuple[Edit, ...]:
    """Give a field the value from its hold."""
    if not field.rule.together:
        return (Edit(field.parts[0], ABSENT if value is None else value),)
    edits = (Edit(part, value.get(part.name, ABSENT)) for part in field.parts)
    return tuple(edit for edit in edits if not equal(edit.value, edit.part.sent))


def dropped(review: Review, field: Field, hold: Hold) -> tuple[Edit, ...]:
    """Keep what the API server prunes of the controller's values, or remove what was derived from Git's.

    An atomic value goes whole, as it would have while the deployer owned it.
    """
    if is_a_persons(review, hold) and review.forces(review.entry):
        return ()  # Flux has taken it over, and so prunes it with no webhook too.
    if field.rule.derives or field.in_atomic_value:
        parts = {part.path: _whole(review, part) for part in field.parts}.values()
        return tuple(Edit(part, ABSENT) for part in parts if part.sent is not ABSENT and not field.differs)
    found = (_in_sent(review, leaf) for leaf in left_to_controller(review, field, hold))
    # A pruned value may have come back as its default.
    return tuple(
        Edit(part, part.live)
        for part in found
        if part and not (equal(part.live, part.sent) and is_owned(review.managed.sent, part.path.steps))
    )


def _whole(review: Review, part: Part) -> Part:
    """Return the part, or the atomic value that it is in. Parents that Git has dropped go with it."""
    steps, entry = part.path.steps, own_entry(review, review.managed.sent)
    at = (part.sent_at or ())[: len(steps)]
    parents = sum(not is_owned(entry, steps[:depth]) for depth in range(2, len(steps))) if entry else 0
    value = lookup(review.sent, at) if at else ABSENT
    return Part(None, value, at, at, live_missing=parents, path=FieldPath(steps))


def _in_sent(review: Review, leaf: Leaf) -> Part | None:
    """Follow a leaf into the sent object. Its maps can be made again; an element or a parent cannot."""
    part = leaf.part
    at, node = part.sent_at, part.sent
    if at is None or at[-1] == APPEND or part.sent_missing > _may_vanish(review, at):
        return None
    for key, step in zip(leaf.at, leaf.steps[len(part.path.steps) :], strict=True):
        if type(key) is int:
            key = next((index for index, each, _ in children(node, [{step: {}}]) if each == step), APPEND)
            if key == APPEND:
                return None
        at, node = (*at, key), lookup(node, (key,))
    return Part(
        lookup(part.live, leaf.at), node, (*(part.live_at or ()), *leaf.at), at, path=FieldPath(leaf.steps)
    )


def without_controllers_keys(
    review: Review, field: Field, hold: Hold, even_if_git_only_adds: bool = False
) -> tuple[Edit, ...]:
    """Remove what only the controller owns in a field that Git replaces, since an apply leaves that.

    Where Git may only have added, it stays, unless it stands in the place of Git's: two ports cannot
    share a name.
    """
    managed, digests = review.managed, review.digests
    if not review.applies or field.is_reference or field.in_atomic_value:
        return ()
    if not (declared_before(review, field, hold) and declares(own_entry(review, managed.sent), field)):
        return ()
    theirs = {m for m in managed.sent if m != review.entry and review.is_controllers(m, field.rule, hold)}
    found, left = [], set()
    for part in field.parts:
        only = _only_of(theirs, review.entry, part, owners_at(managed.sent, part.path.steps))
        keys = [key for key in only if not is_string_data(own_entry(review, managed.sent), key.path.steps)]
        draft = Draft({"": part.sent})
        for key in reversed(keys):
            draft.put(("", *(key.sent_at or ())[len(part.sent_at or ()) :]), ABSENT)
        found += keys
        left |= digests.of_leaves(draft.root.get("", ABSENT), (part.name,) if part.name else ())
    live = every(leaves_at(managed.before, field.steps))
    only_adds = hold.mixed or (not even_if_git_only_adds and hold.leaves <= left)
    in_gits_place = not unpack(hold.taken) <= {*map(digests.of_path, live)}
    return () if only_adds and not in_gits_place else tuple(Edit(part, ABSENT) for part in found)


def _only_of(
    theirs: set[Manager], entry: Manager, part: Part, nodes: dict[Manager, FieldSet]
) -> Iterator[Part]:
    if part.sent is ABSENT or theirs.isdisjoint(nodes):
        return
    if nodes.keys() <= theirs:
        yield part._replace(live=None, live_missing=0)
        return
    # An element's keys stay with it, although the deployer may have left one to its default.
    keys = list_keys(part.path.steps[-1])
    for key, step, item in children(part.sent, list(nodes.values())) if nodes.get(entry) else ():
        if step and key not in keys:
            child = Part(
                None, item, None, (*(part.sent_at or ()), key), path=FieldPath((*part.path.steps, step))
            )
            yield from _only_of(
                theirs, entry, child, {m: node[step] for m, node in nodes.items() if step in node}
            )
