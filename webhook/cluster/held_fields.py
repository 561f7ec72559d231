"""In CEL: whether a write changes a held field. It follows the addresses in the annotation, and no rule.

A value is a list of what is there, so an absent one is `[]`. Where an address cannot be followed further,
or that would cost too much, any change below that point counts.
"""

from webhook.cluster.cel import literal
from webhook.core.holds import HELD

TEXT = f"oldObject.metadata.annotations[{literal(HELD)}]"
HOLDS = (
    TEXT
    + r""".replace('\\"', '').findAll('"[^"]*":[{]"[a-z]+":[^{}]+').filter(h, h.contains('"displaced"'))"""
)
"""Each as `"spec.ports[name=http]":{"displaced":...`, up to its end or its value, with no quotes inside."""

_MAX_HOLDS = 48
_MAX_STEPS = 10
_MAX_WORK = 1500
"""Elements that are looked at, in all. Each costs up to 200 of the million that an expression may."""

_STEPS = r"""h.split('":{')[0].substring(1).findAll('\\[[^\\]]*\\]|[^.\\[]+')"""
_KEYS = r"'^[\\w-]+=[^,=]*(,[\\w-]+=[^,=]*){0,2}$'"
_SCALAR = "type(e[q[0]]) == string || type(e[q[0]]) == int || type(e[q[0]]) == bool"
_HAS_KEY = f"[kv.split('=')].exists(q, q[0] in e && ({_SCALAR}) && string(e[q[0]]) == q[1])"


def changes_any(holds: str) -> str:
    """Return the test that the write changes a field of these, which are as in `HOLDS`."""
    steps = f"{_STEPS}.map(t, t.startsWith('[') ? t.substring(1, size(t) - 1) : t)"
    room = f"{_MAX_WORK} / (size(holds) * size(h.split('\":{{')[0].split('[')))"
    walk = (
        f"[{steps}].exists(steps, [{room}].exists(room, [[[oldObject], [object]]].exists(p0, {_below(0)})))"
    )
    return f"[{holds}].exists(holds, size(holds) > {_MAX_HOLDS} || holds.exists(h, {walk}))"


def _below(depth: int) -> str:
    """`pN` is the pair of the stored and the sent value after N steps, which differ."""
    if depth == _MAX_STEPS:
        return "true"
    pair, step, deeper = f"p{depth}", f"steps[{depth}]", f"p{depth + 1}"
    keyed = f"size(v[0]) <= room && {step}.matches({_KEYS})"
    stuck = f"{step}.contains('*') || {pair}.exists(v, size(v) > 0 && type(v[0]) == list && !({keyed}))"
    elements = f"v[0].filter(e, type(e) == map && {step}.split(',').all(kv, {_HAS_KEY}))"
    value = f"type(v[0]) == map && {step} in v[0] ? [v[0][{step}]] : []"
    child = f"size(v) == 0 ? [] : type(v[0]) == list ? {elements} : {value}"
    differs = f"{deeper}[0] != {deeper}[1] && ({_below(depth + 1)})"
    return f"size(steps) == {depth} || {stuck} || [{pair}.map(v, {child})].exists({deeper}, {differs})"
