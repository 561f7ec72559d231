"""What holds for every review, tried on those that a real API server sent."""

import base64
import gc
from dataclasses import replace
from functools import cache

import jsonpatch

from tests.testbed.recorded import reviews
from webhook.admission.review import answer
from webhook.core.rules import Basis, Policy


def test_a_review_leaves_no_cycle():
    """A nested function that calls itself would keep the whole request in memory until the collector runs."""
    loaded = reviews()
    gc.collect()
    gc.set_debug(gc.DEBUG_SAVEALL)
    try:
        for review in loaded:
            review.replay()
        gc.collect()
        left = {type(each).__name__ for each in gc.garbage}
    finally:
        gc.set_debug(0)
        gc.garbage.clear()
    assert not left & {"Review", "Request", "Walk"}


def test_each_patch_applies_with_a_library_too():
    patched = 0
    for review in reviews():
        answered = review.replay()
        if patch := answered.response.get("patch"):
            patched += 1
            result = jsonpatch.apply_patch(review.arguments()[0]["object"], base64.b64decode(patch).decode())
            assert result == answered.decision.result, review.recorded["test"]
    assert patched > 30


def test_an_audited_rule_changes_no_patch():
    """Each rule gets two audited twins: itself, and one that keeps its fields for the other side."""

    @cache
    def with_twins(policy):
        twins = []
        for rule in (each for each in policy.rules if not each.audit):
            of, against = rule.against, rule.of
            basis = Basis.OWNER if any(writer.deployer for writer in of) else Basis.HOLD
            twins += [
                rule,
                replace(rule, of=of, against=against, basis=basis, action="deny", references=None),
            ]
        return Policy(
            policy.writers,
            (*(replace(rule, audit=True) for rule in twins), *policy.rules),
            policy.autoscalers,
        )

    def verdict(answered):
        assert not answered.error
        return answered.response["allowed"], answered.response.get("patch")

    told = 0
    for review in reviews():
        asked, policy, world = review.arguments()
        audited = answer(asked, with_twins(policy), world)
        assert verdict(audited) == verdict(review.replay()), review.recorded["test"]
        told += any(reason.audit for reason in audited.decision.reasons)
    assert told > 30
