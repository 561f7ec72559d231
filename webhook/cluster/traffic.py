"""Which writes the API server has to send for a policy: a webhook entry's rules and match condition.

A condition may let too much through, never too little.
"""

import re
from collections.abc import Callable, Iterable
from typing import NamedTuple

import orjson

from webhook.core.globs import Globs, matches
from webhook.core.holds import HELD, RELEASE
from webhook.core.policy import CONTROLLERS, OTHERS, Basis, Policy, Rule, Writer
from webhook.core.values import Json

_MAX_EXPRESSION = 16_000
"""Beyond this the condition would cost the API server more than the calls that it saves."""

_RESOURCE = "(request.resource.resource + (request.resource.group == '' ? '' : '.' + request.resource.group))"
_SPECIAL = re.compile(r"[\\.+?()|\[\]{}^$]")
_NAMESPACE = "(has(request.namespace) ? request.namespace : '')"
_USER = "(has(request.userInfo.username) ? request.userInfo.username : '')"


class Traffic(NamedTuple):
    rules: list[Json]
    condition: str
    label_keys: tuple[str, ...] = ()
    """Labels that every object of interest has."""


def needs_groups(policy: Policy) -> bool:
    return any(name != "*" and "*" in name for rule in policy.rules for name in rule.resources.patterns)


def plan(policy: Policy, groups: Iterable[str]) -> tuple[Traffic, Traffic]:
    """Return the traffic for named resources, and for the rules that name `*`.

    No write matches both. A second call would see the stored value arrive, and take that for adoption.
    """
    served = list(groups)
    named: dict[str, set[str]] = {}
    for rule in policy.rules:
        for pattern in set(rule.resources.patterns) - {"*"}:
            for group, plural in _expand(pattern, served):
                named.setdefault(group, set()).update([plural, f"{plural}/scale"] if rule.scale else [plural])
    rules = [_rule([group], plurals, ["CREATE", "UPDATE"]) for group, plurals in sorted(named.items())]
    first = Traffic(rules, _condition(policy, policy.rules))

    everywhere = [rule for rule in policy.rules if "*" in rule.resources.patterns]
    if not everywhere:
        return first, Traffic([], "false")
    operations = ["CREATE", "UPDATE"] if any(rule.basis is Basis.HOLD for rule in everywhere) else ["UPDATE"]
    whole = sorted(group for group, plurals in named.items() if "*" in plurals)
    single = sorted(f"{plural}.{group}".rstrip(".") for group, plurals in named.items() for plural in plurals)
    elsewhere = f"!(request.resource.group in {_literal(whole)} || {_RESOURCE} in {_literal(single)})"
    keys = set.intersection(*({key for scope in r.scopes for key, _ in scope.labels} for r in everywhere))
    condition = _all(elsewhere, _condition(policy, everywhere))
    return first, Traffic([_rule(["*"], {"*"}, operations)], condition, tuple(sorted(keys)))


def _expand(pattern: str, groups: list[str]) -> set[tuple[str, str]]:
    """The API server knows no partial wildcards in groups, so name each that is served."""
    plural, _, group = pattern.partition(".")
    if "*" not in pattern:
        return {(group, plural)}
    sample = "x" if plural == "*" else plural
    found = {(name, plural) for name in groups if matches(pattern, f"{sample}.{name}")}
    return found if "*" in group else found | {(group, plural)}


def _rule(groups: list[str], plurals: set[str], operations: list[str]) -> Json:
    if "*" in plurals:  # The API server refuses `*` beside a plain resource.
        plurals = {"*"} | ({"*/scale"} if any("/" in name for name in plurals) else set())
    return {
        "apiGroups": groups,
        "apiVersions": ["*"],
        "operations": operations,
        "resources": sorted(plurals),
        "scope": "*",
    }


