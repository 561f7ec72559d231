"""No two quantities of a review multiply: the work is in proportion to the body, or refused."""

import gc
import sys
import tracemalloc
from contextlib import contextmanager
from types import SimpleNamespace

import pytest

from tests.testbed import costly_reviews as costly
from tests.testbed.reviews import policy
from webhook.admission.review import NotUnderstood, answer, parse_review
from webhook.cluster.events import Events
from webhook.cluster.targets import Targets
from webhook.core.cluster import ClusterCache
from webhook.core.decision import Cause, Outcome
from webhook.core.entries import is_older
from webhook.core.holds import Released, decode
from webhook.server.reports import count_answer

MIB = 1024 * 1024
POLICY = policy(**costly.POLICY)
CALLS_PER_BYTE, SPARE_CALLS = 8, 500_000


def answered(body):
    return answer(parse_review(body), POLICY, ClusterCache())


@contextmanager
def allocations():
    """On leaving, `peak` and `left` have the bytes."""
    found = SimpleNamespace()
    tracemalloc.start()
    try:
        yield found
        gc.collect()
        found.left, found.peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()


@contextmanager
def calls_at_most(limit):
    def count(frame, event, argument):
        nonlocal limit
        if event in ("call", "c_call") and (limit := limit - 1) < 0:
            pytest.fail("too many function calls")

    sys.setprofile(count)
    try:
        yield
    finally:
        sys.setprofile(None)


@pytest.mark.parametrize("shape", costly.SHAPES)
def test_the_work_follows_the_size_of_the_body(shape):
    body = costly.SHAPES[shape](costly.FULL)
    with calls_at_most(SPARE_CALLS + CALLS_PER_BYTE * len(body)):
        result = answered(body)
    if result.error:
        assert isinstance(result.error, NotUnderstood) and " has " in str(result.error)
        assert result.response == {"uid": "7", "allowed": True}


@pytest.mark.parametrize("shape", [shape for shape in costly.SHAPES if "long" in shape or "deep" in shape])
def test_paths_are_not_copied_without_bound(shape):
    body = costly.SHAPES[shape](costly.FULL)
    with allocations() as taken:
        answered(body).encode()
    assert taken.peak < 48 * MIB


@pytest.mark.parametrize("shape", costly.SHAPES)
def test_the_same_shape_at_a_usual_size_is_decided(shape):
    result = answered(costly.SHAPES[shape](30))
    assert not result.error
    assert Cause.DAMAGED_HOLDS not in [reason.cause for reason in result.decision.reasons]


@pytest.mark.parametrize(
    ("shape", "cause"),
    [
        ("fields under a long key", "long keys"),
        ("one unit with values under a long key", "long keys"),
        ("a held unit with values under a long key, applied", "long keys"),
        ("fields deep down", "nested deeply"),
        ("managers wiped", "field managers"),
        ("fields and ownerReferences", "ownerReferences"),
    ],
)
def test_a_refusal_says_why(shape, cause):
    assert cause in str(answered(costly.SHAPES[shape](costly.FULL)).error)


def test_each_quantity_may_be_large_alone():
    key = "x" * 200_000
    crowd = [costly.entry(f"m{n}", {"f:spec": {f"f:k{n}": {}}}) for n in range(3000)]
    for body in (
        costly.overwritten(lambda v: {"tree": {key: v}}),
        costly.overwritten(lambda v: {"tree": costly.nested(190, v, "x" * 20)}),
        costly.overwritten(lambda v: {"tree": costly.keys(500, v)}),
        costly.body(costly.thing({"size": 1}, *crowd), costly.thing({"size": 2}, *crowd)),
    ):
        assert answered(body).decision.reasons[0].outcome in (Outcome.HELD, Outcome.PASSED)


def test_holds_with_long_or_deep_addresses_open():
    for addresses in (
        ["spec." + "x" * 200_000 + ".a.b"],
        ["spec" + ".a" * 900],
        [f"spec{'.properties' * 30}.k{n}" for n in range(600)],
    ):
        assert len(decode(costly.holding(*addresses)[costly.HELD])[0].holds) == len(addresses)


@pytest.mark.parametrize("kind", costly.DISTINCT)
def test_no_cache_or_metric_keeps_what_requests_bring(kind):
    with allocations() as taken:
        for n in range(60):
            count_answer(answered(costly.DISTINCT[kind](f"k{n}".ljust(200_000, "x"))), 0)
    assert taken.left < 3 * MIB


def test_events_that_wait_and_the_stems_of_references_are_short(monkeypatch):
    monkeypatch.setattr("threading.Thread.start", lambda thread: None)
    events, targets = Events(None), Targets(None, POLICY.rules_for(costly.ECS)[0].references)
    with allocations() as taken:
        for n in range(60):
            text = f"k{n}".rjust(200_000, "x")
            events.emit({"kind": text, "metadata": {"uid": text, "name": text}}, "FieldKept", text)
            targets.identifiers(text, "shop", "web")
    assert taken.left < MIB


def test_a_mark_covers_its_address_and_what_is_under_it():
    marks = Released('spec.a\nspec.list[name=b]\nspec["c.d"]')
    assert all(
        map(marks.above, (".spec.a", ".spec.a.b", ".spec.a[x=1]", ".spec.list[name=b].c", '.spec["c.d"]'))
    )
    assert not any(map(marks.above, (".spec", ".spec.ab", ".spec.list", ".spec.list[name=bc]", '.spec["c"]')))


def test_the_order_of_api_versions():
    order = ["v1alpha1", "v1alpha2", "v1alpha10", "v1beta1", "v1", "v2beta1", "v2", "v10"]
    for i, a in enumerate(order):
        assert [is_older(f"g/{a}", f"g/{b}") for b in order] == [i < j for j in range(len(order))]
    assert not any(
        is_older(*both) for both in (("a/v1", "b/v2"), ("v1", "a/v2"), ("g/old", "g/v1"), ("", "v1"))
    )
