"""What ends a fight, and how that is written in a policy or an annotation."""

from collections.abc import Container, Iterable, Iterator, Sequence
from itertools import count
from typing import NamedTuple

from webhook.core.holds import KEEP
from webhook.core.paths import is_within
from webhook.core.rules import CONTROLLERS, DEPLOYERS, Policy, Writer
from webhook.core.values import Json, annotation
from webhook.fights.tally import Subject
from webhook.policy.annotation import words
from webhook.policy.schema import DEFAULT_PRESETS, HEAD

_Terms = tuple[tuple[str, str], ...]

# A watch shows no users, so no rule names one controller.
_HOLD: _Terms = (("of", CONTROLLERS), ("against", DEPLOYERS))
_SHIELD: _Terms = (("of", DEPLOYERS), ("against", CONTROLLERS), ("on", "removal"))


class Remedy(NamedTuple):
    subject: Subject
    presets: tuple[str, ...] = ()
    controller: Writer | None = None
    """The one that the first preset knows."""
    held: tuple[str, ...] = ()
    """Paths at which the controller's values stay."""
    together: bool = False
    """Those of them in `spec` move as one."""
    shielded: tuple[str, ...] = ()
    """Paths at which Git's values stay."""
    annotated: bool = False
    """The held paths go into the object's annotation, and not into a rule."""

    @property
    def fits_an_annotation(self) -> bool:
        return not (self.together or self.shielded)


def annotation_of(remedies: Iterable[Remedy], obj: Json) -> str | None:
    """It has the paths that the annotation has already, so it can take its place."""
    paths = [path for remedy in remedies if remedy.annotated for path in remedy.held]
    had = words(annotation(obj, KEEP) or "")
    return "".join(f"{path}\n" for path in dict.fromkeys([*had, *paths])) if paths else None


def policy_of(remedies: Sequence[Remedy]) -> Json:
    """A list of presets replaces the defaults, so it has them too."""
    presets = {name for remedy in remedies for name in remedy.presets}
    own = {
        "presets": sorted({*DEFAULT_PRESETS, *presets}) if presets else [],
        "rules": list(_rules(remedies)),
    }
    return HEAD | {key: value for key, value in own.items() if value}


def values_of(remedies: Sequence[Remedy], policy: Json, installed: Policy) -> Json:
    """Return their `policy` as Helm values. Helm replaces a list, so each goes on with what is installed."""
    written = {key: value for key, value in installed.written.items() if value is not None}
    values: dict[str, Json] = {}
    if needed := {name for remedy in remedies for name in remedy.presets}:
        presets = _by_name(written.get("presets", DEFAULT_PRESETS))
        for name, entry in _by_name(policy["presets"]).items():
            if name in needed:
                presets[name] = presets.get(name, {}) | entry
        values["presets"] = [name if len(entry) == 1 else entry for name, entry in presets.items()]
    if "rules" in policy:
        taken = {rule.name for rule in installed.rules}
        values["rules"] = [*_rules(remedies, taken), *written.get("rules", ())]
    return values


def _by_name(presets: Iterable[Json]) -> dict[str, Json]:
    entries = (each if type(each) is dict else {"name": each} for each in presets)
    return {entry["name"]: entry for entry in entries}


def _rules(remedies: Sequence[Remedy], taken: Container[str] = ()) -> Iterator[Json]:
    """Each takes in only the fields and the objects that were seen in a fight."""
    fields: dict[tuple[Subject, _Terms], set[str]] = {}
    for remedy in remedies:
        for path in () if remedy.annotated else remedy.held:
            together = (("together", "spec"),) if remedy.together and is_within(path, "spec") else ()
            fields.setdefault((remedy.subject, _HOLD + together), set()).add(path)
        for path in remedy.shielded:
            fields.setdefault((remedy.subject, _SHIELD), set()).add(path)
    alike: dict[tuple[str, _Terms, tuple[str, ...]], dict[str, list[str]]] = {}
    for (subject, terms), paths in fields.items():
        names = alike.setdefault((subject.resource, terms, tuple(sorted(paths))), {})
        names.setdefault(subject.namespace, []).append(subject.name)
    numbers = count(1)
    for (resource, terms, keep), names in alike.items():
        for listed in dict.fromkeys(map(tuple, names.values())):
            namespaces = [name for name, each in names.items() if name and tuple(each) == listed]
            match = ({"namespaces": namespaces} if namespaces else {}) | {"names": list(listed)}
            titles = (f"{resource.partition('.')[0]}-of-{terms[0][1]}-{number}" for number in numbers)
            title = next(each for each in titles if each not in taken)
            yield {"name": title, "resources": [resource], "keep": list(keep), **dict(terms), "match": match}
