"""Playing a history to its end or its first fault, and shrinking one that has a fault."""

from collections import Counter
from contextlib import closing
from typing import NamedTuple

from tests.twin.bed import Bed
from tests.twin.history import STORIES, History
from tests.twin.twins import Fault, Parted, Twins


class Result(NamedTuple):
    history: History
    """As far as it was played."""
    counts: Counter[str]
    fault: Fault | None = None

    @property
    def kind(self) -> tuple[str, ...]:
        """Faults of one kind are likely to have one cause."""
        assert self.fault
        story = STORIES[self.history.story]
        subject = story.name if story.preset else story.name.partition("-")[0]
        return subject, self.fault.point, self.fault.field

    def __str__(self) -> str:
        story, deployer, request, steps = self.history
        lines = [f"{story}, deployed by {deployer}; the controller writes by {request}"]
        lines += [
            f"  {verb} {'' if argument in (None, {}) else argument}".rstrip() for verb, argument in steps
        ]
        return "\n".join([*lines, f"  => {self.fault}", f"  --history '{self.history}'"])


def play(bed: Bed, history: History) -> Result:
    played, fault = [], None
    with closing(Twins(bed, history)) as twins:
        try:
            twins.begin()
            for verb, argument in history.steps:
                played.append((verb, argument))
                getattr(twins, verb)(argument)
        except Parted:
            twins.counts["histories cut short: only the twin with no webhook refused a write"] += 1
        except Fault as found:
            fault = found
        except Exception as error:
            error.add_note(f"--history '{history._replace(steps=played)}'")
            raise
    return Result(history._replace(steps=played), twins.counts + Counter(steps=len(played)), fault)


def shrink(bed: Bed, result: Result) -> Result:
    """Drops runs of steps while the same kind of fault remains, until no single step can go."""
    size = max(len(result.history.steps) // 2, 1)
    while True:
        before = end = len(result.history.steps)
        while end > 0:
            steps, start = result.history.steps, max(end - size, 0)
            tried = play(bed, result.history._replace(steps=steps[:start] + steps[end:]))
            if tried.fault and tried.kind == result.kind:
                result = tried
            end = min(start, len(result.history.steps))
        if size == 1 and len(result.history.steps) == before:
            return result
        size = max(min(size, len(result.history.steps)) // 2, 1)
