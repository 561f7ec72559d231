"""Keeping others from planting what counts as evidence for a controller."""

from collections.abc import Iterable

from webhook.core.cases import Occasion, Role
from webhook.core.decision import Cause, Outcome
from webhook.core.fieldsets import gains, subtree
from webhook.core.identity import has_owner_of
from webhook.core.ownership import NOBODY, Claim, Manager
from webhook.core.policy import Rule
from webhook.core.values import ABSENT
from webhook.core.write import Write


def guard(write: Write, rules: list[Rule]) -> None:
    foreign, ownership = [rule for rule in rules if not rule.of_names & write.who.names], write.ownership
    if write.occasion is Occasion.SCALE and not write.who.verified and any(rule.counts for rule in rules):
        _refuse_false_count(write)
    if write.doubted:
        write.doubted = frozenset(name for name in write.doubted if _stays_doubted(write, rules, name))
    if write.doubted is None and write.holds.doubted:
        foreign = rules
    # Nothing can be claimed by a write that leaves the owners as they were, and the content too.
    elif not foreign or (ownership.after == ownership.before and not write.unguarded and write.undone):
        return
    trusted = {pattern for rule in rules if rule not in foreign for pattern in rule.of_managers.patterns}
    for rule in foreign:
        if trusted.isdisjoint(rule.of_managers.patterns):
            refuse_false_claims(write, rule)
        refuse_false_owner(write, rule)


def _refuse_false_count(write: Write) -> None:
    """A person's tool, such as a dashboard, scales under a name that could be a controller's."""
    ownership = write.ownership
    for manager in ownership.active():
        if manager.operation == "Update" and write.role(manager._replace(subresource="")) is Role.OTHER:
            heir = manager._replace(name=f"unverified-{manager.name}"[:128])
            ownership.transfer(Claim(("f:spec", "f:replicas"), True), [manager], [heir])


def _stays_doubted(write: Write, rules: list[Rule], name: str) -> bool:
    """An apply replaces its entry whole, so after the controller's own, nothing in it is another's."""
    entry = Manager(name, "Apply")
    by_controller = any(write.is_of(rule) and name in rule.of_managers for rule in rules)
    return entry in write.ownership.after and not (by_controller and entry in write.ownership.active())


def refuse_false_claims(write: Write, rule: Rule) -> None:
    """Discredit the controller's field manager where another user has put it on a field of the rule.

    An Apply entry keeps its name wherever the doubt can be recorded: under another, the program that
    shares the name would conflict with its own fields, and could not prune them.
    """
    ownership = write.ownership
    suspects = [manager for manager in ownership.after if manager.name in rule.of_managers]
    if not suspects:
        return
    before = {} if write.unguarded else ownership.before
    if write.doubted is None:
        before = {m: fields for m, fields in before.items() if write.role(m, rule) is Role.CONTROLLER}
    gainers = [m for m in suspects if gains(before.get(m), ownership.after[m])]
    if write.who.manager:
        suspects = [m for m in suspects if m in gainers or m.name == write.who.manager]
    for unit in write.units(rule, write.result, bool(gainers)) if suspects else ():
        # A purge gives the controller what its holds say is its own.
        for field in () if write.occasion is Occasion.PURGE and write.hold(rule, unit) else unit.fields:
            if field.new is ABSENT:
                continue
            claim = write.claim(field, write.result)
            for manager in suspects:
                part = subtree(ownership.after.get(manager), claim.steps)
                claimed = part is not None and (
                    not write.digests.same(field.old, field.new)
                    or gains(subtree(before.get(manager), claim.steps), part)
                )
                if claimed and _discredit(write, manager, claim):
                    write.say(Outcome.REPAIRED, Cause.UNVERIFIED_MANAGER, rule, unit.address, manager.name)


def _discredit(write: Write, manager: Manager, claim: Claim) -> bool:
    """Return whether that is news."""
    doubted = write.doubted
    if doubted is None or manager != Manager(manager.name, "Apply"):
        # A purge is to leave nothing of the webhook's behind.
        heirs = [manager._replace(name=f"unverified-{manager.name}"[:128])]
        write.ownership.transfer(claim, [manager], [] if write.occasion is Occasion.PURGE else heirs)
        return True
    write.doubted = doubted | {manager.name}
    return manager.name not in doubted


def refuse_false_owner(write: Write, rule: Rule) -> None:
    """An ownerReference vouches for fields that nobody owns, so no other user may add to those."""
    if not has_owner_of(write.result, rule):
        return
    ownership = write.ownership
    vouched = has_owner_of(write.old, rule) and not write.unguarded
    for unit in write.units(rule, write.result, True):
        for field in unit.fields if unit.address not in write.kept else ():
            claim = write.claim(field, write.result)
            if write.digests.absent(field.new) or _is_owned(ownership.owners(claim, ownership.after)):
                continue
            if (
                not vouched
                or not write.digests.same(field.old, field.new)
                or _is_owned(ownership.owners(claim))
            ):
                ownership.put(Manager("unverified", "Update", "", write.new.get("apiVersion", "")), claim, {})


def _is_owned(owners: Iterable[Manager]) -> bool:
    return any(manager.name != NOBODY for manager in owners)
