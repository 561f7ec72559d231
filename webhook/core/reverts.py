"""A public name for running the stages on one rule of a controller, against a deployer."""

from webhook.core._cases import Act, Edit, Move, Restored, Verdict
from webhook.core._judge import judge
from webhook.core._observe.deployer import cases
from webhook.core._own import own
from webhook.core._restore import plan
from webhook.core.decision import Cause
from webhook.core.merge import _tell
from webhook.core.policy import Rule
from webhook.core.units import Unit
from webhook.core.write import Write


def _edits(write: Write, rule: Rule, verdicts: list[Verdict]) -> list[Edit]:
    _tell(write, verdicts, None)
    return [] if rule.audit else plan(write, verdicts)


class Reverts:
    def __init__(self, write: Write, rule: Rule) -> None:
        self._write, self._rule = write, rule
        self._verdicts: list[Verdict] = []
        self.edits: list[Edit] = []
        self.let_go: list[tuple[Unit, Cause]] = []
        self.undeclared: list[Unit] = []
        self.forced: list[Unit] = []

    def judge(self) -> "Reverts":
        found = self._verdicts = judge(list(cases(self._write, self._rule)))
        self.edits = _edits(self._write, self._rule, [v for v in found if v.act is not Act.END])
        self.let_go = [(v.case.unit, v.cause) for v in found if v.act in (Act.END, Act.REMOVE) and v.cause]
        self.undeclared = [v.case.unit for v in found if v.move is Move.FROM_DEPLOYER]
        self.forced = [v.case.unit for v in found if v.move is Move.FORCED]
        return self

    def settle(self) -> None:
        """Call it once all rules have kept what they keep."""
        write = self._write
        left = [v for v in self._verdicts if v.act is not Act.END or v.case.unit.address not in write.kept]
        if not self._rule.audit:
            plan(write, left)
            own(write, [], left, Restored([], [], [], None))
