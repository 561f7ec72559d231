"""Telling a server that is older than its chart."""

import re

CHART_VERSION = "fieldkeeper.io/version"
"""An annotation that the chart puts on the webhook configuration and on the policy's ConfigMap."""
UPGRADE = "unset image.tag and image.digest or name the chart's image, and wait for the rollout"

_NUMBERS = re.compile(r"v?(\d{1,9})\.(\d{1,9})\.(\d{1,9})")


def outdated(server: str, chart: str) -> str | None:
    """Say so if the server is older. A version of another form, from a repackaged chart, shows nothing."""
    ours, wanted = _NUMBERS.match(server), _NUMBERS.match(chart)
    if ours and wanted and [*map(int, ours.groups())] < [*map(int, wanted.groups())]:
        return f"the server is version {server}, which is older than its chart, {chart}"
    return None
