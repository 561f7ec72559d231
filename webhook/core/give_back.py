"""Giving the controller its values where holds no longer count: after a restore, or with their rule gone."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace

from webhook.core.entries import OwnersDraft
from webhook.core.fields import controllers_steps, fields_of
from webhook.core.globs import Globs
from webhook.core.holds import RESTORED, DamagedHolds, decode
from webhook.core.managed_fields import leaves_at, owners_at
from webhook.core.owners import controllers_entry, to_controller
from webhook.core.paths import PathError, parse
from webhook.core.references import References
from webhook.core.review import Review
from webhook.core.rules import Basis, Rule, Writer
from webhook.core.scale import AT, STEPS, noted_count, owned_unforced_under
from webhook.core.values import annotation, lookup

_KEYLESS = re.compile(r"\[#[^]]*\]")
_USUAL = References("Ref", ("ARN", "ID", "Name"), ("from", "name"), ("from", "namespace"), "value", ())


def implied_rules(review: Review, addresses: Iterable[str]) -> Iterator[Rule]:
    """Yield the rules that could have made these holds. Each is to be tried on a hold's digest."""
    for address, of in sorted({(_KEYLESS.sub("[*]", at), review.holds.holds[at].of) for at in addresses}):
        with suppress(PathError):
            path = parse(address.removeprefix("."))
            terms = (Basis.HOLD, (Writer(of),), (), of, "")
            for depth in range(len(path.steps)):
                yield Rule("", Globs(), (path,), *terms, together=depth)
            if _USUAL.stem(path.tokens[-1]) and path.tokens[1:]:
                parent = parse("".join([*path.tokens[:-1], ".**"]).removeprefix("."))
                yield Rule("", Globs(), (parent,), *terms, references=_USUAL)


def give_back(review: Review, draft: OwnersDraft, addresses: set[str], rules: Iterable[Rule] = ()) -> None:
    """End these holds by the third rule of ownership. A hold with no value of Git's is a deployer's own."""
    addresses = {at for at in addresses if review.holds.holds[at].gits_last or review.holds.holds[at].by}
    tried = (*rules, *implied_rules(review, addresses)) if addresses else ()
    fields = [f for rule in tried for f in fields_of(review, rule, review.sent) if f.address in addresses]
    # A hand-back through `/scale` leaves its hold behind, with Git's value in place.
    gits = {f.address for f in fields if review.digests.of(f.live) in review.holds.holds[f.address].gits_last}
    for field in fields:
        if field.hold and field.address not in gits:
            to_controller(review, draft, field, field.hold)


def give_count_back(review: Review, draft: OwnersDraft) -> None:
    """A count that is not Git's is an autoscaler's. One that is, it may have come back to, and so shares."""
    noted = noted_count(review).removesuffix("?")
    is_gits = noted == str(lookup(review.sent, AT))
    rules = [rule for rule in owned_unforced_under(review) if review.condition(rule)]
    if noted and not is_gits:
        rules = [*review.policy.rules_for(review.request.resource), *review.policy.autoscalers]
    if name := next((rule.manager for rule in rules if rule.scale and rule.manager), ""):
        for manager in filter(review.is_unforced, owners_at(draft.owners, STEPS)):
            if manager != review.entry:
                draft.add(review.updater(name, "scale"), [STEPS])
                draft.remove(manager, [] if is_gits else [STEPS])


def give_back_restored(review: Review, draft: OwnersDraft) -> None:
    """A restore puts managedFields back in a write of its own. Anyone could have written those holds."""
    try:
        holds, addresses = decode(annotation(review.stored, RESTORED))
    except DamagedHolds:
        return
    digests = review.digests._replace(salt=holds.origin.rpartition("/")[2])
    holds = holds._replace(seen="")
    review = replace(review, holds=holds, addresses=addresses, digests=digests, trusts_holds=True)
    for field in (each for rule in review.rules.trusting for each in fields_of(review, rule, review.sent)):
        if not field.hold or field.differs:
            continue
        theirs = controllers_steps(review, field, field.hold)
        for manager, leaves in leaves_at(draft.owners, field.steps).items():
            for leaf in leaves & theirs if manager.applies and review.is_deployers(manager) else ():
                draft.move([leaf], manager, controllers_entry(review, field, field.hold, leaf).unverified())
    give_count_back(review, draft)
