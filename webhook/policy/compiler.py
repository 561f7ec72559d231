"""From a policy's form to the core's `Policy`: presets pulled in, writers resolved."""

import os
from functools import cache
from importlib.resources import files

from webhook.core.globs import Globs
from webhook.core.policy import CONTROLLERS, DEPLOYERS, OTHERS, Policy, Rule, Writer
from webhook.policy.document import MAX_BYTES, Document, suggest
from webhook.policy.rules import RuleCompiler, compile_path, compile_scope
from webhook.policy.schema import PolicyForm, PresetForm, WriterForm, read_form

_SHIPPED = files("webhook.policy")


def preset_names() -> list[str]:
    return sorted(entry.name.removesuffix(".yaml") for entry in (_SHIPPED / "presets").iterdir())


def preset_text(name: str) -> str:
    return (_SHIPPED / "presets" / f"{name}.yaml").read_text(encoding="utf-8")


def default_policy() -> Policy:
    return parse_policy("{apiVersion: fieldkeeper.io/v1, kind: Policy}")


def load_policy(path: str | os.PathLike[str]) -> Policy:
    with open(path, "rb") as file:
        return parse_policy(file.read(MAX_BYTES + 1), os.fspath(path))


def parse_policy(content: str | bytes, source: str = "policy") -> Policy:
    document = Document(content, source)
    form = read_form(document)
    writers = _writers(document, form)
    rules: list[Rule] = []
    seen = set()
    for index, preset in enumerate(form.presets):
        at = ("presets", index)
        if preset.name not in preset_names():
            document.complain(at, f"unknown preset {preset.name!r}", suggest(preset.name, preset_names()))
        elif preset.name in seen:
            document.complain(at, f"preset {preset.name!r} is listed twice", "list it once")
        else:
            seen.add(preset.name)
            rules += _preset_rules(document, index, preset, form, writers)
    names = {rule.name for rule in rules}
    for index, rule in enumerate(form.rules):
        if rule.name in names:
            document.complain(("rules", index, "name"), "another rule has this name", "give each its own")
        names.add(rule.name)
        compiler = RuleCompiler(document, ("rules", index), writers, form.writers)
        rules.append(compiler.compile(rule, rule.name, rule.mode or form.mode))
    document.check()
    return Policy(writers, tuple(rules))


@cache
def _shipped(*path: str) -> PolicyForm:
    return read_form(Document(_SHIPPED.joinpath(*path).read_bytes(), path[-1]))


def _preset_rules(
    document: Document, index: int, preset: PresetForm, form: PolicyForm, writers: dict[str, Writer]
) -> list[Rule]:
    rules = []
    shipped = _shipped("presets", f"{preset.name}.yaml").rules
    if preset.action and all(rule.of for rule in shipped):
        document.complain(
            ("presets", index, "action"), f"preset {preset.name!r} pins nothing", "remove action"
        )
    for rule in shipped:
        if preset.action and not rule.of:
            rule = rule.model_copy(update={"action": preset.action})
        compiler = RuleCompiler(document, ("presets", index), writers, form.writers)
        scopes = (compile_scope(preset.match),) if preset.match else ()
        mode = preset.mode or rule.mode or form.mode
        rules.append(compiler.compile(rule, f"{preset.name}/{rule.name}", mode, scopes))
    return rules


def _writers(document: Document, form: PolicyForm) -> dict[str, Writer]:
    """An override replaces the keys that it gives, and leaves the built-in writer's other keys."""
    forms: dict[str, WriterForm] = dict(_shipped("writers.yaml").writers)
    for name, own in form.writers.items():
        given = {key: getattr(own, key) for key in own.model_fields_set}
        forms[name] = forms[name].model_copy(update=given) if name in forms else own
        if name == OTHERS:
            document.complain(("writers", name), f"{OTHERS!r} is a reserved name", "choose another")
        elif name == DEPLOYERS:
            forms[name] = own.model_copy(update={"role": "deployer"})
        elif not given or not (forms[name].users or forms[name].groups or forms[name].field_managers):
            document.complain(
                ("writers", name), f"writer {name!r} matches nobody", "give it users or fieldManagers"
            )
    writers = {}
    for name, each in forms.items():
        marks = [
            compile_path(document, ("writers", name, "marks", i), text) for i, text in enumerate(each.marks)
        ]
        deployer = each.role == "deployer" if each.role else not (each.users or each.groups)
        writers[name] = Writer(
            name,
            deployer and name != CONTROLLERS,
            Globs(each.users),
            Globs(each.groups),
            Globs(each.field_managers),
            tuple(each.owner_kinds),
            each.client_side,
            each.manifest_annotation,
            tuple(mark for mark in marks if mark),
        )
    return writers
