"""The match conditions of the entry that fails closed, for rules with `outage: refuse`.

That entry comes last, and its conditions see what the others have left of a write. Had one of them answered,
a held field would be back as it is stored, or its hold would have ended.

An error in a condition refuses the write even while the webhook is up. So each step tests its value's type,
and no loop runs over more than a bounded number of items.
"""

from itertools import count

from webhook.cluster.cel import all_of, among, any_of, is_user, literal, placed
from webhook.core.globs import Globs
from webhook.core.holds import HELD, IGNORE, RELEASE
from webhook.core.identity import EDITS
from webhook.core.paths import SCALAR_KEYS, Descend, Elements, Key, Keys, ListKey, Step, key_token
from webhook.core.policy import CONTROLLERS, Policy, Rule, Writer

_MAX_WORK = 8000
"""Of one loop with those around it, in steps that cost about 30 of the million that an expression may.

A map or a list that would take more counts as one field."""
_MAX_LOOPS = 3
"""Within each other. What lies deeper counts as one field."""
_MAX_EXPRESSION = 90_000
"""The API server compiles none of more than 100,000 characters."""

_MANAGER = "(has(request.options.fieldManager) ? request.options.fieldManager : '')"
_HELD = f"oldObject.metadata.annotations[{literal(HELD)}]"
_ADDRESSES = _HELD + r""".replace('\\"', '').findAll('"[^"]*":[{]')"""
"""Each as `"spec.ports[name=http]":{`, with no quotes inside."""


def left_out(policy: Policy) -> list[str]:
    """Name the rules with `outage: refuse` that the condition has no room for."""
    rules = guarded(policy)
    return [rule.name for rule in rules[_fitted(rules)[0] :]]


def guarded(policy: Policy) -> list[Rule]:
    return [rule for rule in policy.rules if rule.refuses and not rule.audit]


def _fitted(rules: list[Rule]) -> tuple[int, str]:
    """Past the API server's limit, paths are followed less far, and then the last rules are left out.

    Return how many are in, and the test that one of them refuses the write.
    """
    for loops in range(_MAX_LOOPS, -1, -1):
        groups: dict[str, list[str]] = {}
        room, fitted = _MAX_EXPRESSION, 0
        for rule in rules:
            writer, part = _by_deployer(rule), _guards(rule, loops)
            if (room := room - len(part) - (0 if writer in groups else len(writer))) < 0:
                break
            groups.setdefault(writer, []).append(part)
            fitted += 1
        if fitted == len(rules):
            break
    return fitted, any_of(*(all_of(writer, any_of(*parts)) for writer, parts in groups.items()))


def condition(rules: list[Rule]) -> str:
    unanswered = any_of(f"!{_has('object', 'annotations', HELD)}", f"object{_HELD[9:]} == {_HELD}")
    return all_of(
        _has("oldObject", "annotations", HELD),
        f"!{_has('oldObject', 'annotations', RELEASE)}",
        *(f"!{_labelled(obj, IGNORE, Globs(['true']))}" for obj in ("object", "oldObject")),
        unanswered,
        _fitted(rules)[1],
    )


def _has(obj: str, kind: str, key: str) -> str:
    return f"(has({obj}.metadata.{kind}) && {literal(key)} in {obj}.metadata.{kind})"


def _labelled(obj: str, key: str, values: Globs) -> str:
    return all_of(_has(obj, "labels", key), among(f"{obj}.metadata.labels[{literal(key)}]", values))


def _guards(rule: Rule, loops: int) -> str:
    parts = placed(rule)
    for scope in rule.scopes:
        parts += [among("request.name", scope.names)] if scope.names else []
        parts += [_labelled("oldObject", key, values) for key, values in scope.labels]
    walk = _Walk(loops)
    changes = any_of(
        *(walk.changes("[oldObject]", "[object]", "'\"'", path.steps, ()) for path in rule.paths)
    )
    own = all_of(
        is_user(tuple(each for each in rule.of if each.name != CONTROLLERS)),
        any_of(f"{_MANAGER} == ''", among(_MANAGER, rule.of_managers)),
    )
    return all_of(*parts, f"!{own}", f"[{_ADDRESSES}].exists(holds, {changes})")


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
    marks = (_has("object", kind, key) for _, kind, key in keys)
    return all_of(*marks, f"!{_has('object', 'annotations', writer.manifest_annotation)}")


