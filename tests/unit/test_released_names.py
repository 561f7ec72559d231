"""A program that was written against a release keeps working."""

import pkgutil

import pytest

from tests.corpus import reviews
from tests.released.names import arguments_of
from tests.testbed import REPOSITORY
from webhook.admission.review import read_request
from webhook.core.annotations import store_holds
from webhook.core.edits import commit
from webhook.core.holds import HELD
from webhook.core.identity import Style, same_content
from webhook.core.merge import decide
from webhook.core.owned import protect
from webhook.core.policy import Basis
from webhook.core.resolved import keep_references, separate
from webhook.core.reverts import Reverts
from webhook.core.write import Write


def accepts(now, then):
    """Each argument is still there, at its position if it had one, and each new one is optional."""
    names, optional = [each.rstrip("=") for each in now], {each for each in now if each[-1] == "="}
    in_place = all(
        each.rstrip("=") in (names if each[0] == ":" else names[index : index + 1])
        for index, each in enumerate(then)
    )
    return in_place and all(each in optional or each in then or each[0] == "*" for each in now)


def test_each_name_takes_the_arguments_that_it_took():
    broken = []
    for name, *then in map(str.split, (REPOSITORY / "tests/released/names.txt").read_text().splitlines()):
        value = pkgutil.resolve_name(name)
        now = [] if name.partition(":")[2].isupper() else arguments_of(value)
        if not accepts(now, then):
            broken.append((name, then, now))
    assert not broken


def by_hand(request, policy, world):
    """An update, decided with the functions that are public."""
    write, rules = Write(request, policy, world), policy.rules_for(request.resource)
    holding = [rule for rule in rules if rule.basis is Basis.HOLD]
    edits, judged = [], []
    for rule in rules:
        if write.is_against(rule) and rule in holding:
            judged.append(Reverts(write, rule).judge())
            edits += judged[-1].edits
        elif write.is_against(rule):
            edits += protect(write, rule, rules)
        elif write.is_of(rule) and rule.references and rule.references.store == "reference":
            edits += keep_references(write, rule, rule.references)
    if edits:
        commit(write, edits)
    for each in judged:
        each.settle()
    for rule in holding:
        if rule.references and write.who.style is not Style.ECHO and write.who.names:
            separate(write, rule, rule.references)
    store_holds(write, holding)
    return write


@pytest.mark.parametrize("scenarios", ["flagger/", "ack-ecs/", "argo-rollouts/"])
def test_the_public_functions_still_make_a_decision(scenarios):
    patched = 0
    for review in reviews.load():
        if f"test_holds[{scenarios}" not in review.test:
            continue
        asked, policy, world = review.arguments()
        request = read_request(asked)
        if request.old and "fieldkeeper.io/" not in review.request.replace(HELD, ""):
            result, write = decide(request, policy, world).result, by_hand(request, policy, world)
            assert same_content(write.result, result), review.test
            patched += result is not request.new
    assert patched > 10
