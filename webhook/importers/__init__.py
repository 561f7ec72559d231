"""The ignore settings of Argo CD, Flux and kapp, read into the terms of a policy."""

from collections.abc import Iterator

from webhook.core.values import Json, lookup
from webhook.importers import argocd, flux, kapp
from webhook.importers.setting import Setting, listed


def settings_in(document: Json, file: str = "") -> Iterator[Setting]:
    """They are known by their keys and not by `kind`, so a patch or an excerpt will do."""
    if not isinstance(document, dict):
        return
    for item in listed(document.get("items")):
        yield from settings_in(item, file)
    kind, namespace, name = (
        value if isinstance(value := lookup(document, at), str) else ""
        for at in (("kind",), ("metadata", "namespace"), ("metadata", "name"))
    )
    source = f"{kind} {namespace}{'/' * bool(namespace)}{name}".strip() if name else file
    for read in (argocd.settings, flux.settings, kapp.settings):
        yield from read(document, source)
