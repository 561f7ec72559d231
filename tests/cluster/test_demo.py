"""`make demo`, and the pages of the manual that can be followed on what `ARGS=--keep` leaves running."""

import os
import re
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import pytest

from tests.test_docs import PAGES, transcript
from tests.testbed import REPOSITORY
from tests.testbed.command import succeeded
from tests.testbed.processes import Process

FOLLOWED = [
    page for page in PAGES if page.name in ("install.md", "tutorial.md") or page.parent.name == "tasks"
]
START = "examples/tasks/start.sh"


class Terminal:
    """A user's shell, in a directory that has the checkout's charts and examples."""

    def __init__(self, directory, exports):
        for name in ("charts", "examples"):
            (directory / name).symlink_to(REPOSITORY / name)
        self._exports = exports
        self._options = {"cwd": directory, "env": {"PATH": os.defpath, "HOME": str(directory)}, "text": True}

    def run(self, *commands):
        """What each printed. They share one shell, which stops at a failure and leaves no job behind."""
        start = ["exec 2>&1", "trap 'kill $(jobs -p) 2> /dev/null || true; wait' EXIT", self._exports]
        script = "\n".join([*start, *(f"printf '\\0'\n{command}" for command in commands)])
        shell = ["bash", "-e", "-o", "pipefail", "-c", script]
        done = subprocess.run(shell, capture_output=True, timeout=600, **self._options)
        return succeeded(done).split("\0")[1:]


def pattern(shown):
    """`...` stands for any text."""
    text = r"\s+".join(map(re.escape, shown.split()))
    return re.compile(text.replace(re.escape("..."), ".*"), re.DOTALL)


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
        files = Path(*shell.run('printf %s "$KUBECONFIG"')).parent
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


@pytest.mark.parametrize("page", FOLLOWED, ids=lambda page: page.name)
def test_a_page_prints_what_it_shows(terminal, page):
    start = re.search(rf"`({START} \w+)`", page.read_text())
    commands, shown = zip(*transcript(page.name), strict=True)
    _, *printed = terminal.run(start[1] if start else f"{START} empty", *commands)
    for command, expected, text in zip(commands, shown, printed, strict=True):
        assert pattern(expected).fullmatch(text.strip()), f"$ {command}\n{text}"


def test_the_kept_cluster_replaces_replicas_and_shows_their_logs(terminal):
    *_, log = terminal.run(
        f"{START} empty",
        "kubectl rollout restart deploy/fieldkeeper -n fieldkeeper",
        "kubectl rollout status deploy/fieldkeeper -n fieldkeeper",
        "kubectl logs deploy/fieldkeeper -n fieldkeeper",
    )
    assert "policy in force" in log


def test_the_start_script_leaves_any_other_cluster_alone(terminal):
    (refusal,) = terminal.run(f"! KUBECONFIG=/dev/null {START} held")
    assert "only for the demo" in refusal
