"""Promise 7: a keep shows as an Event and in the metrics, and a dry run leaves no Event."""

import httpx
from prometheus_client.parser import text_string_to_metric_families

from tests.testbed.fights import flagger_service
from tests.testbed.processes import free_port, wait_for


def test_events_and_metrics(namespace, webhooks):
    port = free_port()
    namespace.use(
        webhooks.serving(kubeconfig=namespace.plane.kubeconfig, arguments=["--metrics-port", str(port)])
    )

    def events(text):
        found = namespace.api.items("v1", "Event", namespace.name)
        return [event for event in found if text in event["message"]]

    def metric(name, **labels):
        text = httpx.get(f"http://127.0.0.1:{port}/metrics", trust_env=False).text
        samples = [sample for family in text_string_to_metric_families(text) for sample in family.samples]
        return sum(s.value for s in samples if s.name == name and labels.items() <= s.labels.items())

    service = namespace.place(flagger_service(namespace, "flux").manifest)
    # This one notes Git's value for the hand-back, and has a message of its own.
    namespace.api.apply(service, "pulumi-kubernetes", force=True)
    namespace.api.apply(service, "helm", force=True, dry_run=True)
    for _ in range(3):
        namespace.api.apply(service, "kustomize-controller", force=True)
    namespace.api.apply(service, "argocd-controller", force=True)

    # Events go out in order, so the earlier ones are there once the last is.
    wait_for(lambda: events("against argocd"), "an Event")
    (event,) = events("spec.selector of flagger against flux")
    assert (event["reason"], event["involvedObject"]["kind"]) == ("FieldKept", "Service")
    assert not events("against helm")
    kept = {"rule": "flagger/selector", "mode": "enforce"}
    assert metric("fieldkeeper_fields_kept_total", **kept, writer="flux", dry_run="false") == 3
    assert metric("fieldkeeper_fields_kept_total", **kept, writer="helm", dry_run="true") == 1
    assert metric("fieldkeeper_events_dropped_total") == 2
    assert metric("fieldkeeper_reviews_total") == metric("fieldkeeper_review_duration_seconds_count")
    assert metric("fieldkeeper_errors_total", kind="review") == 0
