"""Argo CD's `ignoreDifferences`: in an Application, an ApplicationSet, or the instance's own settings."""

import re
from collections.abc import Iterator
from functools import partial

from webhook.background import Expected
from webhook.core.values import Json, lookup
from webhook.importers.routes import of_jq, of_pointer
from webhook.importers.setting import Field, Setting, Target, listed, refused, text_of, unreadable
from webhook.manifests import documents

TOOL = "Argo CD"
_KEY = "resource.customizations"
_MANAGERS = "it names a writer and no field; fieldkeeper fights --suggest finds the fields"
_LOCAL = ("", "in-cluster", "https://kubernetes.default.svc")


def settings(document: Json, source: str) -> Iterator[Setting]:
    for application in (document, lookup(document, ("spec", "template"))):
        yield from _of_application(application, source)
    for entry in listed(lookup(document, ("spec", "ignoreApplicationDifferences"))):
        home = _patterns(lookup(document, ("metadata", "namespace")))
        names = _patterns(lookup(entry, ("name",)))
        yield _setting(source, Target(("argoproj.io",), ("Application",), home, names=names), entry)
    for key, text in _customizations(document):
        yield from _of_customization(key, text, source)
    if "ignoreDifferences" in text_of(lookup(document, ("spec", "templatePatch"))):
        yield unreadable(source, TOOL, "templatePatch", "it is a template; import the Applications, with -A")
    operators = lookup(document, ("spec", "resourceIgnoreDifferences"))
    for entry in listed(lookup(operators, ("all",))):
        yield _setting(source, Target(), entry)
    for entry in listed(lookup(operators, ("resourceIdentifiers",))):
        yield _setting(source, _target(entry), lookup(entry, ("customization",)))


def _customizations(document: Json) -> Iterator[tuple[str, Json]]:
    """In argocd-cm, in its operator's object, or in its chart's values, wherever those are embedded."""
    pending = [value for key, value in document.items() if key not in ("items", "status")]
    for value in pending:
        if isinstance(value, dict):
            yield from ((key, text) for key, text in value.items() if key.startswith(_KEY))
            pending += value.values()
        elif isinstance(value, list):
            pending += value


def _of_application(application: Json, source: str) -> Iterator[Setting]:
    destination = lookup(application, ("spec", "destination"))
    where = text_of(lookup(destination, ("server",))) or text_of(lookup(destination, ("name",)))
    caveat = "" if where.rstrip("/") in _LOCAL else f"it deploys to {where}, and the rule belongs there"
    # A manifest may name a namespace of its own, which only the status shows.
    homes = _patterns(lookup(destination, ("namespace",)))
    for each in listed(lookup(application, ("status", "resources"))) if homes else ():
        homes += _patterns(lookup(each, ("namespace",)))
    name = text_of(lookup(application, ("metadata", "name")))
    for entry in listed(lookup(application, ("spec", "ignoreDifferences"))):
        setting = _setting(source, _target(entry)._replace(homes=tuple(dict.fromkeys(homes))), entry)
        yield setting._replace(caveat=caveat, application=name)


def _of_customization(key: str, text: Json, source: str) -> Iterator[Setting]:
    subject = key.removeprefix(f"{_KEY}.ignoreDifferences.")
    try:
        if subject != key:
            yield _setting(
                source, _named("*/*" if subject == "all" else subject.replace("_", "/")), _read(text)
            )
        for name, entry in every.items() if key == _KEY and isinstance(every := _read(text), dict) else ():
            for inner in listed(lookup(entry, ("ignoreDifferences",))):
                yield _setting(source, _named(name), _read(inner))
    except Expected as error:
        yield unreadable(source, TOOL, key, str(error))


def _read(text: Json) -> Json:
    return next(iter(documents(text, "its value")), None) if isinstance(text, str) else text


def _named(name: str) -> Target:
    group, _, kind = name.rpartition("/")
    return _target({"group": group, "kind": kind})


def _target(entry: Json) -> Target:
    """With no group, it is the core group."""
    groups, kinds, namespaces, names = (
        _patterns(lookup(entry, (key,))) for key in ("group", "kind", "namespace", "name")
    )
    return Target(groups or ("",), kinds or ("",), namespaces, names=names)


def _patterns(value: Json) -> tuple[str, ...]:
    """What an ApplicationSet or a script fills in could be anything."""
    text = re.sub(r"\{\{.*?\}\}|\$\{.*?\}", "*", text_of(value)).strip()
    return (text,) if text else ()


def _setting(source: str, target: Target, entry: Json) -> Setting:
    def texts(key: str) -> Iterator[str]:
        return map(text_of, listed(lookup(entry, (key,))))

    fields = [Field(text, partial(of_pointer, text)) for text in texts("jsonPointers")]
    fields += [Field(text, partial(of_jq, text)) for text in texts("jqPathExpressions")]
    fields += [refused(f"managedFieldsManagers {name}", _MANAGERS) for name in texts("managedFieldsManagers")]
    empty = refused("an entry", "it has no jsonPointers or jqPathExpressions")
    return Setting(source, TOOL, lambda: [target], fields or [empty])
