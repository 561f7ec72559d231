"""Whether anything that an object refers to has changed since its controller last looked.

A fight wakes the controller on every apply. Once it has ended, a change in a target has to do that.
"""

from webhook.core.cases import Sight
from webhook.core.conditions import targets_of
from webhook.core.digests import short_digest
from webhook.core.policy import Rule
from webhook.core.references import References
from webhook.core.spellings import spellings
from webhook.core.values import Json, canonical, lookup
from webhook.core.world import Sighting
from webhook.core.write import Write

_TICK_SECONDS = 600
_PATIENCE_TICKS = 6
"""A target that cannot be seen counts as changed after this long."""


def stores_references(write: Write, rule: Rule, obj: Json) -> bool:
    """With no reference that could wake the controller, their values are held, which can be let go."""
    references = rule.references
    if not references or references.store != "reference":
        return False
    watched = references.targets and write.world.now()
    return not watched or bool(spellings(rule, obj, write.request.namespace))


def by_controller(write: Write, rule: Rule, references: References) -> Sight | None:
    """Only what is missing is added: the controller may have looked before a target's latest change."""
    sight = _sight(write, rule, references, (write.old, write.new))
    return sight and Sight({**write.holds.annex.targets, **sight.known}, None, False)


def by_deployer(write: Write, rule: Rule, references: References) -> Sight | None:
    recorded = write.holds.annex.targets
    if not (recorded or rule.of_names & write.holds.writers or _is_undone(write, rule, references)):
        return None
    sight = _sight(write, rule, references, (write.new,))
    if not sight:
        return None
    # A value that is stored shows for itself whether it is its target's, and is not worth a write.
    stored = _named(write, rule, references, write.old)
    worthy = {key: entry for key, entry in sight.known.items() if key in stored or "@" in entry}
    return sight._replace(known={**worthy, **recorded})


def _is_undone(write: Write, rule: Rule, references: References) -> bool:
    """Whether the controller has been at work on references that it would have replaced."""
    nested = (at for root in rule.roots for at, _, _ in references.find(lookup(write.old, root)))
    return references.store == "reference" and bool(write.old.get("status")) and any(nested)


def _named(write: Write, rule: Rule, references: References, obj: Json) -> dict[str, tuple[str, str, str]]:
    found = (
        t for root in rule.roots for t in targets_of(references, lookup(obj, root), write.request.namespace)
    )
    return {short_digest(canonical(target), 6): target for target in found}


def _sight(write: Write, rule: Rule, references: References, objects: tuple[Json, ...]) -> Sight | None:
    if not (now := references.targets and write.world.now()):
        return None
    tick, recorded = now // _TICK_SECONDS, write.holds.annex.targets
    stored = _named(write, rule, references, write.old)
    known, fresh, stirred = {}, {}, False
    for obj in objects:
        for key, (field, namespace, name) in _named(write, rule, references, obj).items():
            seen = write.world.sighting(references, references.stem(field) or field, namespace, name)
            fresh[key] = _entry(seen, tick)
            known[key] = recorded.get(key, fresh[key])
            stirred = stirred or _has_changed(known[key], seen, tick, key in stored)
    return Sight(known, fresh, stirred)


def _entry(seen: Sighting | None, tick: int) -> str:
    """A digest of the target's identifiers, and the time if they may not be the target's."""
    digest = short_digest(canonical(sorted(seen.identifiers)), 6) if seen and seen.identifiers else ""
    return digest if digest and seen and seen.sure else f"{digest}@{tick}"


def _has_changed(entry: str, seen: Sighting | None, tick: int, stored: bool) -> bool:
    was, _, since = entry.partition("@")
    now, unsure, _ = _entry(seen, tick).partition("@")
    if seen and now != was:
        # Found for the first time, a resolved one is judged by its value. A stored one waits for its return.
        return bool(now) if stored else bool(was)
    return bool(unsure) and since.isdecimal() and tick - int(since[:18]) >= _PATIENCE_TICKS