class _Walk:
    """Follows a path through both objects. A value is a list of what is there, so an absent one is `[]`."""

    def __init__(self, loops: int) -> None:
        self._loops, self._numbers = loops, count()

    def changes(
        self, old: str, new: str, address: str, steps: tuple[Step, ...], loops: tuple[str, ...]
    ) -> str:
        """Return the test that a held field at or below `steps` differs.

        `address` is an expression too, as are the sizes of the `loops` around it.
        """
        while steps and type(step := steps[0]) is Key:
            old, new = (_child(each, literal(step.name)) for each in (old, new))
            token = key_token(step.name).replace('"', "")
            address += " + " + literal(token.removeprefix(".") if address == "'\"'" else token)
            steps = steps[1:]
        o, n, a = (f"{letter}{number}" for number in [next(self._numbers)] for letter in "ona")
        below = self._below(o, n, a, steps, loops) if steps else f"""{a} + '":{{' in holds"""
        return f"[{old}].exists({o}, [{new}].exists({n}, {o} != {n} && [{address}].exists({a}, {below})))"

    def _below(self, o: str, n: str, a: str, steps: tuple[Step, ...], loops: tuple[str, ...]) -> str:
        anything = (
            f"holds.exists(h, h.startsWith({a} + '\"') || h.startsWith({a} + '.') || h.startsWith({a} + '['))"
        )
        step, item = steps[0], f"i{o}"
        keyless = type(step) is Elements and (not step.keys or any(k.name in SCALAR_KEYS for k in step.keys))
        if len(loops) == self._loops or keyless:
            return anything
        size = f"((size({o}) == 0 ? 0 : size({o}[0])) + (size({n}) == 0 ? 0 : size({n}[0])))"
        inner = (*loops, size)
        if type(step) is Elements:
            kind, token = "list", _element_token(item, step.keys)
            old, new = (_element(each, item, step.keys) for each in (o, n))
            # An element that has none of its keys goes by its content.
            wanted = f"type({item}) == map"
            rest = any_of(
                self.changes(old, new, f"{a} + {token}", steps[1:], inner),
                f"{token} == '[]' && holds.exists(h, h.startsWith({a} + '[#'))",
            )
        else:
            kind = "map"
            token = f"({item}.matches('^[A-Za-z_][A-Za-z0-9_-]*$') ? '.' + {item} : '[' + {item} + ']')"
            wanted = among(item, Globs([step.pattern])) if type(step) is Keys else "true"
            further = steps if type(step) is Descend else steps[1:]
            rest = self.changes(_child(o, item), _child(n, item), f"{a} + {token}", further, inner)
        work = f"{' * '.join(inner)} * ({size if kind == 'list' else 2} + size(holds))"
        fits = f"(({o} + {n}).all(v, type(v) == {kind}) && {work} <= {_MAX_WORK})"
        each = f"({o} + {n}).exists(c{o}, c{o}.exists({item}, {all_of(wanted, rest)}))"
        # `**` may end at a map that the controller made.
        whole = f"""{a} + '":{{' in holds""" if type(step) is Descend else "false"
        return f"{anything} && {any_of(whole, f'!{fits}', each)}"


def _child(values: str, key: str) -> str:
    return f"{values}.map(v, type(v) == map && {key} in v, v[{key}])"


def _key_of(element: str, key: ListKey) -> str:
    values = f"[{element}]"
    for name in key.fields:
        values = _child(values, literal(name))
    return values


def _element(lists: str, like: str, keys: tuple[ListKey, ...]) -> str:
    same = all_of(*(f"{_key_of('e', key)} == {_key_of(like, key)}" for key in keys))
    return f"(size({lists}) == 0 ? [] : {lists}[0].filter(e, {same}))"


def _element_token(element: str, keys: tuple[ListKey, ...]) -> str:
    scalar = "type(v) == string || type(v) == int || type(v) == bool"
    parts = (
        f"{_key_of(element, key)}.map(v, {scalar}, {literal(key.name + '=')} + string(v))" for key in keys
    )
    return f"('[' + ({' + '.join(parts)}).join(',') + ']')"
