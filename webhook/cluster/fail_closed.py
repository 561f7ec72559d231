"""The match condition of the entry that fails closed.

It takes an unforced apply that would have met a conflict with no webhook, and a deployer's revert under a
rule with `outage: refuse`. The entry comes last, and sees what the others have left of a write. Had one of
them answered, a held field would be back as it is stored, or its hold would have ended.

An error in a condition refuses the write even while the webhook is up. So each step tests its value's type,
and no loop runs over more than a bounded number of items.

Replicas of a version without `/backstop` answer it with 404, so `outage: refuse` is set after an upgrade and
removed before a rollback.
"""

from collections.abc import Sequence
from itertools import accumulate

from webhook.cluster.cel import (
    NAMESPACE,
    RESOURCE,
    all_of,
    among,
    any_of,
    escaped,
    has_key,
    is_user,
    labelled,
    literal,
    placed,
)
from webhook.cluster.held_fields import HOLDS, TEXT, changes_any
from webhook.core.globs import Globs
from webhook.core.holds import HELD, IGNORE, RELEASE
from webhook.core.managed_fields import BY_MEMBER
from webhook.core.paths import Descend, Key, Keys, Path, key_token
from webhook.core.rules import CONTROLLERS, Basis, Policy, Rule, Writer
from webhook.core.writers import EDITS

_MAX_EXPRESSION, _MAX_NAMES = 60_000, 25_000
"""Of the rules' part, and of named workloads. The API server compiles no more than 100,000 characters."""
_MAX_MATCHES = 200
"""Of holds with rules. Past it, every hold counts as one of a rule that refuses."""

_Groups = dict[str, list[str]]
"""The tests of rules, under the test of the writer that they bind."""

_MANAGER = "(has(request.options.fieldManager) ? request.options.fieldManager : '')"
_OWN = f"has(m.manager) && m.manager == {_MANAGER} && has(m.operation) && m.operation =="
_OWNS_COUNT = (
    f"(has(oldObject.metadata.managedFields) && oldObject.metadata.managedFields.exists(m, {_OWN} 'Apply'"
    " && has(m.fieldsV1) && 'f:spec' in m.fieldsV1 && 'f:replicas' in m.fieldsV1['f:spec']))"
)
_DROPS_COUNT = "!" + _OWNS_COUNT.replace("oldObject", "object")
_COUNT = """'"spec.replicas":{'"""
_SCALED = (
    f"""({TEXT}.contains('"replicas":"') && has(oldObject.spec) && type(oldObject.spec) == map"""
    " && has(oldObject.spec.replicas) && type(oldObject.spec.replicas) == int"
    f""" && !{TEXT}.matches('"replicas":"' + string(oldObject.spec.replicas) + '[?]?"'))"""
)
"""The count is not the one that is noted as Git's."""


def refusing(policy: Policy) -> list[Rule]:
    return [rule for rule in policy.rules if rule.refuses and not rule.audit]


def left_out(policy: Policy) -> list[str]:
    """Name the rules with `outage: refuse` that the condition has no room for."""
    rules = refusing(policy)
    fitted = sum(len(tests) for groups in _fitted(rules).values() for tests in groups.values())
    return [rule.name for rule in rules[fitted:]]


def condition(policy: Policy, autoscaled: Sequence[str]) -> str:
    """`autoscaled` are the workloads whose count is guarded though no note shows that it was scaled."""
    sent, fitted = "object" + TEXT.removeprefix("oldObject"), _fitted(refusing(policy))
    held = all_of(
        has_key("oldObject", "annotations", HELD),
        any_of(f"!{has_key('object', 'annotations', HELD)}", f"{sent} == {TEXT}"),
        changes_any(f"({_of_unforced_apply(policy)} + {_of_rules(fitted[Basis.HOLD])})"),
    )
    named = all_of(
        f"{RESOURCE} + '/' + {NAMESPACE} + '/' + request.name in {literal(_as_many_as_fit(autoscaled))}",
        _is_unforced_apply(policy),
        _OWNS_COUNT,
        any_of(
            f"""!({has_key("object", "annotations", HELD)} && {sent}.contains('"replicas":"'))""",
            _DROPS_COUNT,
        ),
        "(has(object.spec.replicas) ? [object.spec.replicas] : []) != [oldObject.spec.replicas]",
    )
    return all_of(
        f"!{has_key('oldObject', 'annotations', RELEASE)}",
        *(f"!{labelled(obj, IGNORE, Globs(['true']))}" for obj in ("object", "oldObject")),
        any_of(
            held,
            _of_pins(fitted[Basis.PIN]),
            all_of("has(object.spec) && has(oldObject.spec) && has(oldObject.spec.replicas)", named)
            if autoscaled
            else "false",
        ),
    )


def _as_many_as_fit(names: Sequence[str]) -> list[str]:
    sizes = accumulate(len(name) + 3 for name in names)
    return [name for name, size in zip(names, sizes, strict=True) if size <= _MAX_NAMES]


def _is_unforced_apply(policy: Policy) -> str:
    """As far as a request shows: it does not say whether an apply is forced."""
    deployers = [writer for writer in policy.writers.values() if writer.deployer]
    forcing, others = (
        Globs(name for each in deployers if each.forces is forces for name in each.field_managers.patterns)
        for forces in (True, False)
    )
    stored = "has(oldObject.metadata.managedFields) && m in oldObject.metadata.managedFields"
    updates = _entries("object", "m", f"{_OWN} 'Update' && !({stored})")
    return all_of(among(_MANAGER, others), f"!{among(_MANAGER, forcing)}", f"!{updates}")


