"""Plays stories side by side: all at once, since Flagger looks at a Canary every 10 s at best."""

import sys
import threading
from collections import defaultdict
from contextlib import ExitStack, closing
from pathlib import Path

from tests.peers.cluster import Cluster
from tests.peers.story import Play, Story
from tests.peers.supplies import ACK, Supplies

# The chart's values on each cluster. The presets that are no default have theirs apart.
_VALUES = {
    "without": None,
    "with": {},
    "ack-refs": {"policy": {"presets": ["ack-refs", "kapp"]}},
    "autoscaling": {"policy": {"presets": ["autoscaling", "argo-rollouts", "reloader"]}},
    "incident": {
        "policy": {
            "presets": ["autoscaling", "kapp"],
            "manualHolds": {"groups": ["system:masters"], "resources": ["deployments.apps"]},
        }
    },
}

Pair = tuple[Play, Play]


def play(stories: list[Story], supplies: Supplies, directory: Path) -> list[Pair]:
    """Each story's playing without the webhook, and with it."""
    with ExitStack() as cleanup:
        aws = None
        if any(ACK in story.programs for story in stories):
            # moto is needed only here.
            from tests.peers.aws import Aws

            aws = cleanup.enter_context(closing(Aws()))
        clusters = {name: Cluster(directory / name, supplies, _VALUES[name], aws) for name in _VALUES}
        clusters |= dict.fromkeys(("argo-rollouts", "reloader"), clusters["autoscaling"])
        pairs = [
            (
                Play(story, clusters["without"]),
                Play(story, clusters.get(story.preset, clusters["with"])),
            )
            for story in stories
        ]
        casts: dict[Cluster, list[Play]] = defaultdict(list)
        for each in (each for pair in pairs for each in pair):
            casts[each.cluster].append(each)
        for cluster, plays in casts.items():
            cleanup.callback(cluster.close)
            cluster.start({program for each in plays for program in each.story.programs})
        # The installs come before the crowd, which would make them slow.
        threads = [_begin(each) for pair in pairs for each in pair if each.story.starts_early]
        for cluster, plays in casts.items():
            for each in plays:
                if each.story.starts_early:
                    each.ready_for_install.wait()
            cluster.install()
        for cluster in casts:
            cluster.installed.set()
        for number in range(3):
            due = (pair for pair in pairs if _round(pair[0].story) == number)
            threads += [_begin(each) for pair in due for each in pair if not each.story.starts_early]
            for thread in threads:
                thread.join()
    return pairs


def _round(story: Story) -> int:
    """Stories that count the seconds with no pods come last and alone, since a crowd delays new pods."""
    if story.matches("removed-by-commit") or story.matches("revert-on-deletion"):
        return 2
    return story.preset in ("autoscaling", "argo-rollouts", "reloader")


def _begin(each: Play) -> threading.Thread:
    def run() -> None:
        each.run()
        verdict, side = "ok" if each.passed else "FAILED", each.side("without", "with")
        sys.stderr.write(f"{verdict:6} {each.story.name}, {side} the webhook\n")

    thread = threading.Thread(target=run, daemon=True)
    thread.start()
    return thread
