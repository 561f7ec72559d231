"""`serve --check`, which `helm test` runs: the API server reaches a current replica and its policy."""

from tenacity import Retrying, retry_if_result, stop_after_delay, wait_fixed

from webhook.background import Expected
from webhook.cluster.client import Client
from webhook.cluster.discovery import CONFIG_MAPS
from webhook.cluster.policy_source import KEY, fingerprint, policy_text
from webhook.cluster.round_trip import ask
from webhook.policy import parse_policy
from webhook.policy.document import describe
from webhook.versions import UPGRADE, outdated

_PATIENCE_SECONDS = 15
"""For an install or an edit that has only just been made."""


def check(client: Client, policy_map: str, last_good_map: str, chart_version: str) -> None:
    """Print what is well, and raise for what is not."""
    text = policy_text(client.find(CONFIG_MAPS.path(client.namespace, policy_map)))
    if text is None:
        raise Expected(f"ConfigMap {policy_map} is missing or has no key {KEY}")
    policy = parse_policy(text, KEY, lambda problem: print(f"warning: {describe(KEY, problem)}"))
    patiently = Retrying(
        retry=retry_if_result(bool),
        wait=wait_fixed(1),
        stop=stop_after_delay(_PATIENCE_SECONDS),
        retry_error_callback=lambda state: state.outcome and state.outcome.result(),
    )
    if fault := patiently(_fault, client, last_good_map, text, chart_version):
        raise Expected(fault)
    print(f"ok: the API server reaches the webhook, and its policy of {len(policy.rules)} rules is in force")


def _fault(client: Client, last_good_map: str, text: str, chart_version: str) -> str | None:
    status = ask(client, last_good_map)
    if status is None:
        return "the API server does not reach the webhook; check that a replica is ready and its port is open"
    if fault := outdated(status["version"], chart_version):
        return f"{fault}; {UPGRADE}"
    if status.get("policy") != fingerprint(text):
        return "the replica that answered has another policy in force"
    return status.get("registration") or None
