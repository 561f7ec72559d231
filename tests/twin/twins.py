"""Plays each step on both twins, keeps the ledger, and runs the checks after every write."""

import time
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from tests.testbed.command import fieldkeeper, succeeded
from tests.testbed.documents import Object, annotations, merged, owners
from tests.testbed.processes import wait_for
from tests.twin import admission, manual
from tests.twin.ack import target_group
from tests.twin.bed import Bed
from tests.twin.checks import CHECKS, HELD, Moment, is_due, unreturned
from tests.twin.fields import Values, lookup
from tests.twin.history import STORIES, History
from tests.twin.ledger import LEFT_BEHIND, Ledger
from tests.twin.side import GUEST, Answer, Side

PATIENCE = 20
"""Seconds for a hand-back that is due."""
GLANCE = 1.5
"""Seconds for one that may come, so that it does not land in the middle of a later step."""
FIGHTS, ENDED = "fights with no webhook", "fights that the webhook ended"
LET_GO = "values let go for an admission policy"
GUARDS = "unforced applies refused in an outage"
GUARDED = ("pulumi", "kubectl-ssa", "kubectl-ssa-force", "helm-ssa")
"""A request does not show that kubectl was told to force."""
CLIENT_SIDE = ("kapp", "applicationset", "kubectl", "argocd", "helm", "helm3")


class Fault(Exception):
    def __init__(self, point: str, field: str, text: str) -> None:
        super().__init__(f"{point}: {field} {text}" if field else f"{point}: {text}")
        self.point, self.field = point, field


class Parted(Exception):
    """Only one twin took a write, through no fault of the webhook. They can no longer be compared."""


