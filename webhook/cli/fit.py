"""Whether a rule fits a cluster: its resources are served, its paths exist, and so do its accounts."""

from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from typing import NamedTuple

from webhook.cli.accounts import PLACEHOLDER, fix_for, service_accounts
from webhook.cli.cluster import Cluster
from webhook.cli.openapi import Schemas
from webhook.cluster.client import ApiError
from webhook.cluster.discovery import Resource
from webhook.cluster.fail_closed import left_out
from webhook.cluster.presence import Presence
from webhook.core.globs import Globs, matches
from webhook.core.holds import KEEP_FOR
from webhook.core.paths import Path
from webhook.core.review import BUILT_IN_GROUPS
from webhook.core.rules import ACCOUNT_PREFIX, CONTROLLERS, Has, Policy, Reading, Rule, Writer, short_account
from webhook.policy import preset_names
from webhook.policy.accounts import added_users, look_alikes
from webhook.policy.document import suggest

_COMPARE = "compare with kubectl api-resources, or remove it"


class Flaw(NamedTuple):
    finding: str
    fix: str
    own: bool = True
    """It is in what the policy itself says. A preset may well be there for a controller to come."""


def rule_flaws(cluster: Cluster, policy: Policy) -> Iterator[Flaw]:
    """A preset names many optional kinds, so it is idle only if the cluster has none of them."""
    groups: dict[str, list[Rule]] = {}
    for rule in policy.rules:
        preset = rule.name.partition("/")[0]
        groups.setdefault(f"preset {preset}" if preset in preset_names() else f"rule {rule.name}", []).append(
            rule
        )
    served, schemas = [resource.name for resource in cluster.resources], Schemas(cluster.client)
    if names := left_out(policy):
        finding = f"too many rules have outage: refuse, so these are not guarded: {', '.join(names)}"
        yield Flaw(finding, "name several resources in one rule, or guard fewer")
    for name, rules in groups.items():
        own = name.startswith("rule ")
        if not any(each in rule.resources for rule in rules for each in served):
            lacking = ", ".join(rules[0].resources.patterns)
            yield Flaw(f"{name} matches no resource: the cluster has no {lacking}", _COMPARE, own)
        if not own:
            continue
        named = [each for each in cluster.resources if each.name in rules[0].resources]
        confined = any(scope.namespaces.patterns and "" not in scope.namespaces for scope in rules[0].scopes)
        if confined and named and not any(each.namespaced for each in named):
            yield Flaw(
                f"{name} matches no object: {named[0].name} have no namespace", "remove match.namespaces"
            )
        # A misspelt resource has no objects, just as one that is not installed.
        for lacking in sorted({each.resource for each in rules[0].watched}.difference(served)):
            if Presence(cluster.client, lacking).is_gone():
                yield Flaw(f"a condition of {name} is never met: the cluster has no {lacking}", _COMPARE)
        for resources, path in _paths(rules[0]):
            if flaw := path_flaw(cluster, schemas, resources, path):
                yield flaw._replace(finding=f"{name}: {flaw.finding}")


def _paths(rule: Rule) -> Iterator[tuple[Globs, Path]]:
    yield from ((rule.resources, path) for path in rule.paths)
    for each in rule.conditions:
        if isinstance(each, Has):
            yield rule.resources, each.path
        else:
            yield from ((Globs([each.resource]), p) for p in (*each.name, each.kind, each.namespace) if p)


def path_flaw(cluster: Cluster, schemas: Schemas, resources: Globs, path: Path) -> Flaw | None:
    """One of the resources is enough."""
    misfits = []
    for resource in (each for each in cluster.resources if each.name in resources):
        if not (misfit := schemas.misfit(resource, path)):
            return None
        misfits.append((misfit, resource.name))
    if not misfits:
        return None
    misfit, name = max(misfits)
    return Flaw(f"{path.text} finds nothing in {name}: {misfit.cause}", misfit.fix)


def account_flaws(cluster: Cluster, policy: Policy) -> Iterator[Flaw]:
    accounts = service_accounts(cluster.client)

    def exists(pattern: str) -> bool:
        """Of any other user, the cluster keeps no record."""
        return not pattern.startswith(ACCOUNT_PREFIX) or any(
            matches(pattern, account) for account in accounts
        )

    used = dict.fromkeys(writer for rule in policy.rules for writer in rule.of + rule.against)
    for writer in (each for each in used if each.name != CONTROLLERS and each.members is None):
        missing = [user for user in added_users(writer) if not exists(user)]
        alike = look_alikes(writer, accounts)
        # It is not read as meant, since `eks:admin` is a user and a tenant may own the namespace `eks`.
        for user in (each for each in added_users(writer) if ACCOUNT_PREFIX + each in accounts):
            yield Flaw(
                f"writer {writer.name}: {user} is not that service account's name",
                f"write {ACCOUNT_PREFIX}{user}",
                False,
            )
        for user in missing:
            near = [each for each in alike if each not in writer.users]
            fix = f"did you mean {near[0]}?" if near else "compare with kubectl get serviceaccounts -A"
            yield Flaw(f"writer {writer.name}: the cluster has no account {user}", fix)
        lacking = not (missing or writer.deployer or writer.groups or any(map(exists, writer.users.patterns)))
        if lacking and (alike or _has_work(cluster, policy, writer)):
            finding = f"writer {writer.name}: none of its usual service accounts exists"
            finding += f", but {', '.join(alike[:5])} does" if alike else ""
            yield Flaw(finding, fix_for(policy, writer.name, alike[:5] or [PLACEHOLDER]), False)


def _has_work(cluster: Cluster, policy: Policy, writer: Writer) -> bool:
    """Whether there is a custom object of the kinds that a controller's rules name or watch."""
    rules = [rule for rule in policy.rules if rule.of == (writer,)]
    names = Globs(n for r in rules for n in [each.resource for each in r.watched] or r.resources.patterns)
    for resource in cluster.resources:
        with suppress(ApiError):
            custom = resource.name in names and resource.group not in BUILT_IN_GROUPS
            if custom and cluster.client.get(resource.path(), limit=1).get("items"):
                return True
    return False


class AnnotationFit:
    """The webhook reads no schemas and no accounts, so only a command finds a misspelt name."""

    def __init__(self, cluster: Cluster) -> None:
        self._cluster, self._schemas = cluster, Schemas(cluster.client)

    def faults(self, resource: Resource, reading: Reading) -> list[str]:
        """Each is a cause, and may have a fix after a semicolon. What the user may not read is left out."""
        faults = list(reading.faults)
        for rule in reading.rules:
            with suppress(ApiError):
                misfits = ((path, self._schemas.misfit(resource, path)) for path in rule.paths)
                faults += [f"{path.text} finds nothing: {m.cause}; {m.fix}" for path, m in misfits if m]
            named = (each for each in rule.of[0].members or () if not each.name)
            with suppress(ApiError):
                faults += [fault for each in named for fault in self._missing(each.users.patterns[0])]
        return faults

    @cached_property
    def _accounts(self) -> list[str]:
        return [short_account(account) for account in service_accounts(self._cluster.client)]

    def _missing(self, user: str) -> Iterator[str]:
        if not any(matches(short_account(user), account) for account in self._accounts):
            hint = suggest(short_account(user), self._accounts)
            hint = hint if hint.endswith("?") else "compare with kubectl get serviceaccounts -A"
            yield f"{KEEP_FOR} has {short_account(user)}, an account that the cluster lacks; {hint}"
