"""Flux's `spec.ignore` of a Kustomization, and `spec.driftDetection.ignore` of a HelmRelease."""

import re
from collections.abc import Iterator
from functools import partial

from webhook.core.paths import key_token
from webhook.core.values import Json, lookup
from webhook.importers.patterns import of_regex, of_selector
from webhook.importers.routes import of_pointer
from webhook.importers.setting import Field, Setting, Target, Unconvertible, listed, refused, text_of

TOOL = "Flux"
_PLACES = {
    "kustomize.toolkit.fluxcd.io": ("spec", "ignore"),
    "helm.toolkit.fluxcd.io": ("spec", "driftDetection", "ignore"),
}


def settings(document: Json, source: str) -> Iterator[Setting]:
    for group, at in _PLACES.items():
        # A GitRepository has a `spec.ignore` too, which is a text.
        entries, ours = lookup(document, at), text_of(document.get("apiVersion") or group).startswith(group)
        # Flux labels each object with the name and namespace of what deploys it.
        labels = tuple(
            (f"{group}/{key}", (_substituted(value, "*"),))
            for key in ("name", "namespace")
            if (value := text_of(lookup(document, ("metadata", key))))
        )
        for entry in listed(entries) if ours and not isinstance(entries, str) else ():
            texts = map(text_of, listed(lookup(entry, ("paths",))))
            fields = [Field(text or '""', partial(of_pointer, text)) for text in texts]
            targets = partial(_targets, lookup(entry, ("target",)), labels)
            yield Setting(source, TOOL, targets, fields or [refused("an entry", "it has no paths")])


def _substituted(text: str, anything: str) -> str:
    return re.sub(r"\$\{.*?\}", anything, text)


def _targets(selector: Json, labels: tuple[tuple[str, tuple[str, ...]], ...]) -> list[Target]:
    def part(key: str) -> str:
        return text_of(lookup(selector, (key,)))

    groups, kinds, namespaces, names = (
        of_regex(_substituted(part(key), ".*")) if part(key) else ()
        for key in ("group", "kind", "namespace", "name")
    )
    target = Target(groups, kinds, namespaces, (), names, labels + of_selector(part("labelSelector")))
    match of_selector(part("annotationSelector")):
        case ():
            return [target]
        case ((key, values),):
            caveat = "" if values == ("*",) else f"the rule applies whatever value the annotation {key} has"
            return [target._replace(has=f"metadata.annotations{key_token(key)}", caveat=caveat)]
    raise Unconvertible("a rule can ask for one annotation only")
