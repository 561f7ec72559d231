"""Holds never take an object past the API server's limit on annotations."""

import pytest

from tests.cluster.test_chart_policy import TUNER, TUNER_POLICY
from tests.testbed.api import ApiError, reference
from tests.testbed.controllers.generic import Controller
from tests.testbed.deployers.flux import Flux
from tests.testbed.documents import Object, annotations, merged

HELD = "fieldkeeper.io/held"
LIMIT = 256 * 1024


def config_map(room: int) -> Object:
    """The limit is in bytes, of which this letter takes two."""
    size = LIMIT - len("note") - room
    metadata = {"annotations": {"note": "é" * (size // 2) + "e" * (size % 2)}}
    return merged(reference("v1", "ConfigMap", "cache"), {"metadata": metadata, "data": {"size": "1"}})


def test_a_hold_is_made_or_carried_only_if_it_fits(namespace, webhooks):
    namespace.use(webhooks.serving(TUNER_POLICY))
    flux, tuner = Flux(namespace), Controller(namespace.api, TUNER)
    target = flux.deploy(config_map(1000)).after
    tuner.write(target, {"data": {"size": "8"}})
    needed = len(HELD) + len(annotations(flux.deploy(config_map(999)).after)[HELD])

    exact = flux.deploy(config_map(needed)).after
    assert HELD in annotations(exact) and exact["data"] == {"size": "8"}
    assert HELD not in annotations(flux.deploy(config_map(needed - 1)).after)

    assert flux.deploy(config_map(0)).after["data"] == {"size": "1"}
    written = tuner.write(target, {"data": {"size": "9"}}).after
    assert HELD not in annotations(written) and written["data"] == {"size": "9"}
    namespace.webhook.logged(lambda line: "room" in str(line) and line["level"] == "warning")
    with pytest.raises(ApiError, match="262144"):
        flux.deploy(config_map(-1))
