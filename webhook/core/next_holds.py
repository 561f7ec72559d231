"""Making holds, and working out which last: from the stored object and the result, not through the edits.

Under `until: released` and client-side Argo CD, a change to a kept map or list shows in the hold only at the
next sync.
"""

from webhook.core.added_annotations import added_with
from webhook.core.decision import Cause
from webhook.core.digests import pack
from webhook.core.fields import (
    controller_wrote,
    fields_of,
    hold_on,
    is_divided,
    owned_by,
    written,
    written_by,
)
from webhook.core.holds import PENDING, Evidence, Hold, timestamp
from webhook.core.intent import Intent, gits_value, has_to_learn
from webhook.core.managed_fields import NOBODY, Manager, leaves_at
from webhook.core.manifests import any_declares, recorded
from webhook.core.owners import with_appliers
from webhook.core.paths import is_within, split
from webhook.core.protected import needs_hold
from webhook.core.review import Review, Side, once
from webhook.core.rules import Basis, Rule
from webhook.core.scale import count_hold, is_count, is_scaled
from webhook.core.values import ABSENT, Json, canonical, equal, lookup, metadata_map
from webhook.core.verdict import Verdict, ends, stays
from webhook.core.walk import Field
from webhook.core.writers import RequestType, Role

_MAX_HAND_BACK_BYTES = 8192
_MAX_HOLDS = 1000
"""Far more than there is room for."""
_MAX_ACCOUNT = 256
_NO_NAME = "-"
_OF_THE_WRITE = ("appliers", "by", "account", "since", "annotations")


def hold_for(review: Review, rule: Rule, of: str, gits: Json, created: int = 0) -> Hold:
    """Make a hold in which `gits` is Git's last value."""
    digests = review.digests
    hands_back = rule.hand_back and not digests.key and not digests.absent(gits)
    value = gits if hands_back and len(canonical(gits)) <= _MAX_HAND_BACK_BYTES else ABSENT
    git = review.shown(ABSENT if digests.absent(gits) else gits)
    return Hold(of, PENDING, (digests.of(gits),), digests.packed_leaves(gits), created, value, git=git)


def after_controller(review: Review, field: Field, late: bool) -> Hold | None:
    """Return the hold on what the controller writes. Its later writes leave Git's last value as it is."""
    rule = field.rule
    of = next(writer.name for writer in rule.of if writer.name in review.writer.names)
    hold = hold_on(review, field, None) or _first(review, field, of)
    if rule.manual:  # It is against every deployer, and is made even if Git's last value is not known.
        hold = hold._replace(source=()) if hold else Hold(of, PENDING, ())
    if hold is None or review.digests.of(field.sent) in hold.gits_last:
        return None
    via = review.lingers_by(rule) or hold.via
    if not hold.appliers and (other := _in_same_value(review, field)):
        hold = hold._replace(appliers=other.appliers)
    if (account := review.request.user[:_MAX_ACCOUNT]) != hold.account:
        hold = hold._replace(account=account, since=timestamp(review.now()))
    return hold._replace(
        of=of,
        stored=PENDING,
        by=review.writer.manager or hold.by,
        via=via,
        late=late,
        annotations=added_with(review, field, hold),
    )


