"""`explain`: what is kept on an object, for whom, against whom, and until when.

A write to /scale records no account or time, nor does a hold of an earlier version. The field manager then
stands in parentheses, and the Event HoldMade has the account for an hour.
"""

import time
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from typing import Annotated

import typer

from webhook.background import Expected
from webhook.cli import flags, output
from webhook.cli.accounts import PLACEHOLDER, UnknownUser, announced, fix_for, service_accounts, still_unknown
from webhook.cli.cluster import Cluster, display, split_target
from webhook.cli.fit import AnnotationFit
from webhook.cli.hold import as_data
from webhook.cli.holdings import holdings, surveyed
from webhook.cli.installed import FORBIDDEN, find_policy
from webhook.cluster.client import ApiError
from webhook.cluster.discovery import Resource
from webhook.cluster.live import LiveCluster
from webhook.core.explain import Kept, Survey, read_annotation
from webhook.core.holds import ALLOW, HELD, IGNORE, KEEP, KEEP_FOR
from webhook.core.managed_fields import claimed
from webhook.core.rules import Basis, Has, Policy, Reading, Rule
from webhook.core.values import ABSENT, Json
from webhook.durations import age
from webhook.policy.accounts import look_alikes

_POLICY = "the installed policy"
_COLUMNS = ("NAMESPACE", "OBJECT", "FIELD", "ACCOUNT", "AGE", "RULE")


def explain(
    words: Annotated[
        list[str] | None, typer.Argument(metavar="[KIND/NAME]", help="Or KIND NAME. Without it, list holds.")
    ] = None,
    policy: flags.PolicyFile = None,
    kubeconfig: flags.Kubeconfig = None,
    context: flags.Context = None,
    namespace: flags.Namespace = None,
    everywhere: flags.AllNamespaces = False,
    form: flags.Output = None,
) -> None:
    """Show what is kept on an object and why, or list holds."""
    target, _ = split_target(words or [])
    if target and everywhere:
        raise typer.BadParameter("an object is in one namespace; use -n", param_hint="-A")
    cluster = Cluster(kubeconfig, context, namespace, everywhere)
    if not target:
        return _list(cluster, *find_policy(cluster.client, policy), form)
    resource, obj = cluster.object(target)
    in_force, unknown = find_policy(cluster.client, policy)
    cache = LiveCluster(cluster.client)
    found = surveyed(obj, resource, in_force, cache, bool(unknown))
    if cluster.ignores(obj["metadata"].get("namespace", "")):
        reason = f"the namespace has the label {IGNORE}"
        found = found._replace(kept=[], idle=dict.fromkeys(in_force.rules_for(resource.name), reason))
    unread = [name for name, error in cache.failures.items() if error.status != 404]
    unread = [_POLICY, *unread] if unknown else unread
    report = _report(resource, obj, found) | {"unread": unread}
    reading = read_annotation(obj, resource.name, in_force)
    report["annotationFaults"] = [] if unknown else AnnotationFit(cluster).faults(resource, reading)
    users = sorted(set(announced(cluster.client, obj["metadata"].get("namespace"), obj["metadata"]["uid"])))
    report["annotationFaults"] += [*found.unheld, *_unnamed(users, reading)]
    report["unknownUsers"] = _unknown_users(cluster, in_force, resource, obj, users)
    output.data(report, form) if form else _print(report, resource)


def _unnamed(users: list[UnknownUser], reading: Reading) -> Iterator[str]:
    """Events name the accounts that have changed a kept path with kubectl."""
    for rule in reading.rules:
        for writer, account in users:
            if writer == KEEP_FOR and account not in rule.of_label.split(", "):
                yield f"{account} changes a path with kubectl, which is not held; name it in {KEEP_FOR}"


def _unknown_users(
    cluster: Cluster, policy: Policy, resource: Resource, obj: Json, users: list[UnknownUser]
) -> list[Json]:
    """An Event names the user. Once that has expired, a renamed entry in managedFields still shows one."""
    metadata = obj["metadata"]
    found = still_unknown(policy, users)
    managers = {entry.get("manager", "") for entry in metadata.get("managedFields") or ()}
    renamed = {claimed(name) for name in managers} - managers
    entries = [{"writer": name, "users": each} for name, each in found.items()]
    for writer in dict.fromkeys(each for rule in policy.rules_for(resource.name) for each in rule.of):
        if writer.name not in found and any(name in writer.field_managers for name in renamed):
            entries.append({"writer": writer.name, "users": []})
            found[writer.name] = [PLACEHOLDER]
            with suppress(ApiError):
                alike = look_alikes(writer, service_accounts(cluster.client))
                found[writer.name] = [user for user in alike if user not in writer.users] or [PLACEHOLDER]
    return [
        each | {"fix": fix_for(policy, name, found[name])} for each, name in zip(entries, found, strict=True)
    ]


