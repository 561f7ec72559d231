"""kapp's `rebaseRules`, in a Config or in a ConfigMap that holds one."""

import json
from collections.abc import Iterator
from functools import partial
from itertools import product

from webhook.background import Expected
from webhook.core.values import Json, lookup
from webhook.importers.patterns import of_regex
from webhook.importers.routes import as_path
from webhook.importers.setting import (
    Field,
    Index,
    Route,
    Setting,
    Target,
    Unconvertible,
    listed,
    refused,
    text_of,
    unreadable,
)
from webhook.manifests import documents

TOOL = "kapp"
LABEL = "kapp.k14s.io/config"
_MAX_TARGETS = 256


def settings(document: Json, source: str) -> Iterator[Setting]:
    configs, text = [document], lookup(document, ("data", "config.yml"))
    try:
        configs += documents(text, "its value") if isinstance(text, str) and "rebaseRules" in text else []
    except Expected as error:
        yield unreadable(source, TOOL, "config.yml", str(error))
    for rule in (each for config in configs for each in listed(lookup(config, ("rebaseRules",)))):
        paths = listed(lookup(rule, ("paths",))) or [listed(lookup(rule, ("path",)))]
        fields = [Field(_shown(path), partial(_routes, path)) for path in paths]
        sources = listed(lookup(rule, ("sources",)))
        if listed(lookup(rule, ("ytt",))):
            fields = [refused("a ytt overlay", "it is a program; write the rule by hand")]
        elif lookup(rule, ("type",)) != "copy" or "existing" not in sources:
            fields = [refused(each.text, "it keeps nothing of the stored object") for each in fields]
        caveat = ""
        if sources[:1] == ["new"]:
            caveat = "kapp let the manifest's value win; now a controller's stays until the manifest changes"
        yield Setting(source, TOOL, partial(_any, lookup(rule, ("resourceMatchers",))), fields, caveat)


def _shown(path: Json) -> str:
    return f"[{', '.join(part if isinstance(part, str) else json.dumps(part) for part in listed(path))}]"


def _routes(path: Json) -> list[Route]:
    routes: list[Route] = [()]
    for part in listed(path):
        steps: tuple[str | Index, ...]
        match part:
            case {"allIndexes": True}:
                steps = (Index(),)
            case {"index": int(position)}:
                steps = (Index(position),)
            case {"regex": str(regex)}:
                steps = of_regex(regex, False)
            case str():
                steps = (part,)
            case _:
                raise Unconvertible(f"{json.dumps(part)} is not a key, an index or a regex")
        routes = [(*route, step) for route in routes for step in steps]
        if len(routes) > _MAX_TARGETS:
            raise Unconvertible("it stands for too many paths")
    return routes


def _any(matchers: Json) -> list[Target]:
    if not (targets := [target for each in listed(matchers) for target in _targets(each)]):
        raise Unconvertible("its resourceMatchers match nothing")
    return targets


def _targets(matcher: Json) -> list[Target]:
    def one(given: Json, key: str) -> tuple[str, ...]:
        return (text,) if (text := text_of(given.get(key))) else ()

    match matcher:
        case {"allMatcher": _}:
            return [Target()]
        case {"anyMatcher": {"matchers": inner}}:
            return _any(inner)
        case {"andMatcher": {"matchers": list(inner)}}:
            found = [Target()]
            for each in inner:
                found = [_both(*pair) for pair in product(dict.fromkeys(found), _targets(each))]
            return found
        case {"apiVersionKindMatcher": {"apiVersion": str(version), "kind": str(kind)}}:
            return [Target((version.rpartition("/")[0],), (kind,))]
        case {"apiGroupKindMatcher": {"kind": str(kind)} as given}:
            return [Target(one(given, "apiGroup") or ("",), (kind,))]
        case {"kindNamespaceNameMatcher": {"kind": str(kind)} as given}:
            return [Target((), (kind,), one(given, "namespace"), names=one(given, "name"))]
        case {"hasNamespaceMatcher": dict(given)}:
            return [Target(namespaces=tuple(map(text_of, listed(given.get("names")))))]
        case {"notMatcher": {"matcher": {"hasNamespaceMatcher": {"names": [_, *_] as names}}}}:
            return [Target(excluded=tuple(map(text_of, names)))]
        case {"hasAnnotationMatcher": {"keys": [str(key)]}}:
            return [Target(has=as_path(("metadata", "annotations", key), False))]
        case {"notMatcher": {"matcher": {"emptyFieldMatcher": {"path": path}}}}:
            return [Target(has=as_path(route, False)) for route in _routes(path)]
    name = next(iter(matcher), "") if isinstance(matcher, dict) else ""
    raise Unconvertible(f"a rule has nothing like this {name or 'matcher'}; name the kinds by hand")


def _both(one: Target, other: Target) -> Target:
    parts = {name: value for name, value in other._asdict().items() if value}
    if any(getattr(one, name) and getattr(one, name) != value for name, value in parts.items()):
        raise Unconvertible("its andMatcher asks twice for the same thing, and a rule can ask once")
    return one._replace(**parts)
