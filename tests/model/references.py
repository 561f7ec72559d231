"""A history of an ECS Service under the `ack` preset, whose load balancers name target groups by Ref."""

import random
from typing import NamedTuple

from tests.model.history import CLIENT_SIDE_HELM, History
from tests.model.promises import Broken
from tests.testbed.api import reference
from tests.testbed.documents import Object, merged
from tests.testbed.namespace import Namespace
from tests.testbed.webhooks import Webhook

ACK = "system:serviceaccount:ack-system:ack-ecs-controller"
TARGETS = ("blue", "green", "red")
NAMES = ("api", "admin", "metrics", "web")
LATE = "ACK's late write brings back what Git removed"


class Balancer(NamedTuple):
    name: str
    port: int
    target: str
    by_ref: bool

    def written(self) -> Object:
        by_ref = {"targetGroupRef": {"from": {"name": self.target}}}
        target = by_ref if self.by_ref else {"targetGroupARN": _arn(self.target)}
        return {"containerName": self.name, "containerPort": self.port, **target}

    def resolved(self) -> "Balancer":
        return self._replace(by_ref=False)


def _arn(target: str) -> str:
    return f"arn:aws:targetgroup/{target}"


def create_targets(namespace: Namespace) -> None:
    for name in TARGETS:
        group = reference("elbv2.services.k8s.aws/v1alpha1", "TargetGroup", name)
        namespace.create(group | {"spec": {}, "status": {"ackResourceMetadata": {"arn": _arn(name)}}})


def _read(obj: Object) -> list[Balancer]:
    found = []
    for each in obj.get("spec", {}).get("loadBalancers", []):
        ref, arn = each.get("targetGroupRef"), each.get("targetGroupARN")
        if ref and arn:
            raise Broken(f"a Ref is stored beside its value: {each}")
        target = ref["from"]["name"] if ref else arn.rpartition("/")[2]
        found.append(Balancer(each["containerName"], each["containerPort"], target, bool(ref)))
    return found


def _meaning(balancers: list[Balancer]) -> list[Balancer]:
    return [each.resolved() for each in balancers]


def _show(balancers: list[Balancer]) -> str:
    return " ".join(f"{b.name}:{b.port}:{'ref' if b.by_ref else 'arn'}-{b.target}" for b in balancers)


class ReferenceHistory(History):
    def __init__(self, namespace: Namespace, webhook: Webhook, deployer: str, rng: random.Random) -> None:
        super().__init__(namespace, webhook, deployer, rng)
        self.address = namespace.place(reference("ecs.services.k8s.aws/v1alpha1", "Service", "orders"))
        self.reorders = rng.random() < 0.5
        self.manifest = self.previous = [self._fresh(name) for name in NAMES[:2]]
        self.count = 1
        self.deployed: list[Balancer] = []
        self.clean = True
        """Whether only ACK has written since the last deploy, in time and with the webhook running."""
        self.was_late = False
        self.resolved: set[Balancer] = set()
        """Git's elements that ACK has resolved in such a write."""

    def _fresh(self, name: str) -> Balancer:
        return Balancer(name, self.rng.choice([80, 81]), self.rng.choice(TARGETS), self.rng.random() < 0.8)

    def git(self) -> None:
        rng, balancers = self.rng, list(self.manifest)
        at = rng.randrange(len(balancers))
        edit = rng.choice(["change", "change", "switch", "back", "insert", "remove", "reorder", "count"])
        unused = [name for name in NAMES if all(name != each.name for each in balancers)]
        if edit == "change":
            balancers[at] = self._fresh(balancers[at].name)
        elif edit == "switch":
            balancers[at] = balancers[at]._replace(by_ref=not balancers[at].by_ref)
        elif edit == "back":
            balancers = self.previous
        elif edit == "insert" and unused:
            balancers.insert(at, self._fresh(rng.choice(unused)))
        elif edit == "remove" and len(balancers) > 1:
            del balancers[at]
        elif edit == "reorder":
            balancers = balancers[1:] + balancers[:1]
        else:
            self.count += 1
        self.previous, self.manifest = self.manifest, balancers
        self.reapply()

    def reapply(self) -> None:
        git, before = self.manifest, _read(self.live)
        self.log.append(f"{'reapply' if git == self.deployed else 'git'}: {_show(git)}")
        spec = {"desiredCount": self.count, "loadBalancers": [each.written() for each in git]}
        manifest = merged(self.address, {"spec": spec})
        outcome = self.send(manifest)
        if outcome is None and self.clean and self.online:
            raise Broken("an unforced apply met a conflict")
        if not (outcome := outcome or self.force(manifest)):
            raise Broken("the conflict outlasts a forced apply")
        self.see(outcome.after)
        stored = _read(self.live)
        self.log.append(f"  stored: {_show(stored)}")
        unsent = self.under in CLIENT_SIDE_HELM and git == self.deployed
        if self.online and not unsent:
            self._check(git, before, stored)
        self.resolved &= set(git) if self.online else set()
        self.deployed = git
        if not self.online:
            self.clean = False
        elif stored == git != before:
            self.clean, self.was_late = True, False

    def _check(self, git: list[Balancer], before: list[Balancer], stored: list[Balancer]) -> None:
        if self.live["spec"]["desiredCount"] != self.count:
            raise Broken("SWALLOWED: desiredCount is not Git's")
        if sorted(_meaning(stored)) != sorted(_meaning(git)):
            extra = set(_meaning(stored)) > set(_meaning(git))
            if not (self.was_late and extra and not any(each.by_ref for each in git)):
                raise Broken("SWALLOWED: the load balancers are not Git's")
            self.limits[LATE] += 1
        if not self.clean:
            return
        if git == self.deployed:
            if stored != before:
                raise Broken("a revert got through")
            self.counts["fields kept"] += stored != git
            return
        if _meaning(stored) != _meaning(git):
            raise Broken("SWALLOWED: the order is not Git's")
        if any(each in stored for each in self.resolved):
            raise Broken("an element that Git left alone lost its ARN")
        self.counts["changes landed"] += 1

    def controller(self) -> None:
        self._resolve("ACK", self.live)

    def late(self) -> None:
        self._resolve("ACK, late", self.rng.choice(self.versions))

    def _resolve(self, who: str, base: Object) -> None:
        """ACK patches the list whole and with no precondition, if AWS's answer differs from what it read."""
        read, before = _read(base), _read(self.live)
        answer = sorted(_meaning(read), reverse=True) if self.reorders else _meaning(read)
        if answer == read:
            return
        self._patch(who, ACK, None, answer)
        if read != before:
            self.was_late = True
        if read != before or not self.online:
            self.clean, self.resolved = False, set()
        elif self.clean:
            self.resolved |= {each for each in read if each.by_ref}

    def person(self) -> None:
        balancers = _read(self.live)
        at = self.rng.randrange(len(balancers))
        balancers[at] = balancers[at]._replace(port=8080)
        self._patch("a person", "dana@example.com", "kubectl-edit", balancers)
        self.clean, self.resolved = False, set()

    def _patch(self, who: str, user: str, manager: str | None, balancers: list[Balancer]) -> None:
        self.log.append(f"{who}: {_show(balancers)}")
        patch = {"spec": {"loadBalancers": [each.written() for each in balancers]}}
        api = self.namespace.api.acting_as(user, "controller")
        self.see(api.patch(self.address, patch, manager=manager).object)
        if _read(self.live) != balancers:
            raise Broken(f"the write of {who} did not go through")