def _report(resource: Resource, obj: Json, found: Survey) -> Json:
    secret = resource.name == "secrets"
    return {
        "namespace": obj["metadata"].get("namespace", ""),
        "object": display(resource, obj["metadata"]["name"]),
        "manualHold": as_data(found.manual) if found.manual else None,
        "kept": [_entry(kept, secret) for kept in found.kept],
        "idleRules": [
            {"rule": rule.name, "reason": reason}
            | ({"description": rule.description} if rule.description else {})
            for rule, reason in found.idle.items()
        ],
        "voidHolds": found.void,
        "damaged": found.damaged,
    }


def _entry(kept: Kept, secret: bool) -> Json:
    rule = kept.rule
    entry = {
        "path": kept.path,
        "of": kept.of,
        "account": kept.account,
        "fieldManager": kept.manager,
        "since": kept.since,
        "overridden": kept.overridden,
        "against": rule.against_label,
        "rule": rule.name,
        "description": rule.description,
        "mode": "audit" if rule.audit else "enforce",
        "action": rule.action,
        "evidence": kept.evidence,
        "caveat": _caveat(kept),
        "released": kept.released,
        "endsWhen": _endings(kept),
    }
    values = {"stored": kept.stored, "git": kept.git, "displaced": kept.gits_last}
    return entry | {key: value for key, value in values.items() if value is not ABSENT and not secret}


def _caveat(kept: Kept) -> str:
    """Under `until: changed`, only a hold tells a revert from a change. A count has a record of its own."""
    rule = kept.rule
    unheld = kept.evidence == "managedFields" and rule.basis is Basis.HOLD and rule.until == "changed"
    if not unheld or (rule.keeps_count and kept.path == "spec.replicas"):
        return ""
    if rule.audit:
        return "audit mode stores no holds; its warnings and Events say all that it would keep"
    return f"no hold yet: if Git has a value, a deploy brings it back; {kept.of}'s next write is held"


def _endings(kept: Kept) -> list[str]:
    rule = kept.rule
    if not rule.name and not kept.released:
        return []
    if kept.released:
        return ["the deployer next writes: it has been released"]
    if rule.basis is Basis.PIN:
        endings = [f"the object is annotated {ALLOW}: {rule.name}"]
    elif rule.basis is Basis.OWNER:
        endings = ["its owner removes it"]
    else:
        endings = ["Git changes it" if rule.until == "changed" else "Git sets the stored value"]
        endings += [f"Git sets {output.brief(value)}" for value in rule.unless_incoming]
        endings += ["its writer puts Git's value back"] if kept.evidence == "hold" else []
    if rule.manual:
        endings = ["Git changes it", "the manual hold ends"]
    if rule.annotated:
        endings.append(f"Git takes it out of {KEEP}")
    if rule.conditions:
        doubt = " (not known now)" if kept.condition is None else ""
        endings.append(" and ".join(_failures(rule)) + doubt)
    return endings if rule.basis is Basis.OWNER else [*endings, "you run fieldkeeper release"]


def _failures(rule: Rule) -> list[str]:
    failures = (
        f"it has no {each.path.text}" if isinstance(each, Has) else f"none of {each.resource} names it"
        for each in rule.conditions
    )
    return list(dict.fromkeys(failures))


def _facts(facts: dict[str, str | None]) -> None:
    for name, fact in facts.items():
        if fact:
            output.labelled(f"  {name + ':':<11}", fact)


def _in_git(entry: Json) -> str | None:
    if "git" not in entry:
        return None
    text = "no value" if entry["git"] is None else output.brief(entry["git"], 120)
    return f"{text}, a change that is not in effect" if entry["overridden"] else text


def _age(since: str) -> str:
    try:
        return age(time.time() - datetime.fromisoformat(since).timestamp())
    except ValueError:
        return ""


