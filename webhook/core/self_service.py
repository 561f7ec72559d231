"""The rules that an object brings with it, in the annotation `fieldkeeper.io/keep`.

Anyone may write the annotation, so it counts only as a deployer declares it, and only against that deployer.
"""

from collections.abc import Iterable
from dataclasses import replace
from functools import lru_cache

import orjson

from webhook.core.decision import Cause, Outcome, Reason
from webhook.core.holds import KEEP, KEEP_FOR, RESTORED
from webhook.core.identity import Style
from webhook.core.ownership import annotation_claim
from webhook.core.policy import SELF_SERVICE, Reading, Rule, Writer
from webhook.core.values import Json, lookup, metadata_map
from webhook.core.write import Write

_Texts = tuple[str, str]
"""Of the two annotations."""
_NONE = ("", "")
_MERGED = "ancient-changes"
"""The API server merges all but ten updaters into this entry. It may have been a deployer's."""


def bound(write: Write, rules: Iterable[Rule]) -> list[Rule]:
    """Put the object's own rules in the place of the policy's `selfService`."""
    return [each for rule in rules for each in (_rules(write, rule) if rule.reads else (rule,))]


def _rules(write: Write, offer: Rule) -> list[Rule]:
    """The offer itself keeps nothing. It stays, so that nobody can plant holds for an annotation to come."""
    if not (KEEP in write.old_annotations or KEEP in write.new_annotations) or write.request.subresource:
        return [offer]
    before = _NONE if write.unguarded else _declared(write, write.old)
    against = False
    if write.who.deployer:
        against = _is_the_writers(write)
        now = _texts(write.new) if against else _declared(write, write.new)
    else:
        # A restore puts the deployer's entry back in a write of its own.
        settled = write.who.verified and RESTORED not in write.old_annotations
        now = before if settled else _declared(write, write.new)
    was, kept = (_read(write, offer, texts) for texts in (before, now))
    rules = [offer, *kept.rules]
    if write.who.deployer and not against:
        rules[1:] = map(_not_against, kept.rules)
    if before != now and was.rules:
        old, new = was.rules[0], kept.rules[0] if kept.rules else None
        stay = new.paths if new and new.of_names == old.of_names else ()
        if gone := tuple(path for path in old.paths if path not in stay):
            rules.append(replace(old, paths=gone, withdrawn=True))
    return rules


@lru_cache(maxsize=64)
def _not_against(rule: Rule) -> Rule:
    return replace(rule, against=())


def _read(write: Write, offer: Rule, texts: _Texts) -> Reading:
    return offer.reads(write.request.resource, *texts) if offer.reads and texts != _NONE else Reading((), ())


def _texts(obj: Json) -> _Texts:
    annotations = metadata_map(obj, "annotations")
    return (annotations[KEEP], annotations.get(KEEP_FOR, "")) if KEEP in annotations else _NONE


def _keys(obj: Json) -> list[str]:
    annotations = metadata_map(obj, "annotations")
    return [key for key in (KEEP, KEEP_FOR) if key in annotations] if KEEP in annotations else []


def _declared(write: Write, obj: Json) -> _Texts:
    """Return the annotations of the stored or the incoming object, if some deployer declares them."""
    ownership = write.ownership
    state = ownership.before if obj is write.old else ownership.incoming
    owners = (ownership.owners(annotation_claim(key), state) for key in _keys(obj))
    if all(any(m.name == _MERGED or write.is_deployers(m) for m in each) for each in owners):
        return _texts(obj)
    # An update that sends what is there already leaves no owner.
    recorded = any(_is_recorded(obj, writer) for writer in write.policy.writers.values())
    return _texts(obj) if recorded else _NONE


def _is_recorded(obj: Json, writer: Writer) -> bool:
    """Annotations get copied, so the manifest must be this object's."""
    try:
        manifest = orjson.loads(metadata_map(obj, "annotations").get(writer.manifest_annotation or "", "{}"))
    except orjson.JSONDecodeError:
        return False
    own = all(lookup(manifest, at) == lookup(obj, at) for at in (("kind",), ("metadata", "name")))
    return own and all(
        lookup(manifest, at) == lookup(obj, at)
        for at in (("metadata", "annotations", key) for key in (KEEP, KEEP_FOR))
    )


def _is_the_writers(write: Write) -> bool:
    """Whether the deployer that is writing declares the incoming annotations."""
    deployer, style, keys = write.who.deployer, write.who.style, _keys(write.new)
    if not (deployer and keys):
        return False
    if style is Style.REPLACE or write.request.old is None:
        return True
    if style is not Style.APPLY and _is_recorded(write.new, deployer):
        return True
    owners = (write.ownership.owners(annotation_claim(key), write.ownership.incoming) for key in keys)
    if style is Style.APPLY:
        return all(write.own_entry() in each for each in owners)
    return all(any(manager.name in deployer.field_managers for manager in each) for each in owners)


def complaints(write: Write, offer: Rule | None, at_rest: bool = False) -> list[Reason]:
    """Say why the annotation, or a line of it, does nothing: to each deployer, and to whoever changes it."""
    texts, deployer = _texts(write.new), write.who.deployer
    told = write.who.style is not Style.ECHO if deployer else not write.who.verified
    asked = [write.new_annotations.get(key) for key in (KEEP, KEEP_FOR)]
    changed = asked != [write.old_annotations.get(key) for key in (KEEP, KEEP_FOR)]
    if asked == [None, None] or not (at_rest or (told and (deployer or changed))):
        return []
    if KEEP not in write.new_annotations:
        faults = [f"{KEEP_FOR} needs {KEEP}, with the paths to keep"]
    elif offer is None:
        faults = ["the policy's selfService does not cover this object; ask the platform team"]
    elif not (deployer and _is_the_writers(write)) and _declared(write, write.new) != texts:
        faults = ["no deployer declares it; put it in the manifest in Git"]
    else:
        faults = list(offer.reads(write.request.resource, *texts).faults) if offer.reads else []
    return [Reason(Outcome.WARNED, Cause.BAD_ANNOTATION, SELF_SERVICE, KEEP, detail=each) for each in faults]
