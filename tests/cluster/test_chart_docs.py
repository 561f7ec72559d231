"""Runs the `fieldkeeper` and `kubectl get` lines of the README and the manual against the installed chart."""

import os
import subprocess
import sys
from pathlib import Path

from tests.cli.test_backfill import install
from tests.test_docs import blocks
from tests.testbed import REPOSITORY, tools
from tests.testbed.fights import flagger_service
from tests.testbed.incident import MANUAL_HOLDS, web
from tests.testbed.namespace import Namespace
from tests.testbed.reviews import request, review


def test_the_examples_run(release, tmp_path):
    release.install(
        {"replicaCount": 1, "policy": {"manualHolds": MANUAL_HOLDS | {"groups": ["system:masters"]}}}
    )
    release.wait_until_called()
    shop = Namespace(release.plane, "shop")
    shop.create(web())
    flagger_service(shop, "flux").writes_in(2)
    install(shop, tmp_path, "helm4", "{apiVersion: v1, kind: ConfigMap, metadata: {name: wiki}}", name="wiki")
    (tmp_path / "examples").symlink_to(REPOSITORY / "examples")
    (tmp_path / "values.yaml").write_text("policy: {presets: [flagger]}")
    (tmp_path / "admission-review.json").write_text(review(request(None, {"metadata": {}}, "someone")))
    path = os.pathsep.join([str(tools.find("kubectl").parent), str(Path(sys.executable).parent), os.defpath])
    env = release.plane.environment() | {"PATH": path}

    starts = ("fieldkeeper ", "kubectl fieldkeeper ", "kubectl get ")
    lines = [line for _, text in blocks("sh") for line in text.splitlines() if line.startswith(starts)]
    assert len(lines) > 15
    # A comment or a second page makes no other command.
    for line in dict.fromkeys(line.partition(" #")[0].strip() for line in lines):
        # `serve` is run by the packaging test.
        if not line.startswith("fieldkeeper serve"):
            command = line.replace("--duration 30m", "--duration 1s")
            done = subprocess.run(command, shell=True, cwd=tmp_path, env=env, capture_output=True, text=True)
            assert done.returncode == 0, f"{line}\n{done.stdout}{done.stderr}"
