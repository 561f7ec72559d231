"""Which server counts as older than its chart."""

import pytest

from webhook.versions import outdated


@pytest.mark.parametrize(
    ("server", "chart", "older"),
    [
        ("0.1.0", "0.2.0", True),
        ("0.9.0", "0.10.0", True),
        ("0.2.0", "v0.2.1+build", True),
        ("0.2.0", "0.2.0+3f2a", False),
        ("0.10.0", "0.9.0", False),
        ("0.2.0", "", False),
        ("0.2.0", "main", False),
    ],
)
def test_versions_compare_by_number(server, chart, older):
    assert bool(outdated(server, chart)) == older
