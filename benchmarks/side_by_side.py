"""Holds that a released commit made, with its replica and today's taking turns at the writes."""

import base64
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing
from itertools import cycle
from pathlib import Path

from tests.testbed import REPOSITORY
from tests.testbed.api import reference
from tests.testbed.arena import OPERATOR, Arena
from tests.testbed.control_plane import ControlPlane
from tests.testbed.documents import owners
from tests.testbed.namespace import Namespace
from tests.testbed.webhooks import Webhook

RELEASED = ("e673b93", "cfcb45a")
RULE = {"name": "data", "resources": ["configmaps", "secrets"], "keep": ["data.*"], "of": "operator"}
POLICY = {"presets": [], "writers": {"operator": {"users": [OPERATOR]}}, "rules": [RULE]}
GITS, KEPT, NEXT = (base64.b64encode(text).decode() for text in (b"git", b"kept", b"next"))


def faults(plane: ControlPlane, old: Webhook, new: Webhook, deployer: str) -> Iterator[str]:
    with closing(Namespace(plane)) as namespace:
        namespace.use(old)
        kinds = ("ConfigMap", "Secret") if deployer in ("flux", "kapp") else ("ConfigMap",)
        arenas = [Arena(namespace, reference("v1", k, "a") | {"data": {"a": GITS}}, deployer) for k in kinds]
        for arena in arenas:
            arena.deploy()
            arena.patch({"data": {"a": KEPT}})
        arena, unkeyed = arenas[0], [hold["stored"] for each in arenas[1:] for hold in each.holds.values()]
        for turn, webhook in zip(range(9), cycle((new, old))):
            namespace.use(webhook)
            time.sleep(1)  # Each write gets a time of its own.
            if turn in (4, 7):
                arena.patch({"data": {"b": f"turn{turn}"}})
            for change in ({"data": {"commit": str(turn)}}, {}):
                if arena.deploy(change)["data"]["a"] != KEPT:
                    yield f"a revert got through in turn {turn}"
        if ("operator" in owners(arena.live, "/data/a")) is (deployer == "helm-ssa"):
            yield f"the field is owned by {owners(arena.live, '/data/a')}"
        # An old replica cannot read keyed digests, so a Secret is written only through a new one.
        for secret in arenas[1:]:
            if secret.deploy()["data"]["a"] != KEPT or any(each in secret.held for each in unkeyed):
                yield "a Secret has lost its value, or kept its digests"
        if any(each.deploy({"data": {"a": NEXT}})["data"]["a"] != NEXT for each in arenas):
            yield "a change did not land"


def main() -> int:
    found = []
    with tempfile.TemporaryDirectory() as text, ControlPlane(Path(text, "plane")) as plane:
        new = Webhook(Path(text, "new"), POLICY)
        for commit in RELEASED:
            (source := Path(text, f"source-{commit}")).mkdir()
            archive = subprocess.check_output(["git", "archive", commit, "webhook"], cwd=REPOSITORY)
            subprocess.run(["tar", "-x", "-C", source], input=archive, check=True)
            old = Webhook(Path(text, commit), POLICY, source=source)
            try:
                for deployer in ("flux", "kapp", "helm", "helm-ssa", "argocd-ssa"):
                    found += (seen := [*faults(plane, old, new, deployer)])
                    print(
                        f"{commit} and this, under {deployer}: {'; '.join(seen) or 'all fields kept'}",
                        flush=True,
                    )
            finally:
                old.retire()
        new.retire()
    return bool(found)


if __name__ == "__main__":
    sys.exit(main())