def _with_age(since: str) -> str:
    return since and f"{since} ({_age(since)} ago)"


def _print(report: Json, resource: Resource) -> None:
    where = f" in {report['namespace']}" if report["namespace"] else ""
    output.line(report["object"] + where, "bold")
    if record := report["manualHold"]:
        output.line()
        output.line("Manual hold", "bold green")
        _facts(
            {
                "Taken by": record.get("account"),
                "Reason": record.get("reason"),
                "Since": _with_age(record.get("since", "")),
                "Until": record.get("until"),
                "Ended": record.get("ended")
                and f"{record['ended']}; the next deploy reverts what Git declares",
                "Paths": ", ".join(record["paths"]) or "all",
            }
        )
    for entry in report["kept"]:
        output.line()
        output.line(entry["path"], "bold green")
        effect = "" if entry["action"] == "keep" else f", action {entry['action']}"
        effect += ", audit mode: reported only" if entry["mode"] == "audit" else ""
        facts = {
            "Kept for": entry["of"] or "whoever wrote it",
            "Account": entry["account"] or (entry["fieldManager"] and f"not known ({entry['fieldManager']})"),
            "Since": _with_age(entry["since"]),
            "Against": entry["against"],
            "Rule": entry["rule"] + effect or "not known",
            "About": entry["description"],
            "Evidence": entry["evidence"],
            "Caveat": entry["caveat"],
            "Stored": output.brief(entry["stored"], 90) if "stored" in entry else None,
            "Git has": _in_git(entry),
            "Ends when": "; or ".join(entry["endsWhen"]),
        }
        _facts(facts)
    if not report["kept"] and _POLICY in report["unread"]:
        output.line("The object has no live hold. A rule can still keep a field without one.")
    elif not report["kept"]:
        output.line("Nothing is kept." if report["idleRules"] else f"No rule names {resource.name}.")
    if report["idleRules"]:
        output.line()
        output.table(
            ("RULE", "KEEPS NOTHING HERE BECAUSE"), [(e["rule"], e["reason"]) for e in report["idleRules"]]
        )
    for path in report["voidHolds"]:
        output.line(
            f"The hold on {path} no longer counts: it missed a deploy, or its value or rule changed.",
            "yellow",
        )
    for fault in report["annotationFaults"]:
        output.line(f"The annotation {KEEP}: {fault}.", "yellow")
    for each in report["unknownUsers"]:
        who = ", ".join(each["users"]) or "A user that the policy does not know"
        output.line(f"{who} writes with the field manager of {each['writer']}; {each['fix']}", "yellow")
    if report["unread"]:
        output.line(f"Could not read: {', '.join(report['unread'])}.", "yellow")
    if report["damaged"]:
        output.line(f"The annotation {HELD} is damaged, so writes go through unchanged.", "yellow")


def _list(cluster: Cluster, policy: Policy, unknown: str | None, form: flags.Format | None) -> None:
    holds = [
        {
            "namespace": obj["metadata"].get("namespace", ""),
            "object": display(resource, obj["metadata"]["name"]),
        }
        | _entry(each, resource.name == "secrets")
        for resource, obj, kept in holdings(cluster, policy, bool(unknown))
        for each in kept
    ]
    partial = cluster.excuse_forbidden()
    if form:
        output.data(holds, form)
    elif holds:
        rows = [_row(hold)[cluster.scope is not None :] for hold in holds]
        output.table(_COLUMNS[cluster.scope is not None :], rows)
    elif not (cluster.unread or unknown == FORBIDDEN):
        where = f" in namespace {cluster.scope}" if cluster.scope else ""
        output.note(f"no holds{where}" + ", in the kinds that you may list" * partial)
    if unknown == FORBIDDEN:
        raise Expected(f"the result is incomplete: {FORBIDDEN}, which can keep a field that has no hold")
    cluster.require_all_read()


def _row(hold: Json) -> list[str]:
    """A write to `/scale` records no account, so there the field manager or the controller stands for it."""
    account = hold["account"] or f"({hold['fieldManager'] or hold['of'] or 'not known'})"
    cells = hold["namespace"], hold["object"], hold["path"], account, _age(hold["since"]), hold["rule"]
    return [cell or "-" for cell in cells]
