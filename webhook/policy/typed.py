"""Paths and users as people type them: read as meant where that is certain, or else remarked on."""

import re
from collections.abc import Iterator
from itertools import pairwise

import orjson

from webhook.core.paths import Key, Keys, Path, key_token, parse

_QUOTED = re.compile(r'("(?:[^"\\]|\\.)*")')
_SINGLE_QUOTED = re.compile(r"(?<=[\[=])\s*'([^'\"]*)'")
_FILTER = re.compile(r"\[\?\(\s*@\.([^()]*?)\s*\)\]")
_ACCOUNT = re.compile(r"(?:(?:serviceaccounts?|sa)[:/]([a-z0-9*-]+)[:/]|([a-z0-9*-]+)/)([a-z0-9*.-]+)")
_ROLE = re.compile(r"arn:(aws[a-z-]*):iam::(\d{12}):role/(?:.*/)?([^/]+)")

_CONTAINER = (
    "name image imagePullPolicy command args workingDir ports env envFrom resources resizePolicy "
    "volumeMounts volumeDevices livenessProbe readinessProbe startupProbe lifecycle securityContext"
)
LISTS = {
    "containers": ("name", _CONTAINER),
    "initContainers": ("name", _CONTAINER),
    "env": ("name", "name value valueFrom"),
    "volumes": ("name", "name configMap secret emptyDir hostPath projected persistentVolumeClaim"),
    "volumeMounts": ("mountPath", "name mountPath subPath readOnly"),
    "imagePullSecrets": ("name", "name"),
    "ports": ("port,protocol", "name port protocol targetPort nodePort appProtocol containerPort hostPort"),
    "tolerations": ("*", "key operator value effect tolerationSeconds"),
    "rules": ("*", "host http apiGroups resources resourceNames verbs"),
    "paths": ("*", "path pathType backend"),
    "tls": ("*", "hosts secretName"),
    "subjects": ("*", "kind name namespace"),
    "metrics": ("*", "type resource pods object external containerResource"),
}
"""The lists of built-in kinds: how to go into each, and the fields of its elements."""
_FREE_FORM = {"data", "binaryData", "labels", "annotations", "selector", "matchLabels", "nodeSelector"}
_UNDER_SPEC = [Key(name) for name in ("replicas", "template", "strategy", "suspend")]
_TEXT_MAPS = ("labels", "annotations")
_POD_SPECS = dict.fromkeys(
    ["deployments.apps", "statefulsets.apps", "daemonsets.apps", "replicasets.apps", "jobs.batch"],
    "spec.template.spec",
) | {"cronjobs.batch": "spec.jobTemplate.spec.template.spec", "pods": "spec"}


def pointer_keys(pointer: str) -> list[str]:
    """A label or an annotation has nothing inside it, so a slash there is part of its key."""
    keys = [key.replace("~1", "/").replace("~0", "~") for key in pointer[1:].removesuffix("/").split("/")]
    if len(keys) > 3 and keys[-4] == "metadata" and keys[-3] in _TEXT_MAPS and "." in keys[-2]:
        keys[-2:] = ["/".join(keys[-2:])]
    return keys


def dotted(text: str) -> str:
    """Turn a JSON pointer, a JSONPath or a jq path into the path language."""
    text = text.strip()
    if text.startswith("/"):
        keys = pointer_keys(text)
        return "".join(
            f".{key}" if key in ("*", "**") or key.isdecimal() else key_token(key) for key in keys
        ).removeprefix(".")
    if text.startswith("{") and text.endswith("}"):
        text = text[1:-1]
    parts = _QUOTED.split(_FILTER.sub(r"[\1]", re.sub(r"^\$?\.(?!\.)|^\$(?=\[)", "", text)))
    for index in range(0, len(parts), 2):
        plain = re.sub(r"\s*==\s*", "=", parts[index]).replace("[]", "[*]")
        parts[index] = _SINGLE_QUOTED.sub(lambda found: orjson.dumps(found[1]).decode(), plain)
    return "".join(parts)


