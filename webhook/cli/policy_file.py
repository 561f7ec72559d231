"""Finding the policy in a file: alone, in Helm values, in a ConfigMap, or among other manifests."""

import sys
from collections.abc import Iterator
from pathlib import Path

import yaml

from webhook.cluster.policy_source import KEY
from webhook.core.rules import Policy
from webhook.core.values import Location, lookup
from webhook.policy.compiler import Warn, compile_document
from webhook.policy.document import MAX_BYTES, Document
from webhook.policy.schema import HEAD

_CHART_KEYS = {
    "policy",
    "existingPolicyConfigMap",
    "replicaCount",
    "image",
    "webhook",
    "tls",
    "rbac",
    "metrics",
}
_POLICY_KEYS = {"mode", "presets", "rules", "selfService", "writers"}
_VALUES_AT: tuple[Location, ...] = ((), ("fieldkeeper",), ("spec", "values"))
"""A values file, an umbrella chart's, and a HelmRelease."""


def read_policy(file: str | Path, warn: Warn | None = None) -> Policy:
    if str(file) == "-":
        content, source = sys.stdin.buffer.read(MAX_BYTES + 1), "stdin"
    else:
        with open(file, "rb") as opened:
            content, source = opened.read(MAX_BYTES + 1), str(file)
    return compile_document(_Manifests(content, source).policy(), warn)


class _Manifests(Document):
    _text: yaml.Node | None = None
    """The ConfigMap's entry, if the policy is in one."""

    def only_document(self, nodes: list[yaml.Node]) -> yaml.Node:
        found = [each for node in nodes for each in _objects(node) if _has_policy(each)]
        node = super().only_document(found or nodes)
        self._text = _node_at(node, "data", KEY)
        return node

    def policy(self) -> Document:
        kind = lookup(self.data, ("kind",))
        if kind == "ConfigMap":
            return self._inside()
        for at in _VALUES_AT if kind != "Policy" else ():
            values = lookup(self.data, at)
            if isinstance(values, dict) and values.keys() & _CHART_KEYS:
                if name := values.get("existingPolicyConfigMap"):
                    line = self.line_of((*at, "existingPolicyConfigMap"))
                    raise self.refusal(line, f"the policy is in the ConfigMap {name}", "give that instead")
                for key in _POLICY_KEYS & values.keys():
                    raise self.refusal(
                        self.line_of((*at, key)), f"the chart has no value {key}", "put it under policy"
                    )
                self.enter((*at, "policy"), HEAD)
                break
        return self

    def _inside(self) -> Document:
        if not isinstance(self._text, yaml.ScalarNode):
            raise self.refusal(1, f"the ConfigMap has no key {KEY}", "put the policy under that key of data")
        if self._text.style == "|":  # Its lines are the file's own.
            return Document("\n" * (self._text.start_mark.line + 1) + self._text.value, self.source)
        return Document(self._text.value, f"{self.source}: {KEY}")


def _objects(node: yaml.Node) -> Iterator[yaml.Node]:
    items = _node_at(node, "items")
    yield from items.value if isinstance(items, yaml.SequenceNode) else [node]


def _has_policy(node: yaml.Node) -> bool:
    """Kyverno has a kind `Policy` too."""
    version = _node_at(node, "apiVersion")
    inside = _node_at(node, "data", KEY) or _node_at(node, "spec", "values", "policy")
    return bool(inside or (version and version.value == HEAD["apiVersion"]))


def _node_at(node: yaml.Node | None, *keys: str) -> yaml.Node | None:
    for key in keys:
        pairs = node.value if isinstance(node, yaml.MappingNode) else ()
        node = next((value for name, value in pairs if name.value == key), None)
    return node
