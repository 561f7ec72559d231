"""The users of a preset's controller: those that it ships with, and those that a policy adds."""

from webhook.core.globs import Globs
from webhook.core.rules import ACCOUNT_PREFIX, Policy, Writer, short_account
from webhook.core.values import Json
from webhook.policy.compiler import controllers_of, preset_names, shipped_writers


def added_users(writer: Writer) -> list[str]:
    shipped = shipped_writers(preset_names()).get(writer.name)
    return [user for user in writer.users.patterns if not shipped or user not in shipped.users]


def look_alikes(writer: Writer, accounts: list[str]) -> list[str]:
    """Return the accounts that have the name of one of a writer's, in another namespace."""
    names = Globs(
        user.rpartition(":")[2] for user in writer.users.patterns if user.startswith(ACCOUNT_PREFIX)
    )
    return [] if "*" in names.patterns else [user for user in accounts if user.rpartition(":")[2] in names]


def preset_of(policy: Policy, writer: str) -> str | None:
    presets = dict.fromkeys(rule.name.partition("/")[0] for rule in policy.rules if "/" in rule.name)
    return next((name for name in presets if name in preset_names() and writer in controllers_of(name)), None)


def preset_entry(preset: str, users: list[str]) -> Json:
    """Return the item of `presets` that gives its controller these users."""
    given = {
        "serviceAccount": [short_account(u) for u in users if u.startswith(ACCOUNT_PREFIX)],
        "user": [user for user in users if not user.startswith(ACCOUNT_PREFIX)],
    }
    return {"name": preset} | {key: each if each[1:] else each[0] for key, each in given.items() if each}
