"""A history of an object whose fields a rule keeps for a controller."""

import random

from tests.model.history import CLIENT_SIDE_HELM, History
from tests.model.promises import CONFLICT, DRIFT, RELEASE, Author, Broken, Field, Tool
from tests.model.subjects import CONTROLLER, ELEMENTS, RULED, TOP, Key, State, Subject
from tests.testbed.api import reference
from tests.testbed.documents import Object, merge_patch, merged
from tests.testbed.namespace import Namespace
from tests.testbed.outcome import Outcome
from tests.testbed.webhooks import Webhook

VALUES = [None, 1, 2, 3, 4]
"""Few, so that writers often meet each other's values."""
CLIENT_SIDE = ("kubectl", "argocd", "kapp", "applicationset", *CLIENT_SIDE_HELM)


def _elements(state: State) -> list[str]:
    return [element for element, name in state if name == "item"]


def _with(state: State, key: Key, value: int | None) -> State:
    return {k: v for k, v in (state | {key: value}).items() if v is not None}


def _show(state: State) -> str:
    return " ".join(f"{element}.{name}={value}".lstrip(".") for (element, name), value in state.items())


class FieldHistory(History):
    def __init__(
        self,
        namespace: Namespace,
        webhook: Webhook,
        deployer: str,
        rng: random.Random,
        subject: Subject,
        until: str,
    ) -> None:
        super().__init__(namespace, webhook, deployer, rng)
        self.subject, self.until = subject, until
        self.address = namespace.place(reference(subject.api_version, subject.kind, f"{until}-web"))
        helm = deployer in CLIENT_SIDE_HELM
        self.tool = Tool(
            subject.built_in or not helm, helm, deployer in CLIENT_SIDE, deployer.endswith("drift")
        )
        self.manifest: State = {("a", "item"): 1, ("b", "item"): 1}
        for key in [*TOP, ("a", "weight"), ("b", "weight")]:
            self.manifest = _with(self.manifest, key, rng.choice(VALUES))
        self.deployed: State = {}
        self.previous: State | None = None
        self.fields: dict[Key, Field] = {}
        self.strays: set[str] = set()
        """Elements that a late write brought back, and that are no longer the deployer's to remove."""
        self.disturbed = False
        """Whether anyone has taken a field other than by a controller's write that the webhook saw."""
        self.settled = False

    def field(self, key: Key) -> Field:
        return self.fields.setdefault(key, Field(self.until if key[1] in RULED else None))

    def _keys(self, state: State) -> list[Key]:
        return [*TOP, *((element, name) for element in _elements(state) for name in ("weight", "item"))]

    def _pick(self, state: State, ruled: bool = False) -> tuple[Key, int | None]:
        key = self.rng.choice([key for key in self._keys(state) if key[1] in RULED or not ruled])
        return key, self.rng.choice([v for v in VALUES if v != state.get(key) and (v or key[1] != "item")])

    def git(self) -> None:
        rng, state, names = self.rng, self.manifest, _elements(self.manifest)
        live = self.subject.read(self.live)
        edit = rng.choice(["set", "set", "set", "adopt", "back", "insert", "remove", "reorder"])
        differing = [key for key in self._keys(state) if key[1] in RULED and live.get(key) != state.get(key)]
        if edit == "adopt" and differing:
            key = rng.choice(differing)
            state = _with(state, key, live.get(key))
        elif edit == "back" and self.previous:
            state = self.previous
        elif edit == "insert" and len(names) < len(ELEMENTS):
            name = rng.choice([name for name in ELEMENTS if name not in names])
            names.insert(rng.randrange(len(names) + 1), name)
            state = _with(state | {(name, "item"): 1}, (name, "weight"), rng.choice(VALUES))
        elif edit == "remove" and len(names) > 1:
            names.remove(rng.choice(names))
        elif edit == "reorder" and len(names) > 1:
            names = names[1:] + names[:1]
        else:
            state = _with(state, *self._pick(state))
        if state is not self.previous:
            state = {key: state[key] for name in ["", *names] for key in state if key[0] == name}
        self.previous, self.manifest = self.manifest, state
        self.reapply()

    def reapply(self) -> None:
        git, before = self.manifest, self.subject.read(self.live)
        same = list(git.items()) == list(self.deployed.items())
        self.log.append(f"{'reapply' if same else 'git'}: {_show(git)}")
        manifest = merged(self.address, self._whole(git))
        outcome = self.send(manifest)
        if outcome is None:
            self._excuse_conflict()
            outcome = self.force(manifest) or self._release_and_force(manifest)
        self.see(outcome.after)
        stored = self.subject.read(self.live)
        self.log.append(f"  stored: {_show(stored)}")
        if self.online:
            self._check_list(stored)
            for key in self._keys(git):
                if not key[0] or key[0] in _elements(stored):
                    self._check_field(key, stored.get(key))
            if same and self.settled and outcome.wrote and not self.deployer.bookkeeping:
                raise Broken(f"peace cost a write: {merge_patch(outcome.before, outcome.after)}")
        for key in {*self.fields, *self._keys(git)}:
            self.field(key).deployed(git.get(key), stored.get(key), self.tool, self.online)
        if self.tool.patches_drift and same and outcome.wrote and stored.items() <= before.items():
            self.limits[DRIFT] += 1
            for field in self.fields.values():
                if field.author is Author.CONTROLLER:
                    field.lose_sight()
        self._forget_gone(stored)
        self.disturbed |= not self.online
        self.deployed = git
        self.settled = self.online and not self.disturbed

    def _forget_gone(self, stored: State) -> None:
        for key in [key for key in self.fields if key[0] and (key[0], "item") not in stored | self.manifest]:
            del self.fields[key]
        self.strays &= set(_elements(stored))

    def _excuse_conflict(self) -> None:
        if self.disturbed:
            return
        if not any(key not in self.deployed and self.field(key).live is not None for key in self.manifest):
            raise Broken("an unforced apply met a conflict")
        self.limits[CONFLICT] += 1

    def _release_and_force(self, manifest: Object) -> Outcome:
        if self.until == "released" and any(each.author is Author.UNSEEN for each in self.fields.values()):
            self.limits[RELEASE] += 1
            self.log.append("all fields are released")
            self.namespace.api.patch(manifest, {"metadata": {"annotations": {"fieldkeeper.io/release": "*"}}})
            for each in self.fields.values():
                each.other_wrote(each.live, True)
            if outcome := self.force(manifest):
                return outcome
        raise Broken("the conflict outlasts a forced apply")

    def _check_list(self, stored: State) -> None:
        wanted, found = _elements(self.manifest), _elements(stored)
        if not self.tool.corrects_drift and self.disturbed:
            return
        if [name for name in found if name in wanted or name not in self.strays] != wanted:
            raise Broken(f"SWALLOWED: the list is {found}, and Git has {wanted}")

    def _check_field(self, key: Key, stored: int | None) -> None:
        field, git = self.field(key), self.manifest.get(key)
        allowed = field.allowed(git, self.tool)
        if stored not in allowed:
            fault = "SWALLOWED" if git != field.git and git in allowed else "WRONG"
            raise Broken(f"{fault}: {key} is {stored}, not one of {list(allowed)}; before: {field}")
        if allowed[stored]:
            self.limits[allowed[stored]] += 1
        elif stored != git and field.author is Author.CONTROLLER:
            self.counts["fields kept"] += 1
        elif stored == git != field.git:
            self.counts["changes landed"] += 1

    def controller(self) -> None:
        self._write("controller", self.live)

    def late(self) -> None:
        self._write("late", self.rng.choice(self.versions))

    def person(self) -> None:
        self._write("person", self.live)

    def _write(self, who: str, base: Object) -> None:
        """Change one field of `base`. A merge patch has no precondition, and carries the list whole."""
        before, state = self.subject.read(self.live), self.subject.read(base)
        key, value = self._pick(state, ruled=who != "person")
        wanted = _with(state, key, value)
        patch = merge_patch(self._whole(state), self._whole(wanted))
        api = self.namespace.api
        if who == "person":
            reply = api.acting_as("dana@example.com", "kubectl").patch(base, patch, manager="kubectl-edit")
        elif who == "controller" and self.rng.random() < 0.5:
            reply = api.acting_as(CONTROLLER, "operator").update(merged(base, patch))
        else:
            reply = api.acting_as(CONTROLLER, "operator").patch(base, patch)
        self.see(reply.object)
        stored = self.subject.read(self.live)
        self.log.append(f"{who} sets {key} to {value}: {_show(stored)}")
        if stored.get(key) != value:
            raise Broken(f"the write of {who} did not go through")
        came_or_went = set(_elements(before)) ^ set(_elements(stored))
        self.strays |= came_or_went
        for each in {*before, *stored}:
            if before.get(each) != stored.get(each):
                field = self.field(each)
                if who == "person":
                    field.other_wrote(stored.get(each), self.online)
                else:
                    field.controller_wrote(stored.get(each), self.online and each[0] not in came_or_went)
        if who != "controller" or not self.online:
            self.disturbed, self.settled = True, False

    def _whole(self, state: State) -> Object:
        return merged(self.subject.base, self.subject.write(state))
