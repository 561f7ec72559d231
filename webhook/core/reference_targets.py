"""Whether anything that an object refers to has changed since its controller last looked.

A fight triggers a reconcile on every apply. Once the fight has ended, a change in a target has to do that.
"""

from collections.abc import Iterator
from typing import NamedTuple

from webhook.core.cluster import Target
from webhook.core.digests import short_digest
from webhook.core.fields import fields_of
from webhook.core.lists import pair
from webhook.core.references import References, siblings
from webhook.core.review import Operation, Review, Side, once
from webhook.core.rules import Rule
from webhook.core.values import Json, canonical, leaves, lookup, same_content
from webhook.core.writers import RequestType

_TICK_SECONDS = 600
_PATIENCE_TICKS = 6
"""A target that cannot be seen counts as changed after this long."""


class _Targets(NamedTuple):
    known: dict[str, str]
    """As the controller last saw them."""
    now: dict[str, str]
    changed: bool


def has_changed(review: Review, rule: Rule) -> bool:
    found = _targets(review, rule) if rule.references else None
    return found is not None and found.changed and review.side(rule) is Side.AGAINST


def next_targets(review: Review, result: Json) -> dict[str, str]:
    """The controller will see the targets as they are, if the deployer's write makes it reconcile."""
    recorded = dict(review.holds.targets)
    for rule in review.rules.enforced:
        if found := rule.references and _targets(review, rule):
            if review.side(rule) is Side.OF:  # It may have looked before a target's latest change.
                return found.known | recorded
            if not same_content(review.stored, result, ()):
                return found.now
            # A value that is stored shows for itself whether it is its target's, and is not worth a write.
            stored = _named(review, rule, review.stored)
            return {key: each for key, each in found.known.items() if key in stored or "@" in each} | recorded
    return recorded


@once
def _targets(review: Review, rule: Rule) -> _Targets | None:
    references = rule.references
    if not (references and references.targets and review.operation is Operation.UPDATE):
        return None
    now = _is_in_use(review, rule, references) and review.cache.now()
    return _look(review, rule, references, now // _TICK_SECONDS) if now else None


def _is_in_use(review: Review, rule: Rule, references: References) -> bool:
    """Whether the controller has been at work on the object's references."""
    if review.side(rule) is Side.OF:
        return any(field.differs for field in fields_of(review, rule, review.sent))
    if review.side(rule) is Side.OTHER or review.writer.type is RequestType.BOOKKEEPING:
        return False
    if review.holds.targets or any(hold.of in rule.of_names for hold in review.holds.holds.values()):
        return True
    return references.store == "reference" and bool(
        review.stored.get("status") and _named(review, rule, review.stored)
    )


def _look(review: Review, rule: Rule, references: References, tick: int) -> _Targets:
    stored, named = _named(review, rule, review.stored), _named(review, rule, review.sent)
    known, now, changed = {}, {}, False
    for key, (field, *name) in (stored | named if review.side(rule) is Side.OF else named).items():
        target = review.cache.reference_target(references, references.stem(field) or field, *name)
        now[key] = _entry(target, tick)
        known[key] = review.holds.targets.get(key, now[key])
        changed = changed or (known[key] != now[key] and _differs(known[key], target, tick, key in stored))
    return _Targets(known, now, changed)


@once
def _named(review: Review, rule: Rule, obj: Json) -> dict[str, tuple[str, str, str]]:
    return {
        short_digest(canonical(each), 6): each
        for root in rule.roots
        for each in _references(review, rule, lookup(obj, root))
    }


def _references(review: Review, rule: Rule, value: Json) -> Iterator[tuple[str, str, str]]:
    """Yield each reference's key, and its target's namespace and name."""
    if convention := rule.references:
        for _, parent, key in convention.find(value):
            for reference in parent[key] if isinstance(parent[key], list) else [parent[key]]:
                name, namespace = lookup(reference, convention.name), lookup(reference, convention.namespace)
                named = namespace and type(namespace) is str
                if type(name) is str:
                    yield key, namespace if named else review.request.namespace, name


def _entry(target: Target | None, tick: int) -> str:
    """A digest of the target's identifiers, and the time if they may not be the target's."""
    digest = short_digest(canonical(sorted(target.identifiers)), 6) if target and target.identifiers else ""
    return digest if digest and target and target.sure else f"{digest}@{tick}"


def _differs(entry: str, target: Target | None, tick: int, stored: bool) -> bool:
    was, _, since = entry.partition("@")
    now, unsure, _ = _entry(target, tick).partition("@")
    if target and now != was:
        # Found for the first time, a resolved one is judged by its value. A stored one waits for its return.
        return bool(now) if stored else bool(was)
    return bool(unsure) and since.isdecimal() and tick - int(since[:18]) >= _PATIENCE_TICKS


def is_stale(review: Review, rule: Rule, gits: Json, resolved: Json) -> bool:
    """Whether a reference in `gits` is resolved in `resolved` to something that its target is not."""
    references, stale = rule.references, False
    if not references:
        return False
    for sent, live in [(gits, resolved), *_paired_elements(gits, resolved)]:
        unresolved = set(_references(review, rule, live))
        values: dict[str, set[str]] = {}
        for key, *name in (each for each in _references(review, rule, sent) if each not in unresolved):
            if found := review.cache.identifiers(references, references.stem(key) or key, *name):
                if key not in values:
                    values[key] = _resolved_values(references, key, live)
                stale = stale or values[key].isdisjoint(found)
    return stale


def _paired_elements(sent: Json, live: Json) -> Iterator[tuple[Json, Json]]:
    """So that no element's value vouches for another's."""
    if isinstance(sent, dict) and isinstance(live, dict):
        for key, item in sent.items():
            yield from _paired_elements(item, live.get(key))
    elif isinstance(sent, list) and isinstance(live, list):
        single = len(sent) == len(live) == 1
        for i, j in ({0: 0} if single else pair(dict(enumerate(sent)), dict(enumerate(live)))).items():
            yield from [] if single else [(sent[i], live[j])]
            yield from _paired_elements(sent[i], live[j])


def _resolved_values(references: References, key: str, live: Json) -> set[str]:
    found = [(path[-1], value) for path, value in leaves(live) if path]
    names = references.value_keys(key, siblings(dict(found)))
    return {value.decode().strip('"') for name, value in found if name in names}
