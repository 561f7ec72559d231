"""`validate`, `presets` and `schema`: the commands about policies themselves."""

import sys
from typing import Annotated

import typer

from webhook.background import Expected
from webhook.cli import output
from webhook.cli.flags import Format, Output
from webhook.policy import load_policy, parse_policy, preset_names, preset_text
from webhook.policy.document import MAX_BYTES, Document, suggest
from webhook.policy.schema import DEFAULT_PRESETS, PolicyForm


def validate(file: Annotated[str, typer.Argument(help="A policy, or - for standard input.")]) -> None:
    """Check a policy file."""
    policy = parse_policy(sys.stdin.buffer.read(MAX_BYTES + 1), "stdin") if file == "-" else load_policy(file)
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
