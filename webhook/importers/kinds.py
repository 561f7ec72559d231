"""From a group and a kind to the resources that a rule names."""

import re
from collections.abc import Iterable
from itertools import product
from typing import NamedTuple

from webhook.core.globs import matches
from webhook.importers.setting import Target, Unconvertible
from webhook.policy.resources import known, resource_named
from webhook.policy.rules import UNREACHABLE

_WITHOUT_NAMESPACE = re.compile(
    r"(namespaces|nodes|persistentvolumes|apiservices|customresourcedefinitions|cluster[a-z]{2,}"
    r"|(ingress|priority|storage|runtime|gateway)classes)(\..*)?"
)


class Served(NamedTuple):
    group: str
    kind: str
    name: str
    namespaced: bool


class Kinds:
    """With no cluster to ask, only well-known kinds are certain, and the others get the usual plural."""

    def __init__(self, served: Iterable[Served] = ()) -> None:
        self._served = list(served)
        self.guessed: dict[str, None] = {}

    def is_namespaced(self, name: str) -> bool:
        served = (each.namespaced for each in self._served if each.name == name)
        return next(served, not _WITHOUT_NAMESPACE.fullmatch(name))

    def resources(self, target: Target) -> list[str]:
        pairs = product(target.groups or ("*",), target.kinds or ("*",))
        found = dict.fromkeys(name for group, kind in pairs for name in self._named(group, kind))
        if not (reachable := [name for name in found if name.partition(".")[0] not in UNREACHABLE]):
            raise Unconvertible("the API server calls no webhook for a webhook configuration")
        return reachable

    def _named(self, group: str, kind: str) -> list[str]:
        if kind == "*" and group:
            return ["*" if group == "*" else f"*.{group}"]
        if kind == "*":
            return sorted({name for name in known().values() if "." not in name} - {"events"})
        if served := [e.name for e in self._served if matches(group, e.group) and matches(kind, e.kind)]:
            return served
        if not re.fullmatch(r"[A-Za-z][A-Za-z0-9]*", kind):
            raise Unconvertible(f"the kind {kind} is a pattern; use -A" if kind else "it names no kind")
        if group in ("", "*") and kind.lower() in known():
            return [known()[kind.lower()]]
        name = resource_named(f"{kind[0].upper()}{kind[1:]}.{group or '*'}")
        if not group and name.partition(".")[0] not in UNREACHABLE:
            raise Unconvertible(f"it gives no group, and the core group has no {kind}")
        if name not in known().values() and name.partition(".")[0] not in UNREACHABLE:
            self.guessed[name] = None
        return [name]
