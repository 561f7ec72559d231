"""The manual names every policy key, preset and command, and its policies draw no warning."""

import re

import pytest
import yaml

from tests.testbed import REPOSITORY
from webhook.cli.app import load
from webhook.offline.scenario import Scenario, Step
from webhook.policy import parse_policy, preset_names
from webhook.policy.schema import HEAD, PolicyForm

SCHEMA = PolicyForm.model_json_schema()
FORMS = {"PolicyForm": SCHEMA, **SCHEMA["$defs"]}


def page(name):
    return (REPOSITORY / name).read_text()


def examples(text):
    return [
        yaml.safe_load(each) for each in re.findall(r"^```yaml\n(.*?)^```", text, re.DOTALL | re.MULTILINE)
    ]


def keys_in(data):
    if isinstance(data, dict):
        return set(data) | keys_in(list(data.values()))
    return set().union(*map(keys_in, data)) if isinstance(data, list) else set()


def named_keys(text):
    """Those in examples, and those that start a code span, as in `until` or `until: released`."""
    return keys_in(examples(text)) | set(re.findall(r"`(\w+)[`:]", text))


def preset_rows():
    """Each preset's cells in the table: the fight, what it was read from, and how it was tested."""
    lines = page("docs/presets.md").splitlines()
    rows = [line.strip("| ").split(" | ") for line in lines if line.startswith("| ")]
    return {name: cells for first, *cells in rows for name in re.findall(r"`([\w-]+)`", first)}


@pytest.mark.parametrize("form", FORMS)
def test_each_key_of_the_policy_is_named(form):
    text = "".join(page(f"docs/{name}.md") for name in ("policy", "preset-keys", "presets"))
    assert not FORMS[form]["properties"].keys() - named_keys(text)


def test_each_key_that_the_policy_page_leaves_out_has_an_example():
    keys = {key for form in FORMS.values() for key in form["properties"]}
    shown = keys_in(examples(page("docs/preset-keys.md")) + examples(page("docs/presets.md")))
    assert not keys - named_keys(page("docs/policy.md")) - shown


@pytest.mark.parametrize("name", ["policy", "preset-keys", "presets", "annotation", "deployers"])
def test_the_policies_draw_no_warning(name):
    policies = [each["policy"] for each in examples(page(f"docs/{name}.md")) if "policy" in each]
    warnings = []
    for policy in policies:
        parse_policy(yaml.safe_dump(HEAD | policy), warn=warnings.append)
    assert policies and not warnings


def test_the_table_lists_the_presets():
    assert preset_rows().keys() == set(preset_names())


@pytest.mark.parametrize("name", preset_names())
def test_each_preset_says_its_fight_what_it_was_read_from_and_whether_that_ran(name):
    fight, source, tested = preset_rows()[name]
    assert fight
    assert re.search(r"\d\.\d|\b[0-9a-f]{7,}\b", source)
    assert re.search(r"\b(real|imitated)\b", tested)


def test_each_command_is_named():
    commands = {command.name for command in load().registered_commands}
    assert commands and not commands - set(re.findall(r"fieldkeeper (\w+)", page("docs/commands.md")))


def test_each_key_of_a_scenario_is_named():
    assert not {*Scenario.model_fields, *Step.model_fields} - named_keys(page("tests/scenarios/README.md"))
