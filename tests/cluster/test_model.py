"""A short model check: each kind and `until` once, and ACK. `make model-check` is the long one."""

import pytest

from tests.model.run import CASES, play, serve
from tests.testbed.control_plane import ControlPlane
from tests.testbed.webhooks import Webhooks


@pytest.mark.parametrize("seed", range(len(CASES)))
def test_a_history_keeps_the_promises(plane: ControlPlane, webhooks: Webhooks, seed: int) -> None:
    report = play(plane, serve(plane, webhooks), seed)
    assert not report.faults, report.faults[0]
    assert report.counts["fields kept"] and report.counts["changes landed"]
