"""Keeps `make test` short. `--all`, or a choice by `-k`, runs everything.

A deployer that is a real program takes ten times as long as an imitated one. So of a test's runs that differ
only in their `deployer`, one with a real program is kept. Which one follows from the test's name.
"""

from collections import defaultdict
from zlib import crc32

import pytest

from tests.twin.history import PROGRAMS


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--all", action="store_true", help="run each test under each of its deployers")


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "thorough: it runs only with --all or -k")


def pytest_collection_modifyitems(config: pytest.Config, items: list[pytest.Item]) -> None:
    if config.getoption("all") or config.getoption("keyword"):
        return
    left_out = {item for item in items if item.get_closest_marker("thorough")}
    alike = defaultdict(list)
    for item in items:
        deployer = item.callspec.params.get("deployer") if hasattr(item, "callspec") else None
        if deployer in PROGRAMS and item.path.parent.name != "unit" and item not in left_out:
            alike["".join(item.nodeid.rsplit(deployer, 1))].append(item)
    for name, runs in alike.items():
        del runs[crc32(name.encode()) % len(runs)]
        left_out.update(runs)
    items[:] = [item for item in items if item not in left_out]
    config.hook.pytest_deselected(items=list(left_out))
