"""Fixtures of the test bed. Nothing starts until a test asks for it."""

import gc
import os
from collections.abc import Iterator
from contextlib import closing

import pytest

from tests.testbed import crds
from tests.testbed.control_plane import ControlPlane
from tests.testbed.namespace import Namespace
from tests.testbed.webhooks import Webhooks

# The API server, kubectl and Helm spend a quarter of their time collecting garbage. Benchmarks leave that so.
os.environ.setdefault("GOGC", "400")
gc.set_threshold(20_000)


@pytest.fixture(scope="session")
def plane(tmp_path_factory: pytest.TempPathFactory) -> Iterator[ControlPlane]:
    with ControlPlane(tmp_path_factory.mktemp("plane")) as running:
        crds.install(running.api, crds.stand_ins())
        yield running


@pytest.fixture(scope="session")
def upstream_plane(tmp_path_factory: pytest.TempPathFactory) -> Iterator[ControlPlane]:
    """A second control plane, with the upstream CRDs if they lie beside the checkout."""
    with ControlPlane(tmp_path_factory.mktemp("upstream-plane")) as running:
        crds.install(running.api, crds.upstream())
        yield running


@pytest.fixture(scope="session")
def webhooks(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Webhooks]:
    with Webhooks(tmp_path_factory.mktemp("webhooks"), most=8) as pool:
        yield pool


@pytest.fixture
def namespace(plane: ControlPlane) -> Iterator[Namespace]:
    with closing(Namespace(plane)) as fresh:
        yield fresh


@pytest.fixture
def upstream_namespace(upstream_plane: ControlPlane) -> Iterator[Namespace]:
    with closing(Namespace(upstream_plane)) as fresh:
        yield fresh
