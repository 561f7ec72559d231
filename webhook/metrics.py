"""Prometheus metrics. Every label comes from the policy or a closed set, never from a request.

The one exception, `fieldkeeper_holds`, is in `webhook.cluster.hold_gauge`.
"""

from prometheus_client import Counter, Gauge, Histogram, disable_created_metrics

disable_created_metrics()  # type: ignore[no-untyped-call]

REVIEWS = Counter("fieldkeeper_reviews", "Reviews answered.", ["result", "dry_run"])
DURATION = Histogram(
    "fieldkeeper_review_duration_seconds",
    "Time from a review's last byte to its answer.",
    buckets=(0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.05, 0.25, 1, 3),
)
FIELDS = {
    outcome: Counter(f"fieldkeeper_fields_{outcome}", description, ["rule", "writer", "mode", "dry_run"])
    for outcome, description in {
        "kept": "Fields kept against a writer.",
        "warned": "Changes that drew a warning.",
        "denied": "Changes that were refused.",
        "repaired": "References separated from their values, and false claims of a field manager undone.",
    }.items()
}
PASSED = Counter("fieldkeeper_fields_passed", "Fields left as sent, and why.", ["rule", "cause"])
HOLDS_MADE = Counter("fieldkeeper_holds_made", "Holds made, dry runs aside.", ["rule"])
HOLDS_ENDED = Counter("fieldkeeper_holds_ended", "Holds ended, dry runs aside.", ["rule", "cause"])
HANDED_BACK = Counter("fieldkeeper_fields_handed_back", "Values written back for a deployer.", ["rule"])
UNKNOWN = Counter(
    "fieldkeeper_conditions_unknown", "Times that a hold stayed because no watch could answer.", ["resource"]
)
ERRORS = Counter("fieldkeeper_errors", "Errors, none of which refuses a write.", ["kind"])
EVENTS_DROPPED = Counter("fieldkeeper_events_dropped", "Events left out by the rate limit.")
LOG_LINES_DROPPED = Counter("fieldkeeper_log_lines_dropped", "Log lines that standard error did not take.")
POLICY_STATE = Gauge("fieldkeeper_policy_state", "1 for the state that the policy is in.", ["state"])
CERTIFICATE_EXPIRY = Gauge(
    "fieldkeeper_certificate_expiry_timestamp_seconds", "When a certificate in use expires.", ["certificate"]
)
REGISTRATION_CURRENT = Gauge(
    "fieldkeeper_registration_current", "0 while the webhook configuration is not as it should be."
)
WATCH_UP = Gauge(
    "fieldkeeper_watch_up",
    "1 while a watch is synced and connected, or knows that its resource is gone.",
    ["resource"],
)
REACHABLE = Gauge(
    "fieldkeeper_reachable", "1 if the API server called the webhook for the last probe.", ["entry"]
)
UNKNOWN_USERS = Counter(
    "fieldkeeper_unknown_user_writes",
    "Writes with a controller's field manager by an unknown user.",
    ["writer"],
)

REGISTRATION_CURRENT.set(1)
_KINDS = (
    "request",
    "review",
    "policy",
    "certificate",
    "registration",
    "watch",
    "event",
    "hand-back",
    "expiry",
)
for _kind in _KINDS:
    ERRORS.labels(_kind)


def set_policy_state(state: str) -> None:
    for each in ("current", "stale", "none"):
        POLICY_STATE.labels(each).set(each == state)