def _first(review: Review, field: Field, of: str) -> Hold | None:
    """The live value counts as Git's only as far as a deployer wrote it. Git may come to say any other."""
    rule, digests = field.rule, review.digests
    if digests.absent(field.live) or rule.additions_only:
        hold = hold_for(review, rule, of, field.live, max(part.live_missing for part in field.parts))
        if rule.hand_back and digests.absent(field.live) and _would_be_removed(review, field):
            return hold._replace(value={} if rule.together else None)
        return hold
    if is_count(field) and (count := count_hold(review, field)):
        value = count.value if rule.hand_back else ABSENT
        appliers = (review.holds.counter,) if review.holds.counter else ()
        return Hold(of, PENDING, count.gits_last, value=value, appliers=appliers, git=count.git)
    if controller_wrote(review, field, all_of_it=True):
        return hold_for(review, rule, of, ABSENT)._replace(git=ABSENT)
    before = review.managed.before
    owners = [manager for manager in leaves_at(before, field.steps) if manager.name != NOBODY]
    deployers = [manager for manager in owners if review.is_deployers(manager)]
    if owners and not deployers and not _is_in_gits_value(review, field):
        if digests.absent(field.sent):
            return None
        if field.in_atomic_value or all(review.role(manager) is Role.PERSON for manager in owners):
            return Hold(of, PENDING, ()) if rule.until == "released" else None
        return hold_for(review, rule, of, ABSENT)._replace(git=ABSENT)
    # It can arrive whole, without what the API server filled in, or as one deployer declares it.
    bare = written(review, field, live=True)
    groups = [deployers, *([manager] for manager in deployers)] if deployers else []
    forms = [owned_by(review, {m: before[m] for m in group}, field, live=True) for group in groups]
    mixed = bool(forms) and not digests.same(forms[0], owned_by(review, before, field, live=True))
    forms[:0] = [] if mixed else [field.live, bare]
    hold = hold_for(review, rule, of, forms[0])._replace(
        mixed=mixed or review.is_released(field.rule, field.address)
    )
    if hold.value is not ABSENT:
        hold = hold._replace(
            value=ABSENT if rule.hand_back_by_scale and _may_be_a_default(review, field) else bare
        )
    gits_last, git = tuple(dict.fromkeys(map(digests.of, forms))), review.shown(forms[0] if mixed else bare)
    git = review.shown(ABSENT) if _is_a_default(review, field, deployers) else git
    return hold._replace(gits_last=gits_last, source=_source(review, field), git=git)


def _is_a_default(review: Review, field: Field, deployers: list[Manager]) -> bool:
    """Nobody owns what the API server fills in for an apply. For an update, only a manifest can tell."""
    at = field.parts[0].live_at or ()
    if not review.digests.built_in or field.parts[1:] or field.in_atomic_value or not review.managed.before:
        return False
    if not deployers:
        return not leaves_at(review.managed.before, field.steps)
    updaters = (w for m in deployers if not m.applies for w in review.policy.recognise("", (), m.name))
    manifests = [review.manifest(review.stored, writer) for writer in updaters]
    lacks = all(manifest and lookup(manifest, at) is ABSENT for manifest in manifests)
    return len(manifests) == len(deployers) and int not in map(type, at) and lacks


def _source(review: Review, field: Field) -> tuple[str, ...]:
    """A hotfix by `kubectl apply` is a deploy, but says nothing of what Flux has in Git."""
    managed = review.managed
    left = leaves_at(managed.sent, field.steps)
    losers = [
        m for m, leaves in leaves_at(managed.before, field.steps).items() if leaves - left.get(m, set())
    ]
    source, all_of_them = (
        {w.name for m in managers if review.is_deployers(m) for w in review.policy.recognise("", (), m.name)}
        for managers in (losers, managed.before)
    )
    return tuple(sorted(source)) if source != all_of_them else ()


def _in_same_value(review: Review, field: Field) -> Hold | None:
    """Return another hold of the controller's in the atomic value that a field is in or is."""
    if is_divided(review, field):
        return None
    start = "".join(split(field.address.removeprefix("."))[: len(field.parts[0].path.steps)])
    return next((hold for at, hold in _holds_within(review, field.rule, start) if at != field.address), None)


@once
def _holds_within(review: Review, rule: Rule, start: str) -> list[tuple[str, Hold]]:
    holds = review.holds.holds.items() if start in review.addresses and not review.missed() else ()
    return [(at, hold) for at, hold in holds if hold.of in rule.of_names and is_within(at, start)]


def _is_in_gits_value(review: Review, field: Field) -> bool:
    """Whether the controller owns an atomic value only because it has written other held fields in it."""
    if not field.in_atomic_value:
        return False
    hold = _in_same_value(review, field)
    return all(
        review.is_deployers(manager) or (hold and review.is_controllers(manager, field.rule, hold))
        for manager in leaves_at(review.managed.before, field.steps)
    )


