"""Whether a path can find anything in a resource, by the cluster's OpenAPI schema."""

from collections.abc import Iterator
from typing import NamedTuple

from webhook.cluster.client import Client
from webhook.cluster.discovery import Resource
from webhook.core.globs import matches
from webhook.core.paths import SCALAR_KEYS, Descend, Elements, Key, Keys, Path, key_token
from webhook.core.values import Json
from webhook.policy.document import suggest

_OPEN = "x-kubernetes-preserve-unknown-fields"


class Misfit(NamedTuple):
    depth: int
    """How many steps of the path do fit."""
    cause: str
    fix: str


class Schemas:
    def __init__(self, client: Client) -> None:
        self._client = client
        self._index: list[str] | None = None
        self._documents: dict[str, dict[str, Json]] = {}

    def misfit(self, resource: Resource, path: Path) -> Misfit | None:
        """Return None if it fits any version, or if the resource publishes no schema."""
        return _nearest([_Walk(known, path).at(root, 0) for known, root in self._versions(resource)])

    def _versions(self, resource: Resource) -> Iterator[tuple[dict[str, Json], Json]]:
        if self._index is None:
            self._index = list((self._client.find("/openapi/v3") or {}).get("paths") or ())
        prefix = f"apis/{resource.group}/" if resource.group else "api/"
        for name in (each for each in self._index if each.startswith(prefix)):
            if name not in self._documents:
                document = self._client.find(f"/openapi/v3/{name}") or {}
                self._documents[name] = document.get("components", {}).get("schemas") or {}
            wanted = {"group": resource.group, "version": name.removeprefix(prefix), "kind": resource.kind}
            for schema in self._documents[name].values():
                if wanted in schema.get("x-kubernetes-group-version-kind", ()):
                    yield self._documents[name], schema


def _nearest(found: list[Misfit | None]) -> Misfit | None:
    return max(filter(None, found)) if found and all(found) else None


class _Walk:
    def __init__(self, known: dict[str, Json], path: Path) -> None:
        self._known, self._path = known, path

    def at(self, schema: Json, depth: int, in_map: bool = False) -> Misfit | None:
        steps, tokens = self._path.steps, self._path.tokens
        if depth == len(steps) or isinstance(step := steps[depth], Descend):
            return None
        schema = self._resolved(schema)
        kind, here = schema.get("type"), _text(tokens[:depth]) or "the object"
        if kind is None and not (schema.get("x-kubernetes-int-or-string") or "oneOf" in schema):
            return None
        if kind == "array":
            return self._in_list(schema, depth, here)
        if kind != "object":
            fix = f"write {here}"
            if in_map and all(type(each) is Key for each in steps[depth:]):
                key = ".".join(each.name for each in steps[depth - 1 :] if type(each) is Key)
                fix = f"write {_text(tokens[: depth - 1])}{key_token(key)}"
            return Misfit(depth, f"{here} is a plain value, with nothing inside it", fix)
        if not isinstance(step, Key | Keys):
            return Misfit(depth, f"{here} is a map, not a list", f'write {here}.KEY or {here}["KEY"]')
        fields = schema.get("properties") or {}
        pattern = step.name if isinstance(step, Key) else step.pattern
        if named := [each for name, each in fields.items() if matches(pattern, name)]:
            return _nearest([self.at(each, depth + 1) for each in named])
        if isinstance(values := schema.get("additionalProperties"), dict):
            return self.at(values, depth + 1, True)
        if schema.get(_OPEN) or not fields:
            return None
        return Misfit(depth, f"{here} has no field {pattern!r}", suggest(pattern, fields))

    def _in_list(self, schema: Json, depth: int, here: str) -> Misfit | None:
        step, item = self._path.steps[depth], self._resolved(schema.get("items"))
        if not isinstance(step, Elements):
            keys = schema.get("x-kubernetes-list-map-keys") or ["*"]
            rest = self._path.tokens[depth + (not isinstance(step, Key) or step.name.isdecimal()) :]
            return Misfit(depth, f"{here} is a list", f"write {here}[{','.join(keys)}]{''.join(rest)}")
        fields = {} if item.get(_OPEN) else item.get("properties") or {}
        for key in step.keys if fields else ():
            if key.name not in SCALAR_KEYS and key.fields[0] not in fields:
                cause = f"the elements of {here} have no field {key.fields[0]!r}"
                return Misfit(depth, cause, suggest(key.fields[0], fields))
        return self.at(item, depth + 1)

    def _resolved(self, schema: Json) -> Json:
        schema = schema if isinstance(schema, dict) else {}
        reference = schema.get("$ref") or (schema.get("allOf") or [{}])[0].get("$ref")
        return self._known.get(reference.rpartition("/")[2], {}) | schema if reference else schema


def _text(tokens: tuple[str, ...]) -> str:
    return "".join(tokens).removeprefix(".")