def _condition(policy: Policy, rules: Iterable[Rule]) -> str:
    keys = _literal([HELD, RELEASE])
    marked = _either(
        lambda obj: f"has({obj}.metadata.annotations) && {keys}.exists(k, k in {obj}.metadata.annotations)"
    )
    expression = _any(marked, *(_affects(policy, rule) for rule in rules))
    return expression if len(expression) <= _MAX_EXPRESSION else "true"


def _affects(policy: Policy, rule: Rule) -> str:
    parts = [_in(_RESOURCE, rule.resources)]
    for scope in rule.scopes:
        if scope.namespaces:
            parts.append(_in(_NAMESPACE, scope.namespaces))
        if scope.exclude_namespaces:
            parts.append(f"!{_in(_NAMESPACE, scope.exclude_namespaces)}")
    if rule.basis is Basis.HOLD:
        evidence = [_managed_by(rule.of_managers), _owned_by(rule.of)]
        # A watch can be the evidence, and a reference can stand beside its value, with no trace here.
        unseen = "oldObject != null" if rule.scale or rule.references else "false"
        parts.append(_any(unseen, _by(policy, rule.of), *evidence))
    else:
        parts += ["oldObject != null", _by(policy, rule.against)]
        if rule.basis is Basis.OWNER and OTHERS not in rule.of_names:
            parts.append(_managed_by(rule.of_managers))
    return _all(*parts)


def _by(policy: Policy, writers: tuple[Writer, ...]) -> str:
    if any(writer.deployer for writer in writers):  # Not every deployer names its field manager.
        return "true"
    if any(writer.name == CONTROLLERS for writer in writers):
        writers = tuple(writer for writer in policy.writers.values() if not writer.deployer)
    users = Globs(pattern for writer in writers for pattern in writer.users.patterns)
    groups = Globs(pattern for writer in writers for pattern in writer.groups.patterns)
    in_group = f"has(request.userInfo.groups) && request.userInfo.groups.exists(g, {_in('g', groups)})"
    return _any(_in(_USER, users), in_group if groups else "false")


def _managed_by(managers: Globs) -> str:
    if not managers:
        return "false"
    test = f"has(m.manager) && {_in('m.manager', managers)}"
    return _either(
        lambda obj: f"has({obj}.metadata.managedFields) && {obj}.metadata.managedFields.exists(m, {test})"
    )


def _owned_by(writers: tuple[Writer, ...]) -> str:
    kinds = [kind.partition(".")[0] for writer in writers for kind in writer.owner_kinds]
    if not kinds:
        return "false"
    test = f"ownerReferences.exists(r, r.kind in {_literal(kinds)})"
    return _either(lambda obj: f"has({obj}.metadata.ownerReferences) && {obj}.metadata.{test}")


def _either(test: Callable[[str], str]) -> str:
    return _any(test("object"), f"oldObject != null && {test('oldObject')}")


def _in(subject: str, globs: Globs) -> str:
    if "*" in globs.patterns:
        return "true"
    wild = Globs(pattern for pattern in globs.patterns if "*" in pattern)
    exact = sorted({text for text in globs.patterns if "*" not in text and text not in wild})
    tests = [f"{subject} in {_literal(exact)}"] if exact else []
    for pattern in wild.patterns:
        first, *middle, last = pattern.split("*")
        if middle or (first and last):
            expression = ".*".join(_SPECIAL.sub(r"\\\g<0>", part) for part in pattern.split("*"))
            tests.append(f"{subject}.matches({_literal(f'^{expression}$')})")
        else:
            tests.append(f"{subject}.{'startsWith' if first else 'endsWith'}({_literal(first or last)})")
    return _any(*tests)


def _literal(value: Json) -> str:
    return orjson.dumps(value).decode()


def _any(*parts: str) -> str:
    return _join(parts, " || ", "true", "false")


def _all(*parts: str) -> str:
    return _join(parts, " && ", "false", "true")


def _join(parts: tuple[str, ...], operator: str, decisive: str, neutral: str) -> str:
    left = [part for part in dict.fromkeys(parts) if part != neutral]
    if decisive in left:
        return decisive
    return f"({operator.join(left)})" if left else neutral