def _would_be_removed(review: Review, field: Field) -> bool:
    """Whether a deploy would take out what Git lacks. Only then is its absence to be handed back."""
    if field.in_atomic_value:
        return _is_in_gits_value(review, field)
    replacers = [writer for writer in field.rule.against if writer.client_side == "replace"]
    return any(m.name in writer.field_managers for writer in replacers for m in review.managed.before)


def _may_be_a_default(review: Review, field: Field) -> bool:
    """A count of 1 may be one. If nothing here tells, its first revert will."""
    rule, annotations = field.rule, metadata_map(review.stored, "annotations")
    applied = any(manager.applies for manager in leaves_at(review.managed.before, field.steps))
    replaced = any(w.client_side == "replace" and w.manifest_annotation in annotations for w in rule.against)
    return field.live == 1 and not (applied or replaced or any_declares(review, rule.against, field.parts[0]))


def after_deployer(review: Review, field: Field, hold: Hold, intent: Intent) -> Hold:
    """Return the hold on a field that is kept. It changes only where that is worth a write."""
    rule, digests = field.rule, review.digests
    missing = max(part.sent_missing for part in field.parts)
    hands_back = (
        rule.hand_back and intent is Intent.CHANGED and (not hold.is_implied or review.condition(rule))
    )
    newly_declared = (
        review.applies and intent is Intent.CHANGED and review.writer.manager not in hold.appliers
    )
    learns = intent is Intent.CHANGED and has_to_learn(review, field, hold)
    hold = _with_gits_value(review, field, hold, intent)
    if not (hold.is_implied or hands_back or newly_declared or learns):
        if rule.hand_back and hold.value is ABSENT and digests.of(field.sent) in hold.gits_last:
            hold = hold._replace(value=hold_for(review, rule, hold.of, field.sent).value)
        created = min(missing, hold.created) if rule.until == "changed" else hold.created
        return hold._replace(created=created, via=hold.via or review.lingers_by(rule))
    gits = gits_value(review, field, hold)
    made = hold_for(review, rule, hold.of, gits, missing if rule.until == "changed" else 0)
    made = hold._replace(
        gits_last=made.gits_last, leaf_digests=made.leaf_digests, created=made.created, value=made.value
    )
    if not hold.is_implied:
        return made._replace(via=hold.via if _same_keys(field, hold, gits) else _NO_NAME)
    # An unforced deployer owns the controller's value only while a hold says so. A guard sees only holds.
    needed = hands_back or rule.refuses or (newly_declared and not review.forces(review.entry))
    if is_scaled(field, hold) or not (needed or learns):
        return made
    by, since = written_by(review, field)
    made = made._replace(stored=PENDING, evidence=Evidence.HOLD, by=by, via=review.lingers_by(rule))
    applied = leaves_at(review.managed.before, field.steps).get(Manager(by, "Apply"), ())
    return made._replace(since=since, applied=pack(map(digests.of_path, applied)))


def _with_gits_value(review: Review, field: Field, hold: Hold, intent: Intent) -> Hold:
    """Once Git has changed a field in vain, the hold follows Git's value. Each change costs a write."""
    changed = intent is Intent.CHANGED and not (hold.is_implied or has_to_learn(review, field, hold))
    if not (changed or hold.overridden or hold.git is ABSENT):
        return hold
    # A patch has Git's map or list mixed with the live one, so what is made of it may vary.
    mixed = review.writer.type is RequestType.PATCH and type(field.sent) in (dict, list)
    manifest = recorded(review, field.rule, review.sent) if mixed else None
    if mixed and hold.overridden and not manifest:
        return hold
    value = manifest.get(field.address, ABSENT) if manifest else gits_value(review, field, hold)
    git = review.shown(ABSENT if review.digests.absent(value) else value)
    # Where Git's last value was only a guess, any other looks like a change.
    changed = changed and (any(hold.gits_last) if hold.git is ABSENT else git != hold.git)
    return hold._replace(overridden=hold.overridden or changed, git=git)


def _same_keys(field: Field, hold: Hold, gits: Json) -> bool:
    """A hold lingers only while Git says the same as before of the keys that the controller has set."""
    keys = [(key,) for key in field.live] if type(field.live) is dict else [()]
    lingers = any(condition.lingers for condition in field.rule.watched)
    return not lingers or all(equal(lookup(hold.value, key), lookup(gits, key)) for key in keys)


