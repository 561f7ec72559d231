"""From a policy's form to the core's `Policy`: presets pulled in, writers resolved."""

import os
import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache
from importlib.resources import files

from webhook.core.globs import Globs
from webhook.core.holds import KEEP
from webhook.core.rules import CONTROLLERS, DEPLOYERS, MANUAL, OTHERS, SELF_SERVICE, Policy, Rule, Writer
from webhook.core.values import Location, lookup
from webhook.durations import duration
from webhook.policy.annotation import reader
from webhook.policy.bases import blank_warnings, match_warnings, rule_warnings
from webhook.policy.document import MAX_BYTES, Document, Problem, suggest
from webhook.policy.roles import writer_warnings
from webhook.policy.rules import RuleCompiler, compile_path, compile_scope
from webhook.policy.schema import (
    ManualHoldsForm,
    MatchForm,
    PolicyForm,
    PresetForm,
    RuleForm,
    SelfServiceForm,
    WriterForm,
    read_form,
)

_SHIPPED = files("webhook.policy")
_ACCOUNT = re.compile(r"(?:system:serviceaccount:)?([a-z0-9-]+)[/:]([a-z0-9*.-]+)")
_UNNAMED_ROLES = ("person", "bystander")
"""No rule can name a writer that has one of these."""
_ONCE_FREE = {"flux-operator", "config-sync", "fleet", "sveltos", "kro", "composition", "terraform"}

Warn = Callable[[Problem], None]
"""Told, in the order of their lines, of the parts of a good policy that do not do what they say."""


def preset_names() -> list[str]:
    return sorted(entry.name.removesuffix(".yaml") for entry in (_SHIPPED / "presets").iterdir())


def preset_text(name: str) -> str:
    return (_SHIPPED / "presets" / f"{name}.yaml").read_text(encoding="utf-8")


def default_policy() -> Policy:
    return parse_policy("{apiVersion: fieldkeeper.io/v1, kind: Policy}")


def load_policy(path: str | os.PathLike[str], warn: Warn | None = None) -> Policy:
    with open(path, "rb") as file:
        return parse_policy(file.read(MAX_BYTES + 1), os.fspath(path), warn)


def parse_policy(content: str | bytes, source: str = "policy", warn: Warn | None = None) -> Policy:
    return compile_document(Document(content, source), warn)


def compile_document(document: Document, warn: Warn | None) -> Policy:
    form = read_form(document)
    forms = _writer_forms(document, form)
    writers = {
        name: _writer(document, name, each) for name, each in forms.items() if each.role not in _UNNAMED_ROLES
    }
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
    if form.self_service:
        if SELF_SERVICE in names:
            document.complain((SELF_SERVICE,), "a rule has this name too", "rename the rule")
        rules.append(_offer(document, form.self_service, form.mode, writers))
    if form.manual_holds:
        if MANUAL in names or MANUAL in writers:
            document.complain((MANUAL,), "a rule or a writer has this name too", "rename that")
        rules.append(_manual_offer(document, form.manual_holds, form.mode, writers))
    document.check()
    people, bystanders = (_all_of(forms, role) for role in _UNNAMED_ROLES)
    policy = Policy(writers, tuple(rules), _autoscalers(writers), people, bystanders, document.data)
    if warn:
        for problem in sorted(set(_warnings(document, form, policy))):
            warn(problem)
    return policy


def _autoscalers(writers: dict[str, Writer]) -> tuple[Rule, ...]:
    """Unless the preset is in use, an override of its writers is no fault. So complaints go nowhere."""
    compiler = RuleCompiler(Document("{}", "autoscaling"), ("presets", 0), writers, {})
    shipped = _shipped("presets", "autoscaling.yaml").rules
    return tuple(compiler.compile(rule, f"autoscaling/{rule.name}", "enforce") for rule in shipped)


def _without_paths(
    document: Document,
    name: str,
    form: SelfServiceForm | ManualHoldsForm,
    mode: str,
    writers: dict[str, Writer],
) -> Rule:
    given = {"name": name, "resources": form.resources, "match": form.match}
    written = RuleForm.model_construct(None, keep=[], of=[CONTROLLERS], **given)
    return RuleCompiler(document, (name,), writers, {}).compile(written, name, form.mode or mode)


