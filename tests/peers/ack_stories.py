"""ACK's ELBv2 controller against Flux and kapp, under each of its two presets."""

from tests.peers.listener_rule import ListenerRule
from tests.peers.story import Between, Play, Story

DEPLOYS = 3


def steady(play: Play) -> None:
    """Nothing changes in Git, and the deployer runs again and again."""
    rule = ListenerRule(play)
    rule.start()
    _expect_peace(play, rule, "blue")


def late_install(play: Play) -> None:
    """The chart is installed after ACK has replaced the Ref. One more revert gets through."""
    rule = ListenerRule(play)
    rule.start()
    play.wait_for_install()
    rule.reconcile()
    _expect_peace(play, rule, "blue")


def ref_changed(play: Play) -> None:
    """Git points the Rule at another TargetGroup."""
    rule = ListenerRule(play)
    rule.start()
    rule.reconcile()
    rule.reconcile(target="green")
    play.expect_soon("AWS's target at once", rule.target_in_aws, "green")
    _expect_peace(play, rule, "green")


def late_write(play: Play) -> None:
    """Git changes the Ref twice, and ACK writes the first one's ARN back after the second has landed."""
    rule = ListenerRule(play)
    rule.start()
    with rule.late_write(target="green"):
        rule.deploy(target="red")
    rule.reconcile()
    play.expect_soon("AWS's target after a deploy", rule.target_in_aws, "red")
    _expect_peace(play, rule, "red")


def late_write_removal(play: Play) -> None:
    """ACK's late write brings back the stickiness that Git has just removed from an action."""
    rule = ListenerRule(play)
    rule.start(sticky=True)
    with rule.late_write(target="green"):
        rule.deploy(sticky=False)
    rule.reconcile()
    play.expect_soon("sticky in AWS after a deploy", rule.is_sticky_in_aws, False)
    _expect_peace(play, rule, "green")


def target_recreated(play: Play) -> None:
    """The TargetGroup gets a new ARN, and the Rule does not change in Git."""
    rule = ListenerRule(play)
    rule.start()
    rule.reconcile()
    rule.recreate_blue("navy")
    rule.reconcile()
    play.expect_soon("AWS's target after a deploy", rule.target_in_aws, "navy")
    _expect_peace(play, rule, "navy")


def rule_adopted(play: Play) -> None:
    """ACK adopts a rule, and stores its condition in both of AWS's forms. Git then changes the Ref."""
    rule = ListenerRule(play)
    rule.start(adopt=True)
    rule.reconcile()
    refused = rule.calls("refused")
    rule.reconcile(target="green")
    play.expect_soon("AWS's target at once", rule.target_in_aws, "green")
    play.expect("updates that AWS refuses", rule.calls("refused") - refused, 0)
    _expect_peace(play, rule, "green")


def _expect_peace(play: Play, rule: ListenerRule, target: str) -> None:
    generation, updates = rule.generation(), rule.calls("ModifyRule")
    for _ in range(DEPLOYS):
        rule.reconcile()
    play.expect("new generations", rule.generation() - generation, play.side(2 * DEPLOYS, 0))
    play.expect("ModifyRule calls", rule.calls("ModifyRule") - updates, play.side(Between(DEPLOYS), 0))
    play.expect("AWS's target in the end", rule.target_in_aws(), target)
    play.expect_soon("synced", rule.is_synced, True, lasting=0)


_BOTH = ("flux", "kapp")
_CASTS = {
    steady: _BOTH,
    late_install: ("flux",),
    ref_changed: _BOTH,
    late_write: _BOTH,
    late_write_removal: _BOTH,
    target_recreated: _BOTH,
    rule_adopted: _BOTH,
}
STORIES = [
    Story(preset, script, deployer, starts_early=script is late_install)
    for preset in ("ack", "ack-refs")
    for script, deployers in _CASTS.items()
    for deployer in deployers
]
