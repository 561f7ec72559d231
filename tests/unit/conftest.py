import pytest

from tests.unit.store import Store


@pytest.fixture(params=[True, False], ids=["flux", "helm"])
def server_side(request):
    return request.param


@pytest.fixture
def each_deployer(server_side, monkeypatch):
    """Runs a test under each deployer of `Store`. Parametrize `server_side` to choose."""
    monkeypatch.setattr(Store, "server_side", server_side)
