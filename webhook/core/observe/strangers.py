"""A write to a rule's fields with its controller's field manager, by a user that the policy does not know."""

from webhook.core.decision import Cause, Outcome
from webhook.core.policy import CONTROLLERS, Rule
from webhook.core.write import Write


def name_strangers(write: Write, rules: list[Rule]) -> None:
    """Most often that is the controller itself, under another account, and then its rules do nothing."""
    manager = write.who.manager
    if write.who.verified - {CONTROLLERS}:
        return
    for rule in (each for each in rules if not write.is_of(each)):
        writers = (each for each in rule.of + rule.against if not each.deployer)
        if not (name := next((each.name for each in writers if manager in each.field_managers), None)):
            continue
        key = (Cause.UNVERIFIED_MANAGER, rule.name, manager)
        said = [
            i for i, reason in enumerate(write.reasons) if (reason.cause, reason.rule, reason.detail) == key
        ]
        if not said and write.request.old is not None and write.condition(rule) is not False:
            for unit in write.units(rule, write.new):
                if not write.digests.same(unit.old, unit.new):
                    said = [len(write.reasons)]
                    write.say(Outcome.WARNED, Cause.UNVERIFIED_MANAGER, rule, unit.address, manager)
                    break
        for index in said:
            write.reasons[index] = write.reasons[index]._replace(of=name, user=write.request.user)
