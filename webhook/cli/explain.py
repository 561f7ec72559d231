"""`explain`: what is kept on an object, for whom, against whom, and until when."""

from typing import Annotated

import typer

from webhook.cli import flags, output
from webhook.cli.cluster import Cluster, display, split_target
from webhook.cli.holdings import holdings
from webhook.cli.installed import policy_in_force
from webhook.cluster.discovery import Resource
from webhook.cluster.live import LiveWorld
from webhook.core.holds import ALLOW, HELD, IGNORE
from webhook.core.policy import Basis, Has, Policy, Rule
from webhook.core.survey import Kept, Survey, survey
from webhook.core.values import ABSENT, Json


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
        return _list(cluster, policy_in_force(cluster.client, policy), form)
    resource, obj = cluster.object(target)
    in_force = policy_in_force(cluster.client, policy)
    found = survey(obj, resource.name, in_force, LiveWorld(cluster.client))
    if cluster.ignores(obj["metadata"].get("namespace", "")):
        reason = f"the namespace has the label {IGNORE}"
        found = found._replace(kept=[], idle=dict.fromkeys(in_force.rules_for(resource.name), reason))
    report = _report(resource, obj, found)
    output.data(report, form) if form else _print(report, resource)


def _report(resource: Resource, obj: Json, found: Survey) -> Json:
    secret = resource.name == "secrets"
    return {
        "namespace": obj["metadata"].get("namespace", ""),
        "object": display(resource, obj["metadata"]["name"]),
        "kept": [_entry(kept, secret) for kept in found.kept],
        "idleRules": [{"rule": rule.name, "reason": reason} for rule, reason in found.idle.items()],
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
        "mode": "audit" if rule.audit else "enforce",
        "action": rule.action,
        "evidence": kept.evidence,
        "released": kept.released,
        "endsWhen": _endings(kept),
    }
    values = {"stored": kept.stored, "displaced": kept.displaced}
    return entry | {key: value for key, value in values.items() if value is not ABSENT and not secret}


def _endings(kept: Kept) -> list[str]:
    rule = kept.rule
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
    if rule.conditions:
        unknown = " (not known now)" if kept.condition is None else ""
        endings.append(" and ".join(_failures(rule)) + unknown)
    return endings if rule.basis is Basis.OWNER else [*endings, "you run fieldkeeper release"]


def _failures(rule: Rule) -> list[str]:
    return [
        f"it has no {each.path.text}" if isinstance(each, Has) else f"none of {each.resource} names it"
        for each in rule.conditions
    ]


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
            "Rule": entry["rule"] + effect,
            "Evidence": entry["evidence"],
            "Stored": output.brief(entry["stored"], 90) if "stored" in entry else None,
            "Git has": output.brief(entry["displaced"], 90) if "displaced" in entry else None,
            "Ends when": "; or ".join(entry["endsWhen"]),
        }
        for name, fact in facts.items():
            if fact:
                output.labelled(f"  {name + ':':<11}", fact)
    if not report["kept"]:
        output.line("Nothing is kept." if report["idleRules"] else f"No rule names {resource.name}.")
    if report["idleRules"]:
        output.line()
        output.table(("RULE", "KEEPS NOTHING HERE BECAUSE"), [each.values() for each in report["idleRules"]])
    for path in report["voidHolds"]:
        output.line(
            f"The hold on {path} no longer counts: its value, rule or condition has changed.", "yellow"
        )
    if report["damaged"]:
        output.line(f"The annotation {HELD} is damaged, so writes go through unchanged.", "yellow")


def _list(cluster: Cluster, policy: Policy, form: flags.Format | None) -> None:
    holds = [
        {
            "namespace": obj["metadata"].get("namespace", ""),
            "object": display(resource, obj["metadata"]["name"]),
        }
        | _entry(each, resource.name == "secrets")
        for resource, obj, kept in holdings(cluster, policy)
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
