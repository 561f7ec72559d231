"""Argo CD's `ignoreDifferences`: in an Application, an ApplicationSet, the instance, or an annotation.

An Application's entry for Secrets must name its Secret, unless `-A` can list them.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from functools import partial

from webhook.background import Expected
from webhook.core.globs import Globs
from webhook.core.values import Json, lookup
from webhook.importers.document import Document, listed, mapping, merged, text_of
from webhook.importers.patterns import literal, of_glob, of_name
from webhook.importers.routes import of_jq, of_pointer
from webhook.importers.setting import Field, Setting, Target, Unconvertible, refused, unreadable
from webhook.manifests import documents

DEPLOYER = "argocd"
ANNOTATION = "argocd.argoproj.io/ignore-differences"
TRACKING = "argocd.argoproj.io/tracking-id"
_KEY = "resource.customizations"
_RESPECT = "RespectIgnoreDifferences=true"
_HIDES = (
    f"in an Application without the sync option {_RESPECT} it only hides the diff, and a sync sets the field"
)
_MANAGERS = "it names a writer and no field; fieldkeeper fights --suggest finds the fields"
_NOBODY = (
    f"it keeps a field only for an Application with {_RESPECT}; import it with its Applications, or use -A"
)
_PATCHED = "a templatePatch can change what it does; import the Applications, with -A"
_PATCHES = re.compile(r"ignoreDifferences|syncOptions|destination")
_LOCAL = re.compile(
    r"(in-cluster|https?://(kubernetes\.default(\.svc(\.cluster\.local)?)?|localhost|127\.0\.0\.1)(:\d+)?/?)?"
)


class Applications:
    """Those that were read, and the templates of those that were not."""

    def __init__(self, read: list[Document]) -> None:
        self._sets = {_set_of(each) for each in read} - {""}
        found = (app for each in read for app in self.of(each) if app.kind in ("", "Application"))
        self._all = [each for each in found if each.entries("spec", "destination")]

    def stand_for(self, document: Document) -> bool:
        """Whether it is an ApplicationSet whose Applications were read."""
        return document.source in self._sets

    def of(self, document: Document) -> list[Document]:
        if document.kind != "ApplicationSet" and not document.entries("spec", "generators"):
            return [document]
        base, patch = lookup(document.body, ("spec", "template")), document.text("spec", "templatePatch")
        own = [lookup(inner, ("template",)) for inner in _generators(document.entries("spec", "generators"))]
        # What a generator's template leaves empty comes from the set's.
        bodies = [merged(mapping(base), _filled(mapping(each))) for each in own or [{}]]
        fault = _PATCHED if _PATCHES.search(patch) else ""
        return [] if self.stand_for(document) else [Document(body, fault=fault) for body in bodies]

    def deploying(self, obj: Document) -> list[Document]:
        """A manifest does not say whose it is, so that can be any Application for its namespace."""
        if name := obj.text("metadata", "annotations", TRACKING).partition(":")[0]:
            return [each for each in self._all if name in (each.name, f"{each.namespace}_{each.name}")]
        home = ("spec", "destination", "namespace")
        found = [each for each in self._all if obj.namespace and each.text(*home) == obj.namespace]
        return found if all(map(_respects, found)) else [each for each in found if not _respects(each)]

    def under(self, instance: Document) -> list[Document]:
        def home(each: Document) -> str:
            return each.text("status", "controllerNamespace") or each.namespace or instance.namespace

        own = instance.kind in ("ConfigMap", "ArgoCD") and instance.namespace
        return [each for each in self._all if not own or home(each) == instance.namespace]


def settings(document: Document, applications: Applications) -> Iterator[Setting]:
    source = document.source
    for application in applications.of(document):
        for entry in application.entries("spec", "ignoreDifferences"):
            yield _setting(_set_of(document) or source, application, entry)
    for entry in document.entries("spec", "ignoreApplicationDifferences"):
        yield Setting(source, "applicationset", partial(_generated, document, entry), _fields(entry))
    if "ignoreDifferences" in document.text("spec", "templatePatch") and not applications.stand_for(document):
        yield unreadable(source, "templatePatch", "it is a template; import the Applications, with -A")
    for entry in _of_children(document.entries("spec", "generators")):
        why = "it has no effect: Argo CD reads no template of a generator inside a matrix or a merge"
        yield from (unreadable(source, field.text, why) for field in _fields(entry))
    for key, text in _texts(document):
        try:
            annotated = key.startswith(ANNOTATION)
            for entry in _of_annotation(document, key, text) if annotated else _of_instance(key, text):
                found = applications.deploying(document) if annotated else applications.under(document)
                yield from (_setting(source, application, entry) for application in found)
                yield from (unreadable(source, field.text, _NOBODY) for field in _fields(entry) if not found)
        except Expected as error:
            yield unreadable(source, key, str(error))


def _set_of(document: Document) -> str:
    """Name the ApplicationSet that has generated an Application."""
    owners = (each for each in document.entries("metadata", "ownerReferences") if isinstance(each, dict))
    names = [each.get("name") for each in owners if each.get("kind") == "ApplicationSet"]
    return f"ApplicationSet {document.namespace}/{names[0]}" if names else ""


def _generators(entries: list[Json]) -> list[Json]:
    return [value for entry in entries for key, value in mapping(entry).items() if key != "selector"]


def _of_children(entries: list[Json]) -> Iterator[Json]:
    for generator in _generators(entries):
        children = listed(lookup(generator, ("generators",)))
        for child in _generators(children):
            yield from listed(lookup(child, ("template", "spec", "ignoreDifferences")))
        yield from _of_children(children)


def _filled(value: Json) -> Json:
    return {key: _filled(each) for key, each in value.items() if each} if isinstance(value, dict) else value


def _texts(document: Document) -> Iterator[tuple[str, Json]]:
    """In an annotation; or in argocd-cm, its operator's object or its chart's values, embedded anywhere."""
    annotations = mapping(lookup(document.body, ("metadata", "annotations")))
    yield from ((key, text) for key, text in annotations.items() if key.startswith(ANNOTATION))
    pending = [value for key, value in mapping(document.body).items() if key not in ("metadata", "status")]
    for value in pending:
        for key, text in mapping(value).items():
            if key.startswith(_KEY) or key == "resourceIgnoreDifferences":
                yield key, text
        pending += value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()


def _of_annotation(obj: Document, key: str, text: Json) -> Iterator[Json]:
    pointers = lookup(_read(text), ("jsonPointers",)) if key == ANNOTATION else None
    if not isinstance(pointers, list):
        raise Expected(f"Argo CD reads only {ANNOTATION} with a list of jsonPointers, and this has {text}")
    kind = {"group": obj.text("apiVersion").rpartition("/")[0], "kind": obj.kind}
    yield kind | {"namespace": obj.namespace, "name": obj.name or None, "jsonPointers": pointers}


def _of_instance(key: str, text: Json) -> Iterator[Json]:
    def entry(name: str, fields: Json) -> Json:
        group, _, kind = name.rpartition("/")
        return mapping(_read(fields)) | {"group": group, "kind": kind, "namespace": "", "name": ""}

    if (subject := key.removeprefix(f"{_KEY}.ignoreDifferences.")) != key:
        yield entry("*/*" if subject == "all" else subject.replace("_", "/"), text)
    for name, each in mapping(_read(text)).items() if key == _KEY else ():
        yield from (entry(name, fields) for fields in listed(lookup(each, ("ignoreDifferences",))))
    yield from (entry("*/*", fields) for fields in listed(lookup(text, ("all",))) if subject == key)
    for each in map(mapping, listed(lookup(text, ("resourceIdentifiers",)))):
        yield entry(f"{text_of(each.get('group'))}/{text_of(each.get('kind'))}", each.get("customization"))


def _read(text: Json) -> Json:
    return next(iter(documents(text, "its value")), None) if isinstance(text, str) else text


def _respects(application: Document) -> bool:
    return _RESPECT in application.entries("spec", "syncPolicy", "syncOptions")


def _setting(source: str, application: Document, entry: Json) -> Setting:
    targets, hides = partial(_targets, application, entry), "" if _respects(application) else _HIDES
    return Setting(source, DEPLOYER, targets, _fields(entry), hides, application=application.name)


def _targets(application: Document, entry: Json) -> list[Target]:
    destination = mapping(lookup(application.body, ("spec", "destination")))
    if application.fault:
        raise Unconvertible(application.fault)
    if not _LOCAL.fullmatch(text_of(destination.get("server") or destination.get("name"))):
        raise Unconvertible(
            "its destination may be another cluster, and a rule acts only in its own; "
            "for that cluster's policy, import a copy whose destination is in-cluster"
        )
    # With no group, it is the core group.
    groups, kinds = (of_glob(literal(entry, key)) for key in ("group", "kind"))
    target = Target(groups, kinds, of_name(entry, "namespace"), names=of_name(entry, "name"))
    wanted = {"group": groups, "kind": kinds, "namespace": target.namespaces, "name": target.names}
    members = tuple(
        (text_of(each.get("namespace")), text_of(each.get("name")))
        for each in map(mapping, application.entries("status", "resources"))
        if all(text_of(each.get(key)) in Globs(values or "*") for key, values in wanted.items())
    )
    # A manifest may name a namespace of its own, which only the status shows.
    homes = [namespace for namespace, _ in members if namespace]
    with suppress(Unconvertible):
        homes += of_name(destination, "namespace")
    return [target._replace(homes=tuple(dict.fromkeys(homes)) or None, members=members)]


def _generated(owner: Document, entry: Json) -> list[Target]:
    homes, names = of_name(lookup(owner.body, ("metadata",)), "namespace"), of_name(entry, "name")
    wider = "" if names else "the rule is for each Application in the namespace, not only for this set's"
    return [Target(("argoproj.io",), ("Application",), names=names, homes=homes or None, wider=wider)]


def _fields(entry: Json) -> list[Field]:
    def texts(key: str) -> Iterator[str]:
        return map(text_of, listed(lookup(entry, (key,))))

    fields = [Field(text, partial(of_pointer, text)) for text in texts("jsonPointers")]
    fields += [Field(text, partial(of_jq, text)) for text in texts("jqPathExpressions")]
    fields += [refused(f"managedFieldsManagers {name}", _MANAGERS) for name in texts("managedFieldsManagers")]
    return fields or [refused("an entry", "it has no jsonPointers or jqPathExpressions")]
