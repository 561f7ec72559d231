"""Flagger against each deployer.

With no webhook, Flux leaves the selector alone: it skips a Service that carries Flagger's marker. And the
target's count is reverted only once, because an idle Flagger does not scale down again.
"""

import time

from tests.peers.canary import NAME, TICK, App, let_flagger_tick
from tests.peers.story import Between, Play, Story
from tests.peers.waiting import settled, until
from tests.testbed.deployers.base import DeployError
from tests.testbed.documents import labels

DEPLOYS = 2
# Seconds without pods that still count as prompt, on a busy machine.
BRIEF = Between(0, 30)


def steady(play: Play) -> None:
    """Nothing changes in Git, and the deployer runs again and again."""
    app = App(play)
    app.start()
    _expect_peace(play, app)


def adoption(play: Play) -> None:
    """A running app gets its Canary in a later commit."""
    app = App(play, has_canary=False)
    app.deploy()
    until(lambda: app.pods() == 2, "the app's pods")
    app.start(has_canary=True)
    _expect_peace(play, app)


def service_adopted(play: Play) -> None:
    """Flagger makes the Service, and a later commit declares it. Flagger then strips the deployer's marks."""
    mark = "kapp.k14s.io/app" if play.story.deployer == "kapp" else "app.kubernetes.io/managed-by"
    app = App(play, has_service=False)
    app.start()
    app.deploy(has_service=True)
    app.wait_for_flagger()
    app.deploy()
    app.wait_for_flagger()
    let_flagger_tick()
    stored = play.cluster.api.get(app.service)
    play.expect("the deployer's label stays", mark in labels(stored), play.side(False, True))
    with app.counting_reverts() as reverts:
        app.deploy()
    play.expect("selector reverts", reverts.selector, play.side(1, 0))
    app.wait_for_flagger()
    play.expect_soon("pods", app.serving, "2 of web:1")


def late_install(play: Play) -> None:
    """The chart is installed after Flagger has taken over."""
    app = App(play)
    app.start()
    play.wait_for_install()
    reverts, _ = _redeploy(app)
    play.expect("selector reverts", reverts.selector, play.side(_selector_reverts(play), 0))
    # The count has no hold until Flagger writes it again.
    app.roll_out("Succeeded", image="web:2")
    _expect_idle_target(play, app)
    play.expect_soon("pods", app.serving, "2 of web:2")


def promotion(play: Play) -> None:
    """One commit changes the image and the count, and Flagger promotes it."""
    app = App(play)
    app.start()
    with app.counting_reverts() as reverts:
        app.roll_out("Succeeded", image="web:2", replicas=3)
    play.expect("selector reverts", reverts.selector, play.side(_selector_reverts(play, 1), 0))
    _expect_idle_target(play, app)
    play.expect_soon("pods", app.serving, "3 of web:2")


def rollback(play: Play) -> None:
    """Flagger rolls an image back, which stays in Git."""
    app = App(play)
    app.start()
    app.roll_out("Failed", image="web:2")
    _expect_idle_target(play, app)
    play.expect_soon("pods", app.serving, "2 of web:1")


def scaled_rollback(play: Play) -> None:
    """Git sets 5 replicas with an image that is rolled back. The next image is promoted."""
    _scale_and_retry(play, "image", "web:2", "web:3", "5 of web:3")


def scaled_rollback_config(play: Play) -> None:
    """The same, with both rollouts started by a ConfigMap, so that the pod template never changes."""
    _scale_and_retry(play, "config", "2", "3", "5 of web:1")


def removed_by_commit(play: Play) -> None:
    """One commit drops the Canary, and the deployer does not run again."""
    _remove_by_commit(play, App(play), stranded=not play.has_webhook and play.story.deployer == "flux")


def revert_on_deletion(play: Play) -> None:
    """The same with `revertOnDeletion`, under which Flagger itself restores the count and the selector."""
    app = App(play, revert_on_deletion=True)
    _remove_by_commit(play, app, stranded=False)


def removed_by_hand(play: Play) -> None:
    """A person deletes the Canary, and the next deploy brings it back."""
    app = App(play)
    app.start()
    _redeploy(app, 1)
    play.cluster.api.delete(app.canary)
    app.wait_until_removed()
    play.expect_soon("pods before the next deploy", app.serving, play.side("none", "2 of web:1"), TICK)
    app.start()
    play.expect_soon("pods after it", app.serving, "2 of web:1")


def tick_in_flight(play: Play) -> None:
    """The Canary goes during a tick, which then points the Service at a primary that is about to go."""
    app = App(play)
    app.start()
    _redeploy(app, 1)
    takeovers, updates = app.takeovers(), app.service_updates()
    with app.tick_in_flight():
        play.cluster.api.delete(app.canary)
        if play.has_webhook:
            settled(lambda: app.seen("Service")["spec"]["selector"]["app"], NAME, lasting=1, timeout=20)
    if play.has_webhook:
        # Without this write the race did not happen.
        play.expect_soon("Flagger's late updates", lambda: app.service_updates() - updates, 1)
        play.expect("that undo the hand-back", takeovers(), 0)
    let_flagger_tick()
    app.wait_until_removed()
    play.expect_soon("pods", app.serving, play.side("none", "2 of web:1"), TICK)


