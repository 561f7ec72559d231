"""Runs the `fieldkeeper` command as a user would."""

import json
import os
import subprocess
import sys
from typing import Any

from tests.testbed import REPOSITORY
from tests.testbed.control_plane import ControlPlane


def fieldkeeper(
    *arguments: object, plane: ControlPlane | None = None, stdin: str = "", **env: str
) -> subprocess.CompletedProcess[str]:
    """With no plane it sees no cluster, whatever the user's own kubeconfig says."""
    settings = plane.environment() if plane else {"PATH": os.environ["PATH"], "KUBECONFIG": os.devnull}
    command = [sys.executable, "-m", "webhook", *map(str, arguments)]
    return subprocess.run(
        command, input=stdin, env=settings | env, capture_output=True, text=True, cwd=REPOSITORY, timeout=120
    )


def succeeded(done: subprocess.CompletedProcess[str]) -> str:
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def data(done: subprocess.CompletedProcess[str]) -> Any:
    return json.loads(succeeded(done))


def assert_refused(done: subprocess.CompletedProcess[str], cause: str) -> None:
    """One clear line and a non-zero exit."""
    errors = [line for line in done.stderr.splitlines() if line.startswith("error: ")]
    assert done.returncode != 0
    assert len(errors) == 1 and cause in errors[0], done.stderr
    assert "Traceback" not in done.stderr
