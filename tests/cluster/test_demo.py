"""`make demo`, which the README starts with."""

import re
import subprocess
import sys

from tests.testbed import REPOSITORY
from tests.testbed.command import succeeded


def test_both_founding_fights_go_on_without_the_webhook_and_end_with_it():
    command = [sys.executable, "-m", "tests.demo", "--rounds=3"]
    table = succeeded(subprocess.run(command, cwd=REPOSITORY, capture_output=True, text=True))
    assert re.findall(r"^(.*?) +(on|off) +(\d+)", table, re.MULTILINE) == [
        ("Flagger and kapp", "off", "6"),
        ("Flagger and kapp", "on", "0"),
        ("ACK and Flux", "off", "6"),
        ("ACK and Flux", "on", "0"),
    ]