def service_renamed(play: Play) -> None:
    """The Canary's `service.name` changes, and the old Service stays in Git."""
    app = App(play)
    app.start()
    _redeploy(app, 1)
    app.deploy(service_name="shop")
    until(lambda: app.pods("shop"), "the new Service")
    play.expect_soon("pods behind the old Service", app.serving, "2 of web:1", TICK)
    app.deploy()
    play.expect_soon("the same after a deploy", app.serving, "2 of web:1", TICK)


def finalizer(play: Play) -> None:
    """Flagger adds its finalizer with a PUT, which also fills in a field of each of the Canary's webhooks."""
    # With no Service and no count in Git, the Canary is all there is to conflict on.
    app = App(play, revert_on_deletion=True, has_service=False, replicas=None)
    app.start()
    until(lambda: app.seen("Canary")["metadata"].get("finalizers"), "Flagger's finalizer")
    for what, changes in {"an upgrade": {}, "one that changes a webhook": {"hook_timeout": "20s"}}.items():
        try:
            app.deploy(**changes)
            outcome = "accepted"
        except DeployError as error:
            if ".spec.analysis.webhooks" not in str(error):
                raise
            outcome = "409"
        play.expect(what, outcome, play.side("409", "accepted"))
    stored = play.cluster.api.get(app.canary)
    timeout = stored["spec"]["analysis"]["webhooks"][0]["timeout"]
    play.expect("the webhook's timeout", timeout, play.side("30s", "20s"))
    play.expect("the finalizer stays", bool(stored["metadata"].get("finalizers")), True)


def _redeploy(app: App, times: int = DEPLOYS):
    """Runs the deployer, with a turn for Flagger after each run. Returns the reverts and the 409s."""
    conflicts = 0
    with app.counting_reverts() as reverts:
        for _ in range(times):
            try:
                app.deploy()
            except DeployError as error:
                if 'conflict with "flagger"' not in str(error):
                    raise
                conflicts += 1
            app.wait_for_flagger()
    return reverts, conflicts


def _selector_reverts(play: Play, deploys: int = DEPLOYS) -> int:
    """What the deployer does with no webhook."""
    return 0 if play.story.deployer in ("flux", "helm4") else deploys


def _expect_peace(play: Play, app: App) -> None:
    is_unforced, since = play.story.deployer == "helm4", time.monotonic()
    reverts, conflicts = _redeploy(app)
    play.expect("selector reverts", reverts.selector, play.side(_selector_reverts(play), 0))
    play.expect("count reverts", reverts.replicas, play.side(0 if is_unforced else 1, 0))
    play.expect("deploys refused", conflicts, play.side(DEPLOYS if is_unforced else 0, 0))
    play.expect_soon("pods", app.serving, "2 of web:1", TICK)
    play.expect("seconds with no pods", app.seconds_unserved(since), play.side(Between(0), 0))


def _expect_idle_target(play: Play, app: App) -> None:
    app.deploy()
    play.expect("idle count after a deploy", app.replicas(app.target), play.side(app.git.replicas, 0))
    app.wait_for_flagger()


def _scale_and_retry(play: Play, field: str, bad: str, good: str, serving: str) -> None:
    app = App(play)
    app.start()
    app.roll_out("Failed", replicas=5, **{field: bad})
    play.expect_soon("pods after the rollback", app.serving, "2 of web:1")
    _redeploy(app, 1)
    app.roll_out("Succeeded", **{field: good})
    play.expect_soon("pods after the promotion", app.serving, serving)
    _expect_idle_target(play, app)


def _remove_by_commit(play: Play, app: App, stranded: bool) -> None:
    app.start()
    _redeploy(app, 1)
    since = time.monotonic()
    app.deploy(has_canary=False)
    app.wait_until_removed()
    if not play.has_webhook and not stranded:
        # Flagger may race itself: a tick that comes just before the Canary's end takes the Service again.
        let_flagger_tick()
        if not app.pods():
            return play.expect("pods", app.serving(), "none")
    play.expect_soon("pods", app.serving, "none" if stranded else "2 of web:1", TICK)
    play.expect("seconds with no pods", app.seconds_unserved(since), Between(TICK) if stranded else BRIEF)


_USUAL = ("kapp", "flux", "helm3")
_CASTS = {
    steady: (*_USUAL, "helm4-forced", "helm4"),
    adoption: ("kapp", "flux", "helm4"),
    service_adopted: ("kapp", "helm3"),
    late_install: ("kapp", "flux"),
    promotion: (*_USUAL, "helm4-forced"),
    rollback: _USUAL,
    scaled_rollback: _USUAL,
    scaled_rollback_config: _USUAL,
    removed_by_commit: (*_USUAL, "helm4-forced"),
    removed_by_hand: _USUAL,
    revert_on_deletion: _USUAL,
    tick_in_flight: ("kapp", "flux"),
    service_renamed: _USUAL,
    finalizer: ("helm4",),
}
STORIES = [
    Story("flagger", script, deployer, starts_early=script is late_install)
    for script, deployers in _CASTS.items()
    for deployer in deployers
]
