"""What all histories share: one object, one deployer, a seeded choice of steps, and outages."""

import random
from abc import ABC, abstractmethod
from collections import Counter

from tests.model.promises import Broken
from tests.testbed.api import ApiError
from tests.testbed.deployers import DEPLOYERS, DeployError
from tests.testbed.documents import Object
from tests.testbed.namespace import Namespace
from tests.testbed.outcome import Outcome
from tests.testbed.webhooks import Webhook

STEPS = {"git": 30, "reapply": 22, "controller": 32, "late": 5, "person": 6, "outage": 2}
UNFORCED = {"pulumi": "pulumi-kubernetes-5f3a9c1e", "kubectl-ssa": "kubectl", "helm-ssa": "helm"}
CLIENT_SIDE_HELM = ("helm", "helm3")


class History(ABC):
    def __init__(self, namespace: Namespace, webhook: Webhook, deployer: str, rng: random.Random) -> None:
        self.namespace, self.webhook, self.rng = namespace, webhook, rng
        self.under, self.deployer = deployer, DEPLOYERS[deployer](namespace)
        self.online = True
        self.live: Object = {}
        self.versions: list[Object] = []
        self.log: list[str] = []
        self.counts: Counter[str] = Counter()
        self.limits: Counter[str] = Counter()

    def play(self, steps: int) -> None:
        self.reapply()
        for _ in range(steps):
            (step,) = self.rng.choices(list(STEPS), list(STEPS.values()))
            if not self.online and self.rng.random() < 0.3:
                step = "outage"
            self.counts[step] += 1
            getattr(self, step)()

    def outage(self) -> None:
        """Begin or end one. Under `failurePolicy: Ignore` it is as if no webhook were registered."""
        self.online = not self.online
        self.log.append("the webhook is back" if self.online else "the webhook is down")
        self.namespace.use(self.webhook if self.online else None)

    def see(self, obj: Object) -> None:
        self.live = obj
        self.versions = [*self.versions[-3:], obj]

    def send(self, manifest: Object) -> Outcome | None:
        """Deploy. None stands for a conflict, which is refused before admission."""
        try:
            return self.deployer.deploy(manifest)
        except (ApiError, DeployError) as error:
            if self.under in UNFORCED and "Apply failed with" in str(error):
                self.log.append(str(error).strip()[:200])
                return None
            raise Broken(f"the deploy was refused: {error}") from None

    def force(self, manifest: Object) -> Outcome | None:
        """Get past a conflict as the manual says."""
        self.deployer.api.apply(self.namespace.place(manifest), UNFORCED[self.under], force=True)
        return self.send(manifest)

    @abstractmethod
    def git(self) -> None: ...

    @abstractmethod
    def reapply(self) -> None: ...

    @abstractmethod
    def controller(self) -> None: ...

    @abstractmethod
    def late(self) -> None: ...

    @abstractmethod
    def person(self) -> None: ...