def _offer(document: Document, form: SelfServiceForm, mode: str, writers: dict[str, Writer]) -> Rule:
    """`selfService` is a rule with no paths, which an object's annotation supplies."""
    rule = _without_paths(document, SELF_SERVICE, form, mode, writers)
    offer = replace(rule, of=(Writer(KEEP, members=rule.of),), annotated=True)
    return replace(offer, reads=reader(offer, writers))


def _manual_offer(document: Document, form: ManualHoldsForm, mode: str, writers: dict[str, Writer]) -> Rule:
    """`manualHolds` is one too. Its paths are what members write while an object has a manual hold."""
    for index, resource in enumerate(form.resources):
        if "*" in resource:  # Each is watched, to end its holds on time.
            document.complain(
                (MANUAL, "resources", index), f"{resource!r} is a pattern", "name each resource"
            )
    return replace(
        _without_paths(document, MANUAL, form, mode, writers),
        of=(Writer(MANUAL, groups=Globs(form.groups)),),
        of_label=", ".join(form.groups),
        known=True,
        longest=int(duration(form.longest).total_seconds()),
        longest_label=form.longest,
    )


def _warnings(document: Document, form: PolicyForm, policy: Policy) -> Iterator[Problem]:
    for name, own in form.writers.items():
        for at, *why in writer_warnings(own, policy.writers[name]) if name in policy.writers else ():
            yield Problem(document.line_of(("writers", name, *at)), "", *why)
    for at, *why in document.remarks:
        yield Problem(document.line_of(at), document.rule_at(at), *why)
    for key, listed in (("presets", form.presets), ("rules", form.rules)):
        for index in range(len(listed)):
            for at, *why in blank_warnings(lookup(document.data, (key, index))):
                yield Problem(document.line_of((key, index, *at)), document.rule_at((key, index)), *why)
    for key in (SELF_SERVICE, MANUAL):
        for at, *why in blank_warnings(lookup(document.data, (key,))):
            yield Problem(document.line_of((key, *at)), "", *why)
    matches: dict[Location, MatchForm | None] = {
        ("presets", i): each.match for i, each in enumerate(form.presets)
    }
    matches |= {("rules", i): each.match for i, each in enumerate(form.rules)}
    matches[SELF_SERVICE,] = form.self_service.match if form.self_service else None
    matches[MANUAL,] = form.manual_holds.match if form.manual_holds else None
    for place, match in matches.items():
        for at, *why in match_warnings(match) if match else ():
            yield Problem(document.line_of((*place, *at)), document.rule_at(place), *why)
    # An override of a writer can leave a preset's rule idle too.
    origins = [
        (("presets", index), rule)
        for index, preset in enumerate(form.presets)
        for rule in _shipped("presets", f"{preset.name}.yaml").rules
    ]
    origins += [(("rules", index), rule) for index, rule in enumerate(form.rules)]
    for (origin, written), rule in zip(origins, policy.rules, strict=False):
        for at, *why in rule_warnings(written, rule):
            yield Problem(document.line_of((*origin, *at)), rule.name, *why)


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
        if preset.outage:
            rule = rule.model_copy(update={"outage": preset.outage})
        compiler = RuleCompiler(document, ("presets", index), writers, form.writers)
        scopes = (compile_scope(preset.match),) if preset.match else ()
        mode = preset.mode or rule.mode or form.mode
        rules.append(compiler.compile(rule, f"{preset.name}/{rule.name}", mode, scopes))
    if preset.outage == "refuse" and not any(rule.refuses for rule in rules):
        cause = f"outage is ignored: only holds are guarded, and preset {preset.name!r} makes none"
        document.remark(("presets", index, "outage"), cause, "remove it, or set webhook.failurePolicy: Fail")
    return rules


def shipped_writers(presets: list[str]) -> dict[str, WriterForm]:
    """Those that a preset brings count only beside it, so a new one changes no policy that has its name."""
    found = dict(_shipped("writers.yaml").writers)
    for name in sorted(set(presets).intersection(preset_names())):
        found |= _shipped("presets", f"{name}.yaml").writers
    return found