class Twins:
    def __init__(self, bed: Bed, history: History) -> None:
        self._policy = bed.policy_file
        self.story = story = STORIES[history.story]
        self.history, self.plane, self.manifest = history, bed.plane, story.manifest
        self.sides = [
            Side(bed.namespace(story, hooked), story, history.deployer, history.request)
            for hooked in (False, True)
        ]
        self.bare, self.hooked = self.sides
        self.ledger = Ledger(story, story.read(story.manifest))
        self.counts: Counter[str] = Counter()
        self.wishes: Values = {}
        self._working = True
        self._restored = self._uninstalled = self._deployed = self._calm = False
        self._shared: set[str] = set()
        self._awaited: list[str] = []
        self._guarded: set[str] = set()
        """The fields whose claim was firm when the webhook last ran."""
        self._arns = 0

    def begin(self) -> None:
        for side in self.sides:
            for obj in [*self.story.context, *[self.story.reason] * isinstance(self.story.reason, dict)]:
                side.put(obj)
        self.sync(None)
        if self.story.timed:
            self.reason("on")

    def close(self) -> None:
        for side in self.sides:
            side.delete()
            side.namespace.close()

    def sync(self, _: None) -> None:
        self.commit({})

    def commit(self, values: Values) -> None:
        story, ledger, before = self.story, self.ledger, self.hooked.values
        if any(v is None and story.fields[n].required and n not in ledger.claims for n, v in values.items()):
            return  # Both twins would refuse it.
        if values.get("replicas", 0) is None and self._is_unowned_count():
            return  # No apply can prune a count that was just handed back; see docs/internals.md.
        manifest = story.changed(self.manifest, values)
        # A conflict that the other twin was forced past comes again where no hold could be made.
        alike = all(
            claim.firm or claim.value == self.bare.values[name] for name, claim in ledger.claims.items()
        )
        # Git takes up a count that nobody owns with no webhook, where it was pruned; see docs/internals.md.
        if story.annotated and story.requests == ("scale",) and values.get("replicas"):
            alike &= lookup(self.manifest, story.fields["replicas"].path) is not None
        answers = self._past_the_guard(manifest, self.bare.deploy(manifest), self.hooked.deploy(manifest))
        if not self._both_took("deployer", answers, alike or bool(answers[1].refusal)):
            return  # The commit is taken back.
        changed = {
            name
            for name, each in story.fields.items()
            if lookup(manifest, each.path) != lookup(self.manifest, each.path)
        }
        applies = self.history.deployer not in CLIENT_SIDE
        dropped = {name for name in changed if applies and lookup(manifest, story.fields[name].path) is None}
        self.manifest, git = manifest, story.read(manifest)
        if isinstance(story.reason, str):
            ledger.set_reason((git if story.annotated else self.hooked.values)[story.reason] is not None)
        if story.timed and HELD not in annotations(self.hooked.live) and not ledger.online:
            # A PUT in an outage takes the hold's record away; see docs/internals.md.
            ledger.set_reason(False)
            self._working = False
        # The backup tool keeps the annotation there, so Flux sees no need to declare it again.
        ledger.blind |= story.annotated and ledger.co_owned and not ledger.reason
        ledger.unsent = set() if self.hooked.wrote else ledger.unsent | (dropped - ledger.claims.keys())
        ledger.before_deploy(before)
        refused = ledger.refused()
        self.counts[LET_GO] += sum(self.hooked.values[name] != before[name] for name in refused)
        ledger.deployed(git, changed, self._sent(changed), dropped)
        calm = self._calm and not (changed or refused) and ledger.online and before == self.hooked.values
        calm &= not self._restored  # A PUT takes the backup tool's claim on the old holds away, once.
        self._count_fights(of_controller=True)
        self._check("deployer", calm=calm)
        self.counts["changes that landed"] += sum(self.hooked.values[name] == git[name] for name in changed)
        self.counts["deploys at peace"] += calm
        declared = self._declared(manifest)
        held = set(ledger.claims)
        ledger.saw_deploy(self.hooked.values, self.hooked.wrote, declared)
        if self.history.deployer == "kapp" and before:
            # Its PUT takes no field that has its value already; see docs/internals.md.
            unowned = set(git) if ledger.co_owned else changed - declared
            ledger.doubt({n for n in unowned if story.fields[n].of == "controller" and before[n] == git[n]})
        # An adoption shows only in kapp's record of its manifest, whose digest is then out of date.
        recorded = not self.hooked.deployer.bookkeeping or held <= ledger.claims.keys()
        self._deployed, self._calm = True, ledger.online and not changed and recorded

    def _past_the_guard(self, manifest: Object, without: Answer, answer: Answer) -> tuple[Answer, Answer]:
        """In an outage, or after an uninstall, an unforced apply must be stopped where it would be anyway.

        A conflict is forced once. The guard's refusal is met as a user would: release, then force.
        The other twin may have been forced before, or its deployer always is, and so meet no conflict now.
        """
        claims, git = self.ledger.claims, self.story.read(manifest)
        held = [n for n, claim in claims.items() if self.story.fields[n].of == "controller"]
        if "outage" in answer.refusal and "failed calling webhook" in answer.refusal:
            at_stake = any(
                claims[name].value != git[name] or name not in self._declared(manifest) for name in held
            )
            if self.history.deployer not in GUARDED or not (without.conflict or at_stake):
                return without, answer
            self.counts[GUARDS] += 1
            self.hooked.namespace.switch(False)
            self._release_all()
            answer = self.hooked.deploy(manifest)._replace(conflict=without.conflict)
            self.hooked.namespace.switch(True)
            self.hooked.namespace.break_down()
        elif not self.ledger.online and without.conflict and not (answer.conflict or answer.refusal):
            for name in self._guarded & set(held):
                if self.hooked.values[name] != claims[name].value:
                    raise Fault(LEFT_BEHIND, name, "is reverted by an apply that would have met a conflict")
        return without, answer

    def _is_unowned_count(self) -> bool:
        hooked, bare = (owners(side.live, "/spec/replicas") for side in (self.hooked, self.bare))
        return self.story.fields["replicas"].urgent and bool(bare) and not hooked

    def _declared(self, manifest: Object) -> set[str]:
        return {name for name, each in self.story.fields.items() if lookup(manifest, each.path) is not None}

    def control(self, wishes: Values, stale: list[Object] | None = None) -> None:
        """The controller comes to want these as well, and reconciles."""
        if not self._working:
            return
        before, planned = self.hooked.values, self.wishes | wishes
        seen = dict(zip(self.sides, stale or [None, None], strict=True))
        answers = self._attempt(lambda side: side.controller.tick(planned, seen[side]))
        if not self._both_took("controller", answers):
            return
        if self.history.request == "apply":
            self.ledger.fail_condition({name for name, value in planned.items() if value is None})
            planned = {name: value for name, value in planned.items() if value is not None}
        self.wishes = planned
        self.ledger.controller_wrote(before, self.hooked.values, self.bare.values, planned)
        self._count_fights(of_controller=False)
        self._check("controller", settled=self._deployed and not stale)
        changed = {name for name, value in self.hooked.values.items() if value != before[name]}
        firm = {name for name, claim in self.ledger.claims.items() if claim.firm}
        firm -= {
            name for name, each in self.story.fields.items() if each.coupled == "type" or each.taken
        }  # Defaults follow a type, and a takeover is a write.
        # Where no rule names the scaler, an unforced deployer takes the count back by a forced write.
        if self.story.annotated and self.history.request == "scale" and self.history.deployer in GUARDED:
            firm.discard("replicas")
        # The first note of Git's count is worth a write once an autoscaler has changed it.
        if self.history.request == "scale" and '"replicas"' not in annotations(self.hooked.live).get(
            HELD, ""
        ):
            firm.discard("replicas")
        # kapp stores a record of each new difference that it sees.
        self._calm &= (
            changed <= firm and not self.hooked.deployer.bookkeeping and not self.story.keeps_metadata
        )

    def late(self, values: Values) -> None:
        """A commit is deployed between the controller's read and its write."""
        stale = [side.live for side in self.sides]
        self.commit(values)
        self.control({}, stale)
        self._deployed = self._calm = False

    def retire(self, _: None) -> None:
        """The controller wants nothing any more. If it applies, it stops declaring its fields."""
        if self.history.request == "apply":
            self._level()
            self.ledger.left |= self.wishes
            self.control(dict.fromkeys(self.wishes))
            self._calm = False
        else:
            self.wishes = {}

    def person(self, values: Values) -> None:
        """An edit that changes nothing in one twin would take the field only in the other."""
        if not any(values.items() <= side.values.items() for side in self.sides):
            self._other("person", values, lambda side: side.patch(values, "dana@example.com", "kubectl-edit"))

    def guest_patches(self, values: Values) -> None:
        self._other("third party", values, lambda side: side.patch(values, "kim@example.com", GUEST))

    def guest_applies(self, values: Values) -> None:
        # A value that is kept has an owner, where the other twin has lost both; see docs/internals.md.
        force = any(self.bare.values[name] is None and self.hooked.values[name] for name in values)
        self._other("third party", values, lambda side: side.apply(values, GUEST, force=force))

    def namesake(self, values: Values) -> None:
        """A third party applies under the controller's field manager, unless that would replace its entry."""
        if self.history.request != "apply" and (name := getattr(self.bare.controller, "agent", None)):
            self._other("third party", values, lambda side: side.apply(values, name))

    def contest(self, values: Values) -> None:
        """A third party tries an unforced apply of a field that is not its own, as a dry run."""
        alike = all(self.bare.values[name] == self.hooked.values[name] for name in values)
        # A count that Git has dropped has no owner, and a count of 0 has one; see docs/internals.md.
        if self.history.request in ("scale", "scale too") and "replicas" in values:
            declared = lookup(self.manifest, self.story.fields["replicas"].path) is not None
            alike &= declared and self.bare.values["replicas"] != 0
        answers = self._attempt(lambda side: side.apply(values, "rival", dry_run=True))
        self._check("third party", answers=answers, alike=alike)

    def second(self, shared: list[str]) -> None:
        """A second deployer applies a field of its own, and these as Git has them."""
        values = {name: lookup(self.manifest, self.story.fields[name].path) for name in shared}
        manager = "helm-controller" if self.history.deployer.startswith("argocd") else "argocd-controller"
        # A hold that has missed any deployer's write may be void.
        self.ledger.doubt({*shared, *self._shared} if self.ledger.online else None)
        self._shared = set(shared)
        own = {"second": "s"}
        self._other("second deployer", own, lambda side: side.apply(values | own, manager, force=True))

    def crowd(self, _: None) -> None:
        """The API server remembers only ten managers that update, so evidence in their entries is lost."""
        self.limit(False)
        self.ledger.doubt({name for name, each in self.story.fields.items() if each.of != "controller"})
        if self.story.annotated and self.story.requests == ("scale",):  # Only its entry shows who scaled.
            self.ledger.doubt({"replicas"})
        if (
            self.history.request == "scale too"
        ):  # That entry has no time, so from now on it is the first to go.
            self.ledger.blind = True
            self.ledger.doubt()
        self._lose_annotation("helm", "helm3", "applicationset")
        for number in range(11):
            patch = {"metadata": {"annotations": {f"example.com/tool-{number}": "seen"}}}
            for side in self.sides:
                side.api.patch(side.address, patch, manager=f"tool-{number}")
        self._other("third party", {}, lambda side: None)

    def outage(self, down: bool) -> None:
        if not self._uninstalled and self.ledger.online == down:
            self._level()
            if down:
                self.hooked.namespace.break_down()
                time.sleep(1 - time.time() % 1)  # managedFields has whole seconds, and no outage is shorter.
            else:
                self.hooked.namespace.switch(True)
            self.ledger.online, self._calm, self._awaited = not down, False, []
            self._check("webhook")

    def limit(self, on: bool) -> None:
        """An admission policy arrives or goes. It goes before a tool writes what only one twin has kept."""
        if on != bool(self.ledger.limits):
            if on:
                self._level()
                # A value that Git has left to the controller is simply stored, and no merge could be let go.
                given = {name: claim.value for name, claim in self.ledger.claims.items() if claim.given}
                limits = admission.limits(self.story)
                if any(name in limits and not limits[name](value) for name, value in given.items()):
                    return
            for side in self.sides:
                side.namespace.limit(on, side.controller.api.user)
            self.ledger.limits, self._calm = admission.limits(self.story) if on else {}, False

    def reason(self, state: str) -> None:
        reason, present = self.story.reason, state == "on"
        if self.story.timed:
            if not self.ledger.online:
                return  # No hold can be taken, and no end is marked.
            self.limit(False)
            manual.take(self.hooked) if present else manual.expire(self.hooked)
            self.ledger.set_reason(present)
            self._check("person on call")
        elif isinstance(reason, str):
            self.commit({reason: self.story.read(self.story.manifest)[reason] if present else None})
        else:
            for side in self.sides:
                if present or state == "elsewhere":
                    side.put(merged(reason, {} if present else self.story.elsewhere))
                else:
                    side.remove(reason)
            self.ledger.set_reason(present)
            # Where Git has no value, there is none to hand back.
            self.ledger.owed -= {
                n for n, f in self.story.fields.items() if lookup(self.manifest, f.path) is None
            }
            self._check("platform")
        if state == "gone in mid-write":
            self.control({})
        self._working, self._calm = self.ledger.reason, False

    def rename(self, how: Object) -> None:
        """The controller turns to another object, or stops. That ends the reason for some of its fields."""
        if self.ledger.reason:
            for side in self.sides:
                side.put(merged(self.story.reason, how["to"]))
            self._working, self._calm, before = False, False, self.hooked.values
            self.ledger.doubt()  # Its other fields may linger, or be let go.
            self.ledger.fail_condition(set(how["frees"]))
            self._wait(lambda: self.hooked.look() != before, GLANCE)
            self._check("platform")

    def recreate(self, name: str) -> None:
        """A Ref's target gets a new ARN."""
        self._arns += 1
        for side in self.sides:
            side.put(target_group(name, f"arn:aws:{name}/{self._arns}"))
        self._deployed = self._calm = False

    def restore(self, how: str) -> None:
        self.limit(False)
        self._level()
        self._restored = True
        self.ledger.co_owned |= how != "with managedFields"
        self.ledger.doubt()  # Anyone can make a new object, so its holds keep nothing.
        if self.ledger.co_owned:
            self._lose_annotation("helm", "helm3", "applicationset")
        self._other("backup tool", {}, lambda side: side.restore(how == "with managedFields"))
        if self.story.timed:  # A new object has no manual hold.
            self.ledger.set_reason(False)
            self._working = False

    def uninstall(self, order: str) -> None:
        self.limit(False)
        self._level()
        if order == "release last":
            self.hooked.namespace.switch(False)
        self._release_all()
        self.hooked.namespace.switch(False)
        self._uninstalled, self.ledger.online = True, False
        self.ledger.doubt()
        self._other("administrator", {}, lambda side: None)

    def _release_all(self) -> None:
        """As the chart's hook does. The fields that it gives back are no longer held."""
        if self.story.is_namespaced:
            arguments = ["--all", "-n", self.hooked.namespace.name, "--policy", self._policy]
            succeeded(fieldkeeper("release", *arguments, plane=self.plane))

    def _lose_annotation(self, *deployers: str) -> None:
        """With their entry gone, nothing shows that these declare the annotation; see docs/internals.md."""
        if self.story.annotated and self.history.deployer in deployers:
            self.ledger.blind = True
            self.ledger.doubt()

    def _level(self) -> None:
        """A kept value stands for the controller's last word. From here on, both start from that."""
        self.control({})
        if self.ledger.online:
            self._guarded = {name for name, claim in self.ledger.claims.items() if claim.firm}

    def _other(self, writer: str, values: Values, action: Callable[[Side], object]) -> None:
        self._calm = False
        if self._both_took(writer, self._attempt(action)):
            # A value that an apply leaves out may be another manager's too, and stay.
            self.ledger.other_wrote({name: v for name, v in values.items() if self.bare.values[name] == v})
            self._check(writer)

    def _attempt(self, action: Callable[[Side], object]) -> tuple[Answer, Answer]:
        return self.bare.attempt(action), self.hooked.attempt(action)

    def _both_took(self, writer: str, answers: tuple[Answer, Answer], alike: bool = True) -> bool:
        self._judge(self._moment(writer, answers=answers, alike=alike), ["refusal"])
        self.counts["conflicts avoided"] += answers[0].conflict and not answers[1].conflict
        if answers[0].refusal and not answers[1].refusal:
            raise Parted
        self.counts["writes that both refused"] += bool(answers[0].refusal)
        return not answers[0].refusal

    def _sent(self, changed: set[str]) -> set[str]:
        """kapp may see no need to write, and client-side Helm sends a custom resource only Git's changes."""
        if self.history.deployer in ("helm", "helm3") and self.story.is_custom:
            return changed
        return set() if self.history.deployer == "kapp" and not self.hooked.wrote else set(self.story.fields)

    def _moment(self, writer: str, **facts: Any) -> Moment:
        facts |= {"disturbed": self._restored or not self.ledger.online, "uninstalled": self._uninstalled}
        return Moment(self.bare, self.hooked, self.ledger, self.manifest, writer, **facts)

    def _check(self, writer: str, **facts: Any) -> None:
        def waiting() -> list[str]:
            return unreturned(self.ledger, self.hooked)

        due = any(is_due(name, self.ledger, self.bare) for name in waiting())
        if due or set(waiting()) - set(self._awaited):
            self._wait(lambda: self.hooked.look() and not waiting(), PATIENCE if due else GLANCE)
            self.counts["hand-backs"] += not waiting()
        self._awaited = waiting()
        self._judge(self._moment(writer, **facts), list(CHECKS))
        self.ledger.forget(self.hooked.values)

    def _judge(self, moment: Moment, points: list[str]) -> None:
        for point in points:
            for field, text in CHECKS[point](moment):
                raise Fault(point, field, text)

    def _count_fights(self, of_controller: bool) -> None:
        """A fight is a write that leaves the twin with no webhook without a value that a rule is for."""
        for name, claim in self.ledger.claims.items():
            against = (self.story.fields[name].of == "controller") == of_controller
            if against and not claim.condition_false and self.bare.values[name] != claim.value:
                self.counts[FIGHTS] += 1
                self.counts[ENDED] += self.hooked.values[name] == claim.value

    @staticmethod
    def _wait(condition: Callable[[], object], seconds: float) -> None:
        with suppress(TimeoutError):
            wait_for(condition, "a hand-back", seconds)
