"""The real HPA against each deployer."""

from itertools import pairwise

from tests.peers.deployers import EVERY_KIND
from tests.peers.load import METRIC
from tests.peers.story import Between, Play, Story
from tests.peers.waiting import until
from tests.testbed.admission import admission_policy
from tests.testbed.api import reference
from tests.testbed.documents import Object

_LABELS = {"app": "shop"}
_TEMPLATE = {"metadata": {"labels": _LABELS}, "spec": {"containers": [{"name": "app", "image": "shop:1"}]}}
_METRIC = {"metric": {"name": METRIC}, "target": {"type": "AverageValue", "averageValue": "1"}}


class Shop:
    """A Deployment that its HPA has scaled to 4."""

    def __init__(self, play: Play, replicas: int | None) -> None:
        self._play, self._api = play, play.cluster.api
        self.workload = reference("apps/v1", "Deployment", "shop", play.namespace)
        self.autoscaler = reference("autoscaling/v2", "HorizontalPodAutoscaler", "shop", play.namespace)
        play.cluster.load.values[play.namespace] = 4
        play.deployer.deploy(self.git(replicas))
        self.wait_for_the_hpa()

    def git(self, replicas: int | None, autoscaled: bool = True) -> list[Object]:
        spec = {"selector": {"matchLabels": _LABELS}, "template": _TEMPLATE}
        workload = self.workload | {"spec": spec | ({"replicas": replicas} if replicas else {})}
        target = {"apiVersion": "apps/v1", "kind": "Deployment", "name": "shop"}
        scaling = {
            "scaleTargetRef": target,
            "maxReplicas": 9,
            "metrics": [{"type": "External", "external": _METRIC}],
        }
        return [workload, *[self.autoscaler | {"spec": scaling}] * autoscaled]

    def count(self) -> int:
        return self._api.get(self.workload)["spec"]["replicas"]

    def wait_for_the_hpa(self) -> None:
        until(lambda: self.count() == 4, "the HPA to scale")

    def drops(self) -> int:
        counts = [each["spec"]["replicas"] for each in self._play.cluster.journal.versions(self.workload)]
        return sum(now < was for was, now in pairwise(counts))

    def is_active(self) -> bool:
        conditions = self._api.get(self.autoscaler)["status"].get("conditions", ())
        return any((each["type"], each["status"]) == ("ScalingActive", "True") for each in conditions)


def steady(play: Play) -> None:
    """Git says 2, the HPA has scaled to 4, and the deployer runs twice."""
    shop, conflicts = Shop(play, 2), 0
    for _ in range(2):
        conflicts += play.deploy_forcing_once(shop.git(2))
        shop.wait_for_the_hpa()
    play.expect("conflicts", conflicts, play.side(2 * (play.story.deployer == "helm4"), 0))
    play.expect("reverts", shop.drops(), play.side(2, 0))


def dropped_hpa(play: Play) -> None:
    """As in the chart from `helm create`, one commit swaps the HPA for a fixed count."""
    shop = Shop(play, None)
    # With no webhook, the HPA may set its count once more before it goes, and that stays until a deploy.
    for _ in range(play.side(2, 1)):
        play.deploy_forcing_once(shop.git(6, autoscaled=False))
    play.expect_soon("replicas", shop.count, 6)


def no_metrics(play: Play) -> None:
    """The HPA says that it cannot scale, and Git asks for more."""
    shop = Shop(play, 2)
    until(shop.is_active, "the HPA to say that it is active")
    del play.cluster.load.values[play.namespace]
    until(lambda: not shop.is_active(), "the HPA to say that it is not active")

    def count_after_a_deploy() -> int:
        play.deploy_forcing_once(shop.git(6))
        return shop.count()

    play.expect_soon("replicas", count_after_a_deploy, 6, lasting=0)


def refused_count(play: Play) -> None:
    """An admission policy refuses the HPA's count, and Flux has `force: true`."""
    play.deployer.force = True
    shop, api = Shop(play, 2), play.cluster.api
    uid = api.get(shop.workload)["metadata"]["uid"]
    with admission_policy(api, play.namespace, "deployments.apps", "object.spec.replicas <= 3"):
        play.deployer.deploy(shop.git(2))
    play.expect("reverts under the policy", shop.drops(), Between(1))
    play.expect("the Deployment keeps its uid", api.get(shop.workload)["metadata"]["uid"] == uid, True)


STORIES = [Story("autoscaling", script, each) for script in (steady, dropped_hpa) for each in EVERY_KIND]
STORIES += [Story("autoscaling", script, "flux") for script in (no_metrics, refused_count)]
