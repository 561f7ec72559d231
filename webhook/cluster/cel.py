"""Putting CEL expressions together. Text from a policy enters them only through `literal`."""

import re

import orjson

from webhook.core.globs import Globs
from webhook.core.rules import Rule, Writer
from webhook.core.values import Json

RESOURCE = "(request.resource.resource + (request.resource.group == '' ? '' : '.' + request.resource.group))"
NAMESPACE = "(has(request.namespace) ? request.namespace : '')"
_USER = "(has(request.userInfo.username) ? request.userInfo.username : '')"
_SPECIAL = re.compile(r"[\\.+*?()|\[\]{}^$]")


def literal(value: Json) -> str:
    return orjson.dumps(value).decode()


def escaped(text: str) -> str:
    """For a regular expression."""
    return _SPECIAL.sub(r"\\\g<0>", text)


def any_of(*parts: str) -> str:
    return _join(parts, " || ", "true", "false")


def all_of(*parts: str) -> str:
    return _join(parts, " && ", "false", "true")


def _join(parts: tuple[str, ...], operator: str, decisive: str, neutral: str) -> str:
    left = [part for part in dict.fromkeys(parts) if part != neutral]
    if decisive in left:
        return decisive
    return f"({operator.join(left)})" if left else neutral


def among(subject: str, globs: Globs) -> str:
    if "*" in globs.patterns:
        return "true"
    wild = Globs(pattern for pattern in globs.patterns if "*" in pattern)
    exact = sorted({text for text in globs.patterns if "*" not in text and text not in wild})
    tests = [f"{subject} in {literal(exact)}"] if exact else []
    expressions = []
    starts = tuple(each[:-1] for each in wild.patterns if each.find("*") == len(each) - 1)
    for pattern in dict.fromkeys(wild.patterns):
        first, *middle, last = pattern.split("*")
        if any(first.startswith(start) and pattern != f"{start}*" for start in starts):
            continue
        if middle or (first and last):
            expressions.append(".*".join(map(escaped, pattern.split("*"))))
        else:
            tests.append(f"{subject}.{'startsWith' if first else 'endsWith'}({literal(first or last)})")
    if expressions:
        tests.append(f"{subject}.matches({literal('^(?:' + '|'.join(expressions) + ')$')})")
    return any_of(*tests)


def is_user(writers: tuple[Writer, ...]) -> str:
    users = Globs(pattern for writer in writers for pattern in writer.users.patterns)
    groups = Globs(pattern for writer in writers for pattern in writer.groups.patterns)
    in_group = f"has(request.userInfo.groups) && request.userInfo.groups.exists(g, {among('g', groups)})"
    return any_of(among(_USER, users), in_group if groups else "false")


def placed(rule: Rule) -> list[str]:
    """The tests of a rule's resources and namespaces."""
    parts = [among(RESOURCE, rule.resources)]
    # Most writes are to another resource, which this shows without joining texts.
    if not any("*" in name for name in rule.resources.patterns):
        plurals = Globs(name.partition(".")[0] for name in rule.resources.patterns)
        parts.insert(0, among("request.resource.resource", plurals))
    elif all(name.startswith("*.") and "*" not in name[2:] for name in rule.resources.patterns):
        parts = [among("('.' + request.resource.group)", rule.resources)]
    for scope in rule.scopes:
        if scope.namespaces:
            parts.append(among(NAMESPACE, scope.namespaces))
        if scope.exclude_namespaces:
            parts.append(f"!{among(NAMESPACE, scope.exclude_namespaces)}")
    return parts


def has_key(obj: str, kind: str, key: str) -> str:
    return f"(has({obj}.metadata.{kind}) && {literal(key)} in {obj}.metadata.{kind})"


def labelled(obj: str, key: str, values: Globs) -> str:
    return all_of(has_key(obj, "labels", key), among(f"{obj}.metadata.labels[{literal(key)}]", values))
