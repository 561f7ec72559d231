"""What a history's rules ask for, field by field. It knows nothing of how the webhook works."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from tests.twin.fields import Values
from tests.twin.story import Story

STRANDING, LOST_CHANGE, BYSTANDER, LEFT_BEHIND = "stranding", "lost change", "bystander", "left behind"


@dataclass
class Claim:
    """A value that a rule asks to be kept."""

    value: Any
    firm: bool = False
    """The webhook saw all that led to it, so it must be kept. Any other claim only may be."""
    condition_false: bool = False
    """Its reason is gone. It may stand until the deployer next sends the field."""
    given: bool = False
    """An apply stopped declaring the field, which went to the controller with its value."""


def _includes(value: Any, part: Any) -> bool:
    return isinstance(value, dict) and isinstance(part, dict) and part.items() <= value.items()


class Ledger:
    def __init__(self, story: Story, git: Values) -> None:
        self.story, self.fields, self.git = story, story.fields, git
        self.online = True
        self.reason = True
        self.claims: dict[str, Claim] = {}
        self.returned: set[str] = set()
        """Fields that may have Git's value, whatever the other twin has: a hold on them has ended."""
        self.ended: dict[str, str] = {}
        """The point that a difference breaks, by why the field's last claim ended."""
        self.owed: set[str] = set()
        """Fields whose firm claim has just lost its reason, so the webhook knows what to hand back."""
        self.unsent: set[str] = set()
        """Fields that left Git with no write, as Flux sends none when its dry run shows no difference."""
        self.left: Values = {}
        """What the controller has stopped applying can pass for Git's; see docs/internals.md."""
        self.co_owned = False
        """A restore has made the backup tool an owner of everything, so no apply prunes."""
        self.blind = False
        """managedFields no longer show whose the annotation is, and the deployer has no other way to."""
        self.limits: dict[str, Callable[[Any], bool]] = {}
        """Which values an admission policy allows just now."""
        self._replaced: dict[str, Claim] = {}
        """Texts of the controller's that a change in Git has replaced. They may have been made from Git's."""
        self._unanswered: set[str] = set()
        """Git has changed these again, so the controller's next text may come from a value between."""
        self._from_git = set(self.fields)
        self._past = {name: [value] for name, value in git.items()}

    def allows(self, name: str, value: Any) -> bool:
        if name in self.claims and self.claims[name].value == value:
            return True
        each = self.fields[name]
        # A reference is as good as its value, and Git's map comes back whole with any one key that is kept.
        either_form, in_gits_unit = self.story.two_forms and each.of, each.of == "deployer" and each.unit
        return value == self.git[name] and bool(name in self.returned or either_form or in_gits_unit)

    def refused(self) -> set[str]:
        """The fields whose claim no deploy can carry past the admission policy."""
        values = {name: claim.value for name, claim in self.claims.items() if claim.value is not None}
        return {name for name, allows in self.limits.items() if name in values and not allows(values[name])}

    def before_deploy(self, values: Values) -> None:
        """A write to `/scale` leaves no record, so any count under an autoscaler may be the autoscaler's."""
        if self.story.requests == ("scale",) and self.reason and values:
            count = values["replicas"]
            if count == self.git["replicas"] and (count or {"replicas": 0} in self.story.wishes):
                self.claims.setdefault("replicas", Claim(count))

    def deployed(self, git: Values, changed: set[str], sent: set[str], dropped: set[str]) -> None:
        """`sent` are the fields that the deploy carried, and `dropped` those that an apply left out."""
        respelled = {name for name in changed - dropped if git[name] == self.git[name]}
        self.git, self.owed = git, set()
        self.left = {name: value for name, value in self.left.items() if self.fields[name].released}
        # A value that would get the deploy refused is let go, with those that are kept together with it.
        self.doubt(refused := self.refused())
        self._doubt_neighbours(refused)
        self.returned |= refused
        for name, each in self.fields.items():
            self._past[name].append(git[name])
            claim = self.claims.get(name)
            in_unit = each.unit and any(self.fields[other].unit == each.unit for other in changed)
            if name in changed and not (claim and each.of == "controller"):
                self.returned.add(name)
            if name in changed and name in self._replaced:
                self._unanswered.add(name)
            if not claim:
                continue
            if each.of != "controller":
                if name in dropped and self.co_owned:
                    claim.firm = False  # The backup tool owns it too, so it stays in both twins.
                elif name in changed:
                    self._end(name, LOST_CHANGE)
            elif name in dropped:
                claim.given, claim.firm = True, False  # The hold has ended: it stays only as with no webhook.
                if (
                    claim.value == self._past[name][-2]
                ):  # It had come back to Git's value, so it goes with that.
                    self.returned.add(name)
            elif name in respelled:  # Git now spells the default out, or no longer does.
                claim.firm = False
                self.returned.add(name)
            elif claim.given and name not in changed:
                pass
            elif claim.condition_false and name in sent:
                self._end(name, STRANDING)
            elif git[name] in each.lands or (not each.released and name in changed):
                if (
                    not (self.story.preset or self.story.timed)
                    and ":" in str(claim.value)
                    and type(claim.value) is str
                ):
                    self._replaced[name] = claim
                self._end(name, LOST_CHANGE)
            elif in_unit and not each.released:  # The rule keeps them as one, so Git's change brings all.
                self.returned.add(name)
                if name in sent and git[name] is not None:
                    self._end(name, LOST_CHANGE)
            if name in changed and name not in dropped:
                claim.given = False
            if name in changed and claim.value == git[name]:  # Git adopts it, which ends the hold.
                claim.firm = False
        self._doubt_neighbours(changed)
        if not self.online:  # A hold that missed a deploy is void.
            self.doubt()

    def saw_deploy(self, values: Values, wrote: bool, declared: set[str]) -> None:
        """After the checks: what now stands as Git has it is the deployer's."""
        for name, each in self.fields.items():
            if values[name] != self.git[name]:
                if each.of == "controller" and name not in declared:
                    self.claims.setdefault(name, Claim(values[name], condition_false=not self.reason))
                # A patch has added Git's keys to an atomic map, and so made all of it the deployer's.
                elif each.of == "deployer" and wrote and _includes(values[name], self.git[name]):
                    self.claims.setdefault(name, Claim(values[name]))
                continue
            if each.of == "controller" and name in self.claims and each.default and name not in declared:
                self.claims[name].firm = False  # The controller's value is the default, which adopts nothing.
            elif each.of == "controller":
                self.claims.pop(name, None)
                if self.online and wrote:
                    self._from_git.add(name)
            elif each.of and values[name] is not None and name not in self.claims:
                # It must be kept only if a deployer is seen to own it, and no other field has to agree.
                firm = name in self._from_git & declared and not each.coupled
                self.claims[name] = Claim(values[name], firm)

    def controller_wrote(self, before: Values, after: Values, bare: Values, wishes: Values) -> None:
        for name, each in self.fields.items():
            if not self.online and each.of != "controller":  # It may have taken the field over unseen.
                self._from_git.discard(name)
                if name in self.claims:
                    self.claims[name].firm = False
            if each.urgent and not self.reason:  # A write that follows a hand-back is undone.
                self.returned.add(name)
            # An apply shows that the controller wants a value, also one that is there already.
            if each.released and name in wishes and wishes[name] == before[name] == after[name]:
                self.claims.setdefault(name, Claim(after[name], condition_false=not self.reason))
            if each.of != "controller" or before[name] == after[name]:
                continue
            claim = self.claims.get(name)
            seen = claim.firm if claim else name in self._from_git and before[name] == self.git[name]
            # A return to a value of Git's is no claim of the controller's own.
            firm = seen and self.online and self.reason and after[name] not in self._past[name]
            # The rule lets Git's value land, either form will do, or the annotation no longer counts.
            firm &= self.git[name] not in each.lands and not (self.story.two_forms or self.blind)
            # Git's last value must be known for all that is kept as one.
            firm &= all(other in self._from_git or other in self._firm() for other in self._unit(name))
            firm &= name not in self._unanswered
            self._unanswered.discard(name)
            wish = each.default if wishes.get(name) is None else wishes[name]
            if name not in wishes or after[name] in (wish, bare[name]):
                self.claims[name] = Claim(after[name], firm, condition_false=not self.reason)
            # The first write that brings one back may be late, so the next deploy must undo it.
            if (late := self._replaced.pop(name, None)) and late.value == after[name] and name in self.claims:
                firm, self.claims[name] = (
                    False,
                    Claim(after[name], condition_false=late.firm and self.online and seen),
                )
            if not self.online or each.coupled:  # There may be no hold, and so nothing to hand back.
                self.owed.discard(name)
            if not firm:
                self._from_git.discard(name)
            is_own = self.reason and (name, after[name]) not in self.left.items()
            self.returned.discard(name) if is_own else self.returned.add(name)

    def other_wrote(self, values: Values) -> None:
        for name, value in values.items():
            self._end(name, BYSTANDER)
            self._from_git.discard(name)
            self.returned.discard(name)
            self.owed.discard(name)
            if self.fields[name].of == "others" and value is not None:
                self.claims[name] = Claim(value)
        self._doubt_neighbours(set(values))

    def fail_condition(self, names: set[str]) -> None:
        for name in names & self.claims.keys():
            self.claims[name].firm = False
            self._from_git.discard(name)
            if self.fields[name].of == "controller":
                self.claims[name].condition_false = True
                self.returned.add(name)

    def set_reason(self, present: bool) -> None:
        if present and not self.reason:
            for claim in self.claims.values():
                claim.condition_false = False
        self.owed = set() if present else self.owed | self._firm()
        self.reason = present
        if not present:
            self.fail_condition({name for name, each in self.fields.items() if each.of == "controller"})

    def doubt(self, names: set[str] | None = None) -> None:
        """Something has happened that the webhook did not see, or that took its evidence."""
        for name in self.fields if names is None else names:
            if name in self._replaced:
                self._replaced[name].firm = False
            self.owed.discard(name)
            if not self.fields[name].marked:
                self._from_git.discard(name)
                if name in self.claims:
                    self.claims[name].firm = False

    def forget(self, values: Values) -> None:
        """After the checks: a claim goes when its value does."""
        self.claims = {name: claim for name, claim in self.claims.items() if claim.value == values[name]}

    def _firm(self) -> set[str]:
        return {name for name, claim in self.claims.items() if claim.firm}

    def _unit(self, name: str) -> set[str]:
        unit = self.fields[name].unit
        return {other for other, each in self.fields.items() if unit and each.unit == unit}

    def _doubt_neighbours(self, names: set[str]) -> None:
        """Fields that are kept as one, or that must agree, may be let go with these."""
        groups = {self.fields[name].unit or self.fields[name].coupled for name in names} - {None}
        for name, claim in self.claims.items():
            claim.firm &= (self.fields[name].unit or self.fields[name].coupled) not in groups

    def _end(self, name: str, point: str) -> None:
        if self.claims.pop(name, None):
            self.ended[name] = point
