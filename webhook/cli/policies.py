"""`validate`, `presets` and `schema`: the commands about policies themselves."""

from typing import Annotated

import typer

from webhook.background import Expected
from webhook.cli import flags, output
from webhook.cli.cluster import Cluster
from webhook.cli.fit import account_flaws, rule_flaws
from webhook.cli.flags import Format, Output
from webhook.cli.policy_file import read_policy
from webhook.policy import preset_names, preset_text
from webhook.policy.document import Document, describe, suggest
from webhook.policy.schema import DEFAULT_PRESETS, PolicyForm


def validate(
    file: Annotated[str, typer.Argument(help="A policy, Helm values or a ConfigMap; - for standard input.")],
    on_cluster: Annotated[
        bool, typer.Option("--cluster", help="Also check its resources, paths and accounts in the cluster.")
    ] = False,
    kubeconfig: flags.Kubeconfig = None,
    context: flags.Context = None,
) -> None:
    """Check a policy file, and warn of what has no effect."""
    source = "stdin" if file == "-" else file
    policy = read_policy(file, lambda problem: output.note(f"warning: {describe(source, problem)}"))
    if on_cluster:
        cluster = Cluster(kubeconfig, context, None, True)
        flaws = [*rule_flaws(cluster, policy), *account_flaws(cluster, policy)]
        for finding, fix, own in flaws:
            text = f"{source}: {finding}; {fix}"
            output.error(text) if own else output.note(f"warning: {text}")
        cluster.require_all_read()
        if any(flaw.own for flaw in flaws):
            raise typer.Exit(1)
    output.line(f"{file}: valid, {len(policy.rules)} rules")


def presets(
    name: Annotated[
        str | None, typer.Argument(help="The preset to print.", autocompletion=preset_names)
    ] = None,
    form: Output = None,
) -> None:
    """List the presets, or print one as a policy to start from."""
    if name is not None:
        if name not in preset_names():
            raise Expected(f"unknown preset {name!r}; {suggest(name, preset_names())}")
        if form is Format.JSON:
            return output.data(Document(preset_text(name), name).data, form)
        return print(preset_text(name), end="")
    listed = [
        {
            "name": each,
            "default": each in DEFAULT_PRESETS,
            "description": Document(preset_text(each), each).data["description"],
        }
        for each in preset_names()
    ]
    if form:
        return output.data(listed, form)
    rows = [(each["name"], "yes" if each["default"] else "no", each["description"]) for each in listed]
    output.table(("NAME", "DEFAULT", "KEEPS"), rows)


def schema(form: Output = None) -> None:
    """Print the policy's JSON Schema, for editors."""
    document = {"$schema": "https://json-schema.org/draft/2020-12/schema", **PolicyForm.model_json_schema()}
    output.data(document, form or Format.JSON)
