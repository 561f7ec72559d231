"""`make demo`, which the README starts with."""

import os
import re
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import pytest

from tests.testbed import REPOSITORY
from tests.testbed.command import succeeded
from tests.testbed.processes import Process


class Terminal:
    """A user's shell, in a directory that has the checkout's charts and examples."""

    def __init__(self, directory, exports):
        for name in ("charts", "examples"):
            (directory / name).symlink_to(REPOSITORY / name)
        self._exports = exports
        self._options = {"cwd": directory, "env": {"PATH": os.defpath, "HOME": str(directory)}, "text": True}

    def run(self, command):
        shell = ["bash", "-o", "pipefail", "-c", f"exec 2>&1\n{self._exports}\n{command}"]
        return succeeded(subprocess.run(shell, capture_output=True, timeout=120, **self._options))


def running_commands():
    for file in Path("/proc").glob("[0-9]*/cmdline"):
        with suppress(OSError):
            yield file.read_text(errors="replace")


@pytest.fixture(scope="module")
def terminal(tmp_path_factory):
    """Beside `make demo ARGS=--keep`, whose Ctrl-C must leave no process and no file."""
    directory = tmp_path_factory.mktemp("demo")
    demo = Process([sys.executable, "-m", "tests.demo", "--keep"], directory / "log", cwd=REPOSITORY)
    try:
        while "Ctrl-C" not in demo.output():
            assert demo.child.poll() is None, demo.output()
            time.sleep(0.1)
        shell = Terminal(directory, "\n".join(re.findall(r"export .*", demo.output())))
        yield shell
        files = Path(shell.run('printf %s "$KUBECONFIG"')).parent
    finally:
        demo.child.send_signal(signal.SIGINT)
        demo.child.wait(60)
    assert demo.child.returncode == 0 and "Traceback" not in demo.output(), demo.output()
    assert not files.exists()
    assert not [command for command in running_commands() if str(files) in command]


def test_both_founding_fights_go_on_without_the_webhook_and_end_with_it():
    command = [sys.executable, "-m", "tests.demo", "--rounds=3"]
    table = succeeded(subprocess.run(command, cwd=REPOSITORY, capture_output=True, text=True))
    assert re.findall(r"^(.*?) +(on|off) +(\d+)", table, re.MULTILINE) == [
        ("Flagger and kapp", "off", "6"),
        ("Flagger and kapp", "on", "0"),
        ("ACK and Flux", "off", "6"),
        ("ACK and Flux", "on", "0"),
    ]


def test_the_kept_cluster_replaces_replicas_and_shows_their_logs(terminal):
    terminal.run("kubectl rollout restart deploy/fieldkeeper -n fieldkeeper")
    terminal.run("kubectl rollout status deploy/fieldkeeper -n fieldkeeper")
    assert "policy in force" in terminal.run("kubectl logs deploy/fieldkeeper -n fieldkeeper")
    assert "ok: the API server reaches" in terminal.run("helm test fieldkeeper -n fieldkeeper --logs")
