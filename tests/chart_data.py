"""`python -m tests.chart_data`: writes what the chart must know from the package, its version too."""

import json
import re

import yaml

from tests.testbed import REPOSITORY
from webhook import __version__
from webhook.policy import default_policy, preset_names, preset_text
from webhook.policy.resources import known
from webhook.policy.schema import PolicyForm

CHART = REPOSITORY / "charts" / "fieldkeeper"


def policy_schema():
    """The keys and their choices. Types are left to the server, which reads more than a schema could say."""
    full = PolicyForm.model_json_schema()

    def lenient(node):
        name = node.get("$ref", "").rpartition("/")[2]
        node = full["$defs"].get(name, node)
        options = [each for each in node.get("anyOf", [node]) if each.get("type") != "null"]
        if len(options) > 1 or options[0] is not node:
            forms = [lenient(each) for each in options]
            if any("enum" in each for each in forms) and forms[1:]:
                return {}
            # None of these keywords rules out a value of another type.
            return {key: value for each in forms for key, value in each.items()}
        if "enum" in node or "const" in node:
            return {"enum": [*node.get("enum", [node.get("const")]), None]}
        if "properties" in node:
            keys = {key: lenient(each) for key, each in node["properties"].items()}
            keys |= {"true": keys["on"]} if "on" in keys else {}  # Helm reads YAML 1.1.
            required = {"required": node["required"]} if name and "required" in node else {}
            return {"additionalProperties": False, **required, "properties": keys}
        inner = {key: lenient(node[key]) for key in ("items", "additionalProperties") if node.get(key)}
        return {key: value for key, value in inner.items() if value}

    schema = {"type": "object"} | lenient(full)
    presets, rules = schema["properties"]["presets"], schema["properties"]["rules"]
    names = {"enum": preset_names()}
    presets["items"]["properties"]["name"] = names
    presets["items"] = {"if": {"type": "object"}, "then": presets["items"], "else": names}
    presets["type"] = rules["type"] = "array"
    rules["items"]["type"] = schema["properties"]["writers"]["type"] = "object"
    return schema


def files():
    schema = (CHART / "values.schema.json").read_text()
    keys = policy_schema()
    lines = [
        f"        {json.dumps(key)}: {json.dumps(value)}" for key, value in keys.pop("properties").items()
    ]
    policy = f'    "policy": {{\n      {json.dumps(keys)[1:-1]},\n      "properties": {{\n' + ",\n".join(
        lines
    )
    brought = {name: sorted(yaml.safe_load(preset_text(name)).get("writers", ())) for name in preset_names()}
    names = {
        "writers": sorted(default_policy().writers),
        "presetWriters": {name: writers for name, writers in brought.items() if writers},
        "resources": known(),
    }
    chart = (CHART / "Chart.yaml").read_text()
    return {
        "Chart.yaml": re.sub(r"(?m)^(version|appVersion): .*", rf"\1: {__version__}", chart),
        "values.schema.json": re.sub(
            r'(?ms)^    "policy": \{.*?^    \},', lambda _: policy + "\n      }\n    },", schema
        ),
        "names.yaml": "# Written by `python -m tests.chart_data`.\n" + yaml.safe_dump(names),
    }


if __name__ == "__main__":
    for name, text in files().items():
        (CHART / name).write_text(text)
