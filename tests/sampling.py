"""Keeps `make test` short. `--all`, or a choice by `-k`, runs everything.

Of a test's runs that differ only in their `deployer`, some are left out. Which ones follows from its name.
A deployer that is a real program takes ten times as long as an imitated one, so only one of those is kept.
A row of a `table` runs under its first deployer and at most one other.
Of a `matrix`, every third run is kept. Properties get a quarter of their examples.
"""

from collections import defaultdict
from itertools import groupby
from zlib import crc32

import pytest
from hypothesis import settings

from tests.twin.history import PROGRAMS


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--all", action="store_true", help="leave no run of a test out")


def _is_thorough(config: pytest.Config) -> bool:
    return bool(config.getoption("all") or config.getoption("keyword"))


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "thorough: it runs only with --all or -k")
    config.addinivalue_line("markers", "table: without --all or -k, a row runs under one or two deployers")
    config.addinivalue_line("markers", "matrix: without --all or -k, a third of its runs are played")
    settings.register_profile("sampled", max_examples=200 if _is_thorough(config) else 50)
    settings.load_profile("sampled")


def pytest_collection_modifyitems(config: pytest.Config, items: list[pytest.Item]) -> None:
    if _is_thorough(config):
        return
    left_out = {item for item in items if item.get_closest_marker("thorough")}
    cells = (item for item in items if item.get_closest_marker("matrix"))
    for _, runs in groupby(cells, lambda item: item.function):
        left_out.update(item for index, item in enumerate(runs) if index % 3)
    alike = defaultdict(list)
    for item in items:
        deployer = item.callspec.params.get("deployer") if hasattr(item, "callspec") else None
        dear = deployer in PROGRAMS and item.path.parent.name != "unit"
        if (dear or item.get_closest_marker("table")) and item not in left_out:
            alike["".join(item.nodeid.rsplit(deployer, 1))].append(item)
    for name, runs in alike.items():
        kept = {crc32(name.encode()) % len(runs), *([0] if runs[0].get_closest_marker("table") else [])}
        left_out.update(item for index, item in enumerate(runs) if index not in kept)
    items[:] = [item for item in items if item not in left_out]
    config.hook.pytest_deselected(items=list(left_out))
