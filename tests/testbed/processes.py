"""Child processes, their ports, and waiting for them."""

import subprocess
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, TypeVar

from ephemeral_port_reserve import reserve

T = TypeVar("T")


def free_port() -> int:
    """For a minute the kernel gives it to nobody else, which leaves a child the time to start."""
    return reserve("127.0.0.1")


def wait_for(condition: Callable[[], T], what: str, timeout: float = 30) -> T:
    """Polls until `condition` returns something true, and returns that."""
    deadline = time.monotonic() + timeout
    pause = 0.005
    while not (result := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {timeout} s for {what}")
        time.sleep(pause)
        pause = min(pause * 2, 0.1)
    return result


class Process:
    """A running program whose output is appended to a file."""

    def __init__(self, command: Sequence[object], log: Path, **options: Any) -> None:
        self.log = log
        with log.open("ab") as output:
            # In a session of its own, so that Ctrl-C leaves the order of shutdown to the test bed.
            self.child = subprocess.Popen(
                [str(part) for part in command],
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
                **options,
            )

    def output(self) -> str:
        return self.log.read_text(errors="replace")

    def wait_until(self, ready: Callable[[], object], timeout: float = 60) -> None:
        """Waits for readiness. If it never comes, ends the process and raises with the end of its log."""
        try:
            wait_for(lambda: self.child.poll() is not None or ready(), "readiness", timeout)
            if self.child.poll() is not None:
                raise ChildProcessError(f"exit status {self.child.returncode}")
        except BaseException as error:
            self.kill()
            error.add_note(f"{self.log.name} ends:\n{self.output()[-3000:]}")
            raise

    def stop(self, timeout: float = 15) -> None:
        self.child.terminate()
        try:
            self.child.wait(timeout)
        except subprocess.TimeoutExpired:
            self.kill()

    def kill(self) -> None:
        self.child.kill()
        self.child.wait()
