"""The real Reloader against each deployer. Only kapp, which replaces the object, takes its variable away."""

import time
from itertools import pairwise

from tests.peers.deployers import EVERY_KIND
from tests.peers.story import Play, Story
from tests.peers.waiting import until
from tests.testbed.api import reference
from tests.testbed.documents import Object

_LISTING_SECONDS = 5
"""Reloader does not say when it has listed the ConfigMaps, and acts only on later changes."""
_LABELS = {"app": "shop"}


def _has_variable(workload: Object) -> bool:
    return "env" in workload["spec"]["template"]["spec"]["containers"][0]


def reloaded(play: Play) -> None:
    """A commit changes a ConfigMap, Reloader restarts the pods, and later commits change other things."""
    workload, api = reference("apps/v1", "Deployment", "shop", play.namespace), play.cluster.api

    def git(setting: str, image: str) -> list[Object]:
        container = {"name": "app", "image": image, "envFrom": [{"configMapRef": {"name": "shop"}}]}
        template = {"metadata": {"labels": _LABELS}, "spec": {"containers": [container]}}
        metadata = workload["metadata"] | {"annotations": {"reloader.stakater.com/auto": "true"}}
        spec = {"replicas": 1, "selector": {"matchLabels": _LABELS}, "template": template}
        settings = reference("v1", "ConfigMap", "shop", play.namespace) | {"data": {"setting": setting}}
        return [settings, workload | {"metadata": metadata, "spec": spec}]

    play.deployer.deploy(git("a", "shop:1"))
    with play.cluster.reloader(play.namespace):
        time.sleep(_LISTING_SECONDS)
        play.deployer.deploy(git("b", "shop:1"))
        until(lambda: _has_variable(api.get(workload)), "Reloader's variable")
    for image in ("shop:1", "shop:2"):
        play.deployer.deploy(git("b", image))
    versions = play.cluster.journal.versions(workload)
    lost = sum(_has_variable(was) and not _has_variable(now) for was, now in pairwise(versions))
    play.expect("restarts for a lost variable", lost, play.side(int(play.story.deployer == "kapp"), 0))
    play.expect("image", versions[-1]["spec"]["template"]["spec"]["containers"][0]["image"], "shop:2")


STORIES = [Story("reloader", reloaded, each) for each in EVERY_KIND]