def _of_unforced_apply(policy: Policy) -> str:
    """Return the holds whose values this writer owns only so that its apply meets no conflict."""
    # Holds that have missed one of its writes are void. Earlier releases do not say, nor which are guarded.
    current = f"""{_OWN} 'Apply' && (!has(m.time) || seen == '' || '"seen":"' + m.time <= seen)"""
    guarded = """h.contains('"guarded":true') || seen == '' && !h.contains('"stored":""')"""
    found = f"{HOLDS}.filter(h, {guarded}) + ({_SCALED} && {_OWNS_COUNT} ? [{_COUNT}] : [])"
    holds = (
        f"""[{TEXT}.find('"seen":"[^"]*')].map(seen, {_entries("oldObject", "m", current)} ? {found} : [])"""
    )
    return f"({_is_unforced_apply(policy)} ? {holds}[0] : [])"


def _of_rules(groups: _Groups) -> str:
    """Return the holds of those rules that bind this writer."""
    if not groups:
        return "[]"
    scaler = "has(m.subresource) && m.subresource == 'scale' && has(m.manager)"
    person = _entries(
        "oldObject", "m", f"{scaler} && m.manager.matches('^(kubectl$|unverified-|{BY_MEMBER})')"
    )
    holds = f"{HOLDS} + ({_SCALED} && !{person} ? [{_COUNT}] : [])"
    wanted = f"""size(all) * size(rules) > {_MAX_MATCHES} || rules.exists(r, h.split('":{{')[0].matches(r))"""
    found = f"size(rules) == 0 ? [] : [{holds}].map(all, all.filter(h, {wanted}))[0]"
    patterns = " + ".join(f"({writer} ? [{', '.join(tests)}] : [])" for writer, tests in groups.items())
    return f"[({patterns}).filter(r, r != '')].map(rules, {found})[0]"


def _of_pins(groups: _Groups) -> str:
    """Whether a deployer changes the data of a Secret that a pin binds."""
    bound = any_of(*(all_of(any_of(*tests), writer) for writer, tests in groups.items()))
    return all_of(bound, "has(object.data) && has(oldObject.data) && object.data != oldObject.data")


def _fitted(rules: list[Rule]) -> dict[Basis, _Groups]:
    """Return the tests of as many rules as there is room for."""
    found: dict[Basis, _Groups] = {Basis.HOLD: {}, Basis.PIN: {}}
    room = _MAX_EXPRESSION
    for rule in rules:
        groups, writer, test = found[rule.basis], _by_deployer(rule), _binds(rule)
        if rule.basis is Basis.HOLD:
            pattern = literal(f"^.(?:{'|'.join(map(_addresses, rule.paths))})$")
            test = f"{test} ? {pattern} : ''"
        if (room := room - len(test) - (0 if writer in groups else len(writer))) < 0:
            break
        groups.setdefault(writer, []).append(test)
    return found


def _addresses(path: Path) -> str:
    """Return a regular expression for the addresses that a path reaches, with their quotes left out."""
    parts = []
    for step in path.steps:
        if type(step) is Key:
            parts.append(escaped(key_token(step.name).replace('"', "")))
        elif type(step) is Keys:
            key = r"[^\]]*".join(map(escaped, step.pattern.split("*")))
            parts.append(rf"(?:\.{key}|\[{key}\])")
        else:
            parts.append(".*" if type(step) is Descend else r"\[[^\]]*\]")
    return "".join(parts).removeprefix(r"\.")


def _binds(rule: Rule) -> str:
    parts = placed(rule)
    parts += [has_key("object", "annotations", rule.listed_in)] if rule.listed_in else []
    for scope in rule.scopes:
        parts += [among("request.name", scope.names)] if scope.names else []
        parts += [labelled("oldObject", key, values) for key, values in scope.labels]
    own = all_of(
        is_user(tuple(each for each in rule.of if each.name != CONTROLLERS)),
        any_of(f"{_MANAGER} == ''", among(_MANAGER, rule.of_managers)),
    )
    return all_of(*parts, f"!{own}")


def _by_deployer(rule: Rule) -> str:
    """As `identify` does it. A PUT names no field manager, and shows by its entry's time or by its marks."""
    deployers = tuple(writer for writer in rule.against if writer.deployer)
    managers = Globs(name for writer in deployers for name in writer.field_managers.patterns)
    timeless = "!has(m.time) || has(o.time) && o.time == m.time"
    same = f"has(o.manager) && o.manager == m.manager && o.operation == m.operation && ({timeless})"
    fresh = _entries(
        "object",
        "m",
        all_of(
            "has(m.manager)",
            "m.manager != 'kubectl'",
            among("m.manager", managers),
            f"!{_entries('oldObject', 'o', same)}",
        ),
    )
    unnamed = any_of(fresh, *map(_marked, deployers))
    named = any_of(among(_MANAGER, managers), is_user(deployers), all_of(f"{_MANAGER} == ''", unnamed))
    return all_of(f"!({_MANAGER} in {literal(sorted(EDITS))})", named)


def _entries(obj: str, name: str, test: str) -> str:
    return f"(has({obj}.metadata.managedFields) && {obj}.metadata.managedFields.exists({name}, {test}))"


def _marked(writer: Writer) -> str:
    keys = [mark.leading_keys for mark in writer.marks]
    if not keys or not writer.manifest_annotation or any(len(k) != 3 or k[0] != "metadata" for k in keys):
        return "false"
    if any(kind not in ("labels", "annotations") for _, kind, _ in keys):
        return "false"
    marks = (has_key("object", kind, key) for _, kind, key in keys)
    lacks = [writer.manifest_annotation, *([HELD] if writer.forces else [])]
    return all_of(*marks, *(f"!{has_key('object', 'annotations', key)}" for key in lacks))
