"""The controller's values inside a held unit, which a deployer owns only for as long as the hold lasts."""

from collections.abc import Iterator

import orjson

from webhook.core.digests import Digests, unpack
from webhook.core.fieldsets import FieldSet, Steps, element_step, subtree
from webhook.core.holds import Hold
from webhook.core.ownership import Manager
from webhook.core.units import Unit
from webhook.core.values import ABSENT, Json, Location
from webhook.core.write import Write


def debts(
    write: Write, unit: Unit, hold: Hold, entry: FieldSet | None, digests: Digests
) -> Iterator[tuple[Location, Steps]]:
    """Yield each leaf of a deployer's entry whose stored value is not the displaced one."""
    shape = unpack(hold.shape)

    present = [field for field in unit.fields if field.old is not ABSENT]
    whole = not present or unit.old is present[0].old
    for field, name in zip(present, [None] if whole else unit.old, strict=False):
        claim = write.claim(field)
        node = subtree(entry, claim.steps)
        # An atomic list that was only reordered or shortened has no leaf of the controller's.
        if node == {} and whole and type(field.old) is list:
            yield field.old_at or (), claim.steps
        elif node is not None:
            path = () if name is None else (name,)
            yield from _walk(field.old, node, field.old_at or (), claim.steps, path, shape, digests)


def _walk(
    value: Json,
    node: FieldSet,
    at: Location,
    steps: Steps,
    path: tuple[str, ...],
    shape: set[str],
    digests: Digests,
) -> Iterator[Json]:
    if not node or type(value) not in (dict, list):
        if not shape or not digests.marks(value, path) <= shape:
            yield at, steps
        return
    keys = orjson.loads(steps[-1][2:]) if steps[-1].startswith("k:") else ()
    for key, item in value.items() if type(value) is dict else enumerate(value):
        step = f"f:{key}" if type(value) is dict else element_step([node], item)
        if step in node and key not in keys:
            below = (*path, str(key)) if type(value) is dict else path
            yield from _walk(item, node[step], (*at, key), (*steps, step), below, shape, digests)


def creditor(write: Write, hold: Hold, leaf: Steps) -> Manager:
    """Return the entry that the controller's value would be in with no webhook."""
    if write.digests.place(leaf) in unpack(hold.applied):
        return Manager(hold.by, "Apply")
    writer = write.policy.writers.get(hold.of)
    names = [
        hold.by,
        *(name for name in (writer.field_managers.patterns if writer else ()) if "*" not in name),
    ]
    return Manager(next(filter(None, names), hold.of)[:128], "Update", "", write.new.get("apiVersion", ""))