def into_lists(path: Path, built_in: bool) -> tuple[Path, tuple[str, str] | None]:
    """Return a path that goes into its lists, or the same one with what seems wrong and its fix."""
    tokens = list(path.tokens)
    doubt = None
    for index, step in reversed(list(enumerate(path.steps))[1:]):
        above = [each.name if type(each) is Key else "" for each in path.steps[:index]]
        name, key = above[-1], step.name if type(step) is Key else None
        if not name or not _FREE_FORM.isdisjoint(above) or type(step) not in (Key, Keys):
            continue
        known = name in LISTS and (built_in or ".template.spec." in ".".join(above))
        keys, fields = (
            LISTS[name] if known or (name.lower().endswith("containers") and name in LISTS) else ("*", "")
        )
        if name == "ports" and "" in above:
            keys = "containerPort,protocol"
        if key and key.isdecimal():
            tokens[index] = f"[{keys}]"
            doubt = (
                f"{key} reads as a map's key: a list is not entered by position, which an insertion changes"
            )
        elif fields and (step == Keys("*") or key in fields.split()):
            tokens[index] = f"[{keys}]" + (tokens[index] if key else "")
            doubt = doubt if known else f"{name} is usually a list, and the path takes it for a map"
        elif fields and key:
            tokens[index] = (
                f"[name={orjson.dumps(key).decode()}]" if keys == "name" else f"[{keys}]{tokens[index]}"
            )
            doubt = f"{name} is a list, and the path takes it for a map"
    text = "".join(tokens).removeprefix(".")
    if doubt:
        return path, (doubt, f"write {text}")
    return path if tokens == list(path.tokens) else parse(text), None


def misplaced(path: Path, resources: list[str]) -> Iterator[tuple[str, str]]:
    """Remark on a path of a workload that starts inside its pod, or leaves the template out."""
    homes = {_POD_SPECS.get(resource) for resource in resources}
    if None not in homes and path.steps[0] in _UNDER_SPEC:
        yield f"{resources[0]} has that under spec", f"write spec.{path.text}"
        return
    at = next(
        (i for i, step in enumerate(path.steps) if step in (Key("containers"), Key("initContainers"))), None
    )
    if at is None or None in homes or any(type(step) is not Key for step in path.steps[:at]):
        return
    if "".join(path.tokens[:at]).removeprefix(".") not in homes:
        yield (
            f"{resources[0]} has no containers there",
            f"write {min(map(str, homes))}{''.join(path.tokens[at:])}",
        )


def inside_text(path: Path, resources: list[str]) -> Iterator[tuple[str, str]]:
    """Remark on a key with dots that is not quoted, in a map whose values are text."""
    names = [step.name for step in path.steps if type(step) is Key]
    starts = [
        i + 2 for i, pair in enumerate(pairwise(names)) if pair[0] == "metadata" and pair[1] in _TEXT_MAPS
    ]
    if names[:1] in (["data"], ["binaryData"]) and {*resources} <= {"configmaps", "secrets"}:
        starts = [1]
    # At the top, metadata has a refusal of its own.
    if starts and names[0] != "metadata" and len(names) == len(path.steps) > starts[0] + 1:
        above, key = "".join(path.tokens[: starts[0]]).removeprefix("."), ".".join(names[starts[0] :])
        yield f"the values of {above} are text", f"write {above}{key_token(key)}"


def users(texts: list[str]) -> list[str]:
    """`ops/op` stands for that service account as well. A comma may be part of any other name."""
    found = []
    for text in texts:
        parts = [part.strip() for part in text.split(",")]
        accounts = all(part.startswith("system:") or _ACCOUNT.fullmatch(part) for part in parts)
        for part in parts if accounts else [text]:
            short = _ACCOUNT.fullmatch(part)
            found += [f"system:serviceaccount:{short[1] or short[2]}:{short[3]}", part] if short else [part]
            if role := _ROLE.fullmatch(part):  # EKS names a role's user after its session.
                found.append(f"arn:{role[1]}:sts::{role[2]}:assumed-role/{role[3]}/*")
    return found
