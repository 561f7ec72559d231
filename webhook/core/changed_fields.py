"""The smallest fields that a write changes, as far down as managedFields divides the object."""

from collections.abc import Iterator

from webhook.core.managed_fields import FieldSet, element_step, list_keys
from webhook.core.paths import Elements, ListKey, key_token
from webhook.core.review import Review
from webhook.core.values import ABSENT, Json, metadata_map

_NEVER_KEPT = ("apiVersion", "kind", "metadata", "status")


def changed_addresses(review: Review) -> Iterator[str]:
    """Leave out the webhook's annotations and recorded manifests, and any label or annotation that goes.

    Deployers track their objects by those, and one `kubectl replace` takes them all.
    """
    stored, sent = review.stored, review.sent
    records = (
        "fieldkeeper.io/",
        *filter(None, (w.manifest_annotation for w in review.policy.writers.values())),
    )
    for name in ("labels", "annotations"):
        was, now = metadata_map(stored, name), metadata_map(sent, name)
        for key in now:
            if was.get(key) != now[key] and not key.startswith(records):
                yield f".metadata.{name}{key_token(key)}"
    content = ({key: each[key] for key in each if key not in _NEVER_KEPT} for each in (stored, sent))
    yield from _in_map(review, "", *content, nodes=review.managed.nodes(()))


def _changed(review: Review, address: str, live: Json, sent: Json, nodes: list[FieldSet]) -> Iterator[str]:
    if review.digests.same(live, sent):
        return
    types = {type(value) for value in (live, sent) if value is not ABSENT and value is not None}
    keys = next((list_keys(step) for node in nodes for step in node if step != "."), [])
    if types == {dict} and (any(nodes) or not nodes) and (type(sent) is dict or _has_only_texts(live)):
        yield from _in_map(
            review, address, *(v if type(v) is dict else {} for v in (live, sent)), nodes=nodes
        )
    elif types == {list} and keys:
        step = Elements(tuple(ListKey(key, (key,), None) for key in keys))
        was, now = ({step.identify(e): e for e in v} if type(v) is list else {} for v in (live, sent))
        for token in filter(None, was | now):
            if token in was and token in now:
                below = _below(nodes, element_step(nodes, was[token]))
                yield from _changed(review, address + token, was[token], now[token], below)
            else:
                yield address + token
    else:
        yield address


def _in_map(review: Review, address: str, *maps: dict[str, Json], nodes: list[FieldSet]) -> Iterator[str]:
    live, sent = maps
    for key in live | sent:
        values = live.get(key, ABSENT), sent.get(key, ABSENT)
        yield from _changed(review, address + key_token(key), *values, _below(nodes, f"f:{key}"))


def _below(nodes: list[FieldSet], step: str | None) -> list[FieldSet]:
    return [node[step] for node in nodes if step in node]


def _has_only_texts(value: dict[str, Json]) -> bool:
    """Such a map goes with its last key. Any other that is removed, such as a probe, is one field."""
    return all(type(item) is str for item in value.values())
