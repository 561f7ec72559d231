"""Taking a controller's values from the deployer, where no hold records them any longer."""

from webhook.core.debts import creditor, debts
from webhook.core.digests import Digests
from webhook.core.fieldsets import Steps, subtree
from webhook.core.holds import RESTORED, DamagedHolds, Hold, Holds, decode
from webhook.core.ownership import Claim, Manager
from webhook.core.policy import Rule
from webhook.core.units import Unit, Walk
from webhook.core.write import Write


def repay(write: Write, hold: Hold, steps: Steps, sources: list[Manager], verified: bool = True) -> None:
    heir = creditor(write, hold, steps)
    if not verified:
        heir = Manager(f"unverified-{heir.name}"[:128], "Update", "", write.new.get("apiVersion", ""))
    write.ownership.transfer(Claim(steps, True), sources, [heir])


def credit_unowned(write: Write, unit: Unit, hold: Hold) -> None:
    """Give the controller those of its kept values that the deployer was the last to own."""
    ownership = write.ownership
    for _, steps in debts(write, unit, hold, ownership.before.get(write.own_entry()), write.digests):
        if not ownership.owners(claim := Claim(steps, True), ownership.after):
            ownership.put(creditor(write, hold, steps), claim, {})


def repay_unit(write: Write, unit: Unit, hold: Hold, digests: Digests, verified: bool = True) -> None:
    ownership = write.ownership
    for manager in [m for m in ownership.after if m.operation == "Apply" and write.is_deployers(m)]:
        for _, steps in list(debts(write, unit, hold, ownership.after.get(manager), digests)):
            if subtree(ownership.after.get(manager), steps) is not None:
                repay(write, hold, steps, [manager], verified)


def repay_all(write: Write, rules: list[Rule], holds: Holds, digests: Digests | None) -> None:
    """Without the `digests` that they were made with, holds are taken at their word, which credits nobody."""
    ownership = write.ownership
    appliers = [m for m in ownership.after if m.operation == "Apply" and write.is_deployers(m)]
    for rule in rules if appliers else ():
        walk = Walk(holds, write.digests, rule.references, False)
        for path in rule.paths:
            walk.follow(path, rule.together, write.old, write.result)
        for unit in walk.units:
            hold = write.hold(rule, unit) if holds is write.holds else holds.by_address.get(unit.address)
            if not hold or hold.of not in rule.of_names or not write.digests.same(unit.old, unit.new):
                continue
            known = hold if digests else hold._replace(shape="")
            repay_unit(write, unit, known, digests or write.digests, holds is write.holds)


def repay_restored(write: Write, rules: list[Rule]) -> None:
    """A restore puts managedFields back in a write of its own. Its holds were never the new object's."""
    try:
        holds = decode(write.old_annotations.get(RESTORED))
    except DamagedHolds:
        return
    uid = holds.annex.origin.rpartition("/")[2]
    repay_all(write, rules, holds, Digests(uid, write.built_in) if uid else None)
