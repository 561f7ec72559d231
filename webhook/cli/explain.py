"""`explain`: what is kept on an object, for whom, against whom, and until when."""

from contextlib import suppress
from typing import Annotated

import typer

from webhook.cli import flags, output
from webhook.cli.accounts import PLACEHOLDER, announced, fix_for, service_accounts, still_unknown
from webhook.cli.cluster import Cluster, display, split_target
from webhook.cli.fit import AnnotationFit
from webhook.cli.holdings import holdings, surveyed
from webhook.cli.installed import FORBIDDEN, find_policy
from webhook.cluster.client import ApiError
from webhook.cluster.discovery import Resource
from webhook.cluster.live import LiveCluster
from webhook.core.explain import Kept, Survey, read_annotation
from webhook.core.holds import ALLOW, HELD, IGNORE, KEEP
from webhook.core.managed_fields import claimed
from webhook.core.rules import Basis, Has, Policy, Rule
from webhook.core.values import ABSENT, Json
from webhook.policy.accounts import look_alikes

_POLICY = "the installed policy"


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
    in_force, assumed = find_policy(cluster.client, policy)
    cache = LiveCluster(cluster.client)
    found = surveyed(obj, resource, in_force, cache, bool(assumed))
    if cluster.ignores(obj["metadata"].get("namespace", "")):
        reason = f"the namespace has the label {IGNORE}"
        found = found._replace(kept=[], idle=dict.fromkeys(in_force.rules_for(resource.name), reason))
    unread = [name for name, error in cache.failures.items() if error.status != 404]
    if assumed == FORBIDDEN:
        found, unread = found._replace(idle={}), [_POLICY, *unread]
    report = _report(resource, obj, found) | {"unread": unread}
    reading = read_annotation(obj, resource.name, in_force)
    report["annotationFaults"] = [] if assumed else AnnotationFit(cluster).faults(resource, reading)
    report["unknownUsers"] = _unknown_users(cluster, in_force, resource, obj)
    output.data(report, form) if form else _print(report, resource)


def _unknown_users(cluster: Cluster, policy: Policy, resource: Resource, obj: Json) -> list[Json]:
    """An Event names the user. Once that has expired, a renamed entry in managedFields still shows one."""
    metadata = obj["metadata"]
    found = still_unknown(policy, announced(cluster.client, metadata.get("namespace"), metadata["uid"]))
    managers = {entry.get("manager", "") for entry in metadata.get("managedFields") or ()}
    renamed = {claimed(name) for name in managers} - managers
    entries = [{"writer": name, "users": users} for name, users in found.items()]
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
    values = {"stored": kept.stored, "displaced": kept.gits_last}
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
        endings = [f"{kept.of} removes it"]
    else:
        endings = ["Git changes it" if rule.until == "changed" else "Git adopts it"]
        endings += [f"Git sets {output.brief(value)}" for value in rule.unless_incoming]
        endings += [f"{kept.of} puts Git's value back"] if kept.evidence == "hold" else []
    if rule.annotated:
        endings.append(f"Git takes it out of {KEEP}")
    if rule.conditions:
        unknown = " (not known now)" if kept.condition is None else ""
        endings.append(" and ".join(_failures(rule)) + unknown)
    return endings if rule.basis is Basis.OWNER else [*endings, "you run fieldkeeper release"]


def _failures(rule: Rule) -> list[str]:
    failures = (
        f"it has no {each.path.text}" if isinstance(each, Has) else f"none of {each.resource} names it"
        for each in rule.conditions
    )
    return list(dict.fromkeys(failures))


def _print(report: Json, resource: Resource) -> None:
    where = f" in {report['namespace']}" if report["namespace"] else ""
    output.line(report["object"] + where, "bold")
    for entry in report["kept"]:
        output.line()
        output.line(entry["path"], "bold green")
        effect = "" if entry["action"] == "keep" else f", action {entry['action']}"
        effect += ", audit mode: reported only" if entry["mode"] == "audit" else ""
        facts = {
            "Kept for": entry["of"] or "whoever wrote it",
            "Against": entry["against"],
            "Rule": entry["rule"] + effect or "not known",
            "About": entry["description"],
            "Evidence": entry["evidence"],
            "Caveat": entry["caveat"],
            "Stored": output.brief(entry["stored"], 90) if "stored" in entry else None,
            "Git has": output.brief(entry["displaced"], 90) if "displaced" in entry else None,
            "Ends when": "; or ".join(entry["endsWhen"]),
        }
        for name, fact in facts.items():
            if fact:
                output.labelled(f"  {name + ':':<11}", fact)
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


def _list(cluster: Cluster, policy: Policy, assumed: str | None, form: flags.Format | None) -> None:
    holds = [
        {
            "namespace": obj["metadata"].get("namespace", ""),
            "object": display(resource, obj["metadata"]["name"]),
        }
        | _entry(each, resource.name == "secrets")
        for resource, obj, kept in holdings(cluster, policy, bool(assumed))
        for each in kept
    ]
    if form:
        output.data(holds, form)
    elif holds:
        columns = ("namespace", "object", "path", "of", "against", "rule", "evidence")[
            cluster.scope is not None :
        ]
        output.table(
            [name.upper() for name in columns], [[hold[name] or "-" for name in columns] for hold in holds]
        )
    elif not cluster.unread:
        output.note("no holds" + (f" in namespace {cluster.scope}" if cluster.scope else ""))
    cluster.require_all_read()