def are_too_many(review: Review, verdicts: list[Verdict]) -> bool:
    return sum(verdict.hold is not None for verdict in verdicts) > max(_MAX_HOLDS, len(review.holds.holds))


def next_holds(review: Review, verdicts: list[Verdict], result: Json) -> list[Verdict]:
    """Return a verdict for each field that had or gets a hold, with the field as `result` has it.

    Where rules overlap, a hold ends only if none carries it on.
    """
    if are_too_many(review, verdicts):
        return [verdict for verdict in verdicts if verdict.hold or verdict.field.hold]
    judged = {(v.field.rule, v.field.path.text, v.field.address): v for v in verdicts}
    holding = [v for v in verdicts if v.hold or v.field.hold]
    rules, decided = {v.field.rule for v in holding}, {v.field.address for v in holding}
    # A kept field is unchanged in the result, and with no stored hold the walk would pass it by.
    unheld = [v for v in holding if v.field.address not in review.addresses]
    whole = {v.field.rule for v in unheld if v.edits or not v.field.differs}
    writers = {hold.of for hold in review.holds.holds.values()}
    kept_in = {v.field.address.rpartition("[")[0] for v in verdicts if v.keeps}
    # A field may have gone with its element or its parent.
    gone = {v.field.address: ends(v.field, v.cause or Cause.CHANGED) for v in holding if v.field.hold}
    found: dict[str, Verdict] = {}
    for rule in (each for each in review.rules.all if each in rules or each.of_names & writers):
        for field in fields_of(review, rule, result, rule in whole):
            verdict = judged.get((rule, field.path.text, field.address))
            if verdict is None and field.address in decided:
                continue
            verdict = _in_result(review, verdict or stays(field), field, result, field.address in kept_in)
            earlier = found.get(field.address)
            if (verdict.hold or verdict.field.hold) and (
                not earlier or _rank(review, verdict) > _rank(review, earlier)
            ):
                found[field.address] = verdict
    return list((gone | found).values())


def _rank(review: Review, verdict: Verdict) -> tuple[bool, ...]:
    """A rule that does not name the writer has no say against one that does."""
    return (
        review.side(verdict.field.rule) is not Side.OTHER,
        verdict.hold is not None,
        verdict.cause is not None,
    )


def _in_result(review: Review, verdict: Verdict, field: Field, result: Json, keeps_elements: bool) -> Verdict:
    """Another field's verdict may have changed this one, which lies in it or around it."""
    judged, hold, side = verdict.field, verdict.hold, review.side(field.rule)
    field, against = field._replace(hold=judged.hold), side is Side.AGAINST
    if judged.differs and not field.differs and not verdict.edits:
        verdict = stays(field)
    elif hold and field.differs and not against and review.digests.of(field.sent) in hold.gits_last:
        verdict = ends(field, Cause.RETURNED)
    elif hold and field.differs and hold.stored != PENDING:
        verdict = ends(field, Cause.CHANGED if against else Cause.OVERWRITTEN)
    elif keeps_elements and field.hold and against and verdict.cause is Cause.CHANGED:
        # A list that Git changed, with elements kept inside it, is held again as Git now sends it.
        again = hold_for(review, field.rule, field.hold.of, judged.sent)
        verdict = Verdict(
            field, hold=again._replace(**{key: getattr(field.hold, key) for key in _OF_THE_WRITE})
        )
    verdict, hold = verdict._replace(field=field), verdict.hold
    if hold and field.rule.basis is not Basis.HOLD and not needs_hold(review, field, hold, result):
        return ends(field, Cause.CHANGED)
    if hold and hold.stored == PENDING:
        owners = review.managed.sent if field.differs and side is Side.OF else review.managed.before
        value = owned_by(review, owners, field, unowned=True) if review.digests.built_in else field.sent
        hold = hold._replace(stored=review.digests.of(value))
    if hold and field.rule.basis is Basis.HOLD and field.rule in review.rules.enforced:
        hold = with_appliers(review, field, hold)
    return verdict._replace(hold=hold)
