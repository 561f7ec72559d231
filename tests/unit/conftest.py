import pytest

from tests.unit.store import Store
from webhook.core.cluster import ClusterCache


@pytest.fixture(autouse=True)
def clock(monkeypatch):
    """It stands still, so that two decisions on one write agree. A test may set `clock[0]`."""
    now = [1_800_000_000.0]
    monkeypatch.setattr(ClusterCache, "clock", lambda _: now[0])
    return now


@pytest.fixture(params=[True, False], ids=["flux", "helm"])
def server_side(request):
    return request.param


@pytest.fixture
def each_deployer(server_side, monkeypatch):
    """Runs a test under each deployer of `Store`. Parametrize `server_side` to choose."""
    monkeypatch.setattr(Store, "server_side", server_side)