def controllers_of(preset: str) -> list[str]:
    built_in = shipped_writers([preset])
    named = [
        name for rule in _shipped("presets", f"{preset}.yaml").rules for name in (*rule.of, *rule.against)
    ]
    return [
        n
        for n in dict.fromkeys(named)
        if n != CONTROLLERS and n in built_in and built_in[n].role == "controller"
    ]


def _add_accounts(document: Document, index: int, preset: PresetForm, forms: dict[str, WriterForm]) -> None:
    """A preset's accounts join those that its controller has."""
    users = list(preset.user)
    for text in preset.service_account:
        if found := _ACCOUNT.fullmatch(text):
            users.append(f"system:serviceaccount:{found[1]}:{found[2]}")
        else:
            hint = "write NAMESPACE/NAME, with no * in the namespace"
            document.complain(
                ("presets", index, "serviceAccount"), f"{text!r} is not a service account", hint
            )
    if not users or preset.name not in preset_names():
        return
    if not (names := controllers_of(preset.name)):
        document.complain(
            ("presets", index), f"preset {preset.name!r} has no controller", "remove its account"
        )
    for name in names:
        forms[name] = forms[name].model_copy(update={"users": [*forms[name].users, *users]})


def _writer_forms(document: Document, form: PolicyForm) -> dict[str, WriterForm]:
    """An override replaces the keys that it gives, and leaves the built-in writer's other keys."""
    forms: dict[str, WriterForm] = shipped_writers([preset.name for preset in form.presets])
    for name, own in form.writers.items():
        given = {key: getattr(own, key) for key in own.model_fields_set}
        if name in _ONCE_FREE and _is_a_namesake(document, form, name, forms[name]):
            built_in = forms.pop(name)
            forms |= {f"built-in {name}": built_in} if built_in.role in _UNNAMED_ROLES else {}
        forms[name] = forms[name].model_copy(update=given) if name in forms else own
        if name == OTHERS:
            document.complain(("writers", name), f"{OTHERS!r} is a reserved name", "choose another")
        elif name == CONTROLLERS and own.role in _UNNAMED_ROLES:
            document.complain(("writers", name, "role"), f"{name!r} is always a controller", "remove role")
        elif name == DEPLOYERS:
            forms[name] = own.model_copy(update={"role": "deployer"})
        elif not given or not (forms[name].users or forms[name].groups or forms[name].field_managers):
            document.complain(
                ("writers", name), f"writer {name!r} matches nobody", "give it users or fieldManagers"
            )
    for index, preset in enumerate(form.presets):
        _add_accounts(document, index, preset, forms)
    return forms


def _is_a_namesake(document: Document, form: PolicyForm, name: str, built_in: WriterForm) -> bool:
    """A policy may have had a writer of this name before there was a built-in one. It keeps its meaning."""
    own = form.writers[name]
    if own.role:
        return own.role != built_in.role or (own.role == "deployer" and bool(own.field_managers))
    if own.users or own.groups:
        role = "controller" if any(name in rule.of for rule in form.rules) else built_in.role
    else:
        role = "deployer" if own.field_managers else built_in.role
    if role != built_in.role:
        cause = (
            f"writer {name!r} is taken for a {role} of your own, and the built-in one is a {built_in.role}"
        )
        document.remark(
            ("writers", name), cause, f"write role: {role}, or role: {built_in.role} to override that"
        )
    return role != built_in.role or (role == "deployer" and bool(own.field_managers) and not own.users)


def _writer(document: Document, name: str, form: WriterForm) -> Writer:
    marks = [compile_path(document, ("writers", name, "marks", i), text) for i, text in enumerate(form.marks)]
    deployer = form.role == "deployer" if form.role else not (form.users or form.groups)
    return Writer(
        name,
        deployer and name != CONTROLLERS,
        Globs(form.users),
        Globs(form.groups),
        Globs(form.field_managers),
        tuple(form.owner_kinds),
        form.client_side,
        form.manifest_annotation,
        tuple(mark for mark in marks if mark),
        form.forces,
    )


def _all_of(forms: dict[str, WriterForm], role: str) -> Writer:
    users, groups, managers = (
        Globs(text for form in forms.values() if form.role == role for text in getattr(form, key))
        for key in ("users", "groups", "field_managers")
    )
    return Writer(role, False, users, groups, managers)
