"""Playing histories, each chosen and steered by its own seed."""

import random
from collections import Counter
from dataclasses import dataclass, field

from tests.model.fields import FieldHistory
from tests.model.history import History
from tests.model.promises import Broken
from tests.model.references import ReferenceHistory, create_targets
from tests.model.subjects import POLICY, SUBJECTS
from tests.testbed.control_plane import ControlPlane
from tests.testbed.namespace import Namespace
from tests.testbed.webhooks import Webhook, Webhooks

LENGTH = 40
IMITATED = ["flux", "helm-controller", "helm-controller-drift", "kapp", "argocd-ssa", "pulumi"]
IMITATED += ["flux-tenant", "applicationset"]
PROGRAMS = ["kubectl", "argocd", "kubectl-ssa", "kubectl-ssa-force", "helm3", "helm", "helm-ssa"]
CASES = [*((subject, until) for subject in SUBJECTS for until in ("changed", "released")), None]
"""None is ACK."""


@dataclass
class Report:
    counts: Counter[str] = field(default_factory=Counter)
    limits: Counter[str] = field(default_factory=Counter)
    deployers: Counter[str] = field(default_factory=Counter)
    faults: list[str] = field(default_factory=list)

    def add(self, other: "Report") -> None:
        self.counts += other.counts
        self.limits += other.limits
        self.deployers += other.deployers
        self.faults += other.faults


def deployer_for(seed: int) -> str:
    """One history in nine runs a real program, which is slow. Nine and the seven cases share no factor."""
    turn, place = divmod(seed, len(IMITATED) + 1)
    if place < len(IMITATED):
        return IMITATED[place]
    return PROGRAMS[(turn + turn // len(CASES)) % len(PROGRAMS)]


def serve(plane: ControlPlane, webhooks: Webhooks) -> Webhook:
    webhook = webhooks.serving(POLICY, plane.kubeconfig)
    webhook.register(plane.api)
    return webhook


def play(
    plane: ControlPlane, webhook: Webhook, seed: int, steps: int = LENGTH, deployer: str | None = None
) -> Report:
    namespace, report = Namespace(plane), Report()
    rng, case, deployer = random.Random(seed), CASES[seed % len(CASES)], deployer or deployer_for(seed)
    if case is None:
        create_targets(namespace)
    namespace.use(webhook)
    common = (namespace, webhook, deployer, rng)
    history: History = FieldHistory(*common, *case) if case else ReferenceHistory(*common)
    try:
        history.play(steps)
    except Broken as error:
        what = f"{case[0].kind}, {case[1]}" if case else "ACK"
        report.faults.append("\n".join([f"seed {seed} ({what}, {deployer}): {error}", *history.log]))
    report.counts += history.counts
    report.limits += history.limits
    report.deployers[deployer] += 1
    return report
