"""Finding fieldkeeper's installation in a cluster, and the policy that it has in force."""

from pathlib import Path

from webhook.cli import output
from webhook.cli.policy_file import read_policy
from webhook.cluster.client import ApiError, Client
from webhook.cluster.discovery import CONFIG_MAPS, WEBHOOK_CONFIGURATIONS
from webhook.cluster.policy_source import KEY, policy_text
from webhook.cluster.registration import NAMED
from webhook.core.rules import NO_POLICY, Policy
from webhook.core.values import Json, metadata_map
from webhook.policy import PolicyError, parse_policy
from webhook.policy.compiler import Warn
from webhook.policy.schema import HEAD

POLICY = "fieldkeeper.io/policy"
LAST_GOOD = "fieldkeeper.io/last-good-policy"
"""Annotations that the chart puts on the webhook configuration. Each is a ConfigMap as NAMESPACE/NAME."""
FORBIDDEN = "you may not read the installed policy"
READER = "ask to be added to the chart's rbac.readers, or give a copy with --policy"


def configurations(client: Client) -> list[Json]:
    listed = client.items(WEBHOOK_CONFIGURATIONS.path())
    return [each for each in listed if any(entry["name"] == NAMED for entry in each.get("webhooks") or ())]


def stored_policy(
    client: Client, configuration: Json, annotation: str, warn: Warn | None = None
) -> Policy | None:
    """Return None if there is none, and raise PolicyError for a bad one."""
    namespace, _, name = metadata_map(configuration, "annotations").get(annotation, "").partition("/")
    text = policy_text(client.find(CONFIG_MAPS.path(namespace, name))) if name else None
    return None if text is None else parse_policy(text, KEY, warn)


def find_policy(client: Client, file: Path | None) -> tuple[Policy, str | None]:
    """Choose as the server does. If it cannot be had, return one with no rules, and why."""
    if file:
        return read_policy(file), None
    try:
        found = configurations(client)
        if found:
            return of_installation(client, found[0]), None
        why = "fieldkeeper's chart is not installed, or its registration was deleted"
    except ApiError as error:
        if error.status != 403:
            raise
        why = FORBIDDEN
    output.note(
        f"{why}, so no rule is known; {READER if why == FORBIDDEN else 'give a policy with --policy'}"
    )
    return parse_policy(str(HEAD | {"presets": []})), why


def of_installation(client: Client, configuration: Json) -> Policy:
    for annotation in (POLICY, LAST_GOOD):
        try:
            policy = stored_policy(client, configuration, annotation)
        except PolicyError:
            continue
        if policy:
            if annotation == LAST_GOOD:
                output.note("the policy's ConfigMap is bad or missing; using the last good policy")
            return policy
    output.note("the installation has no good policy, so it keeps nothing")
    return NO_POLICY
