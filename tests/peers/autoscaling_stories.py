"""An autoscaler's count under the real kustomize-controller. The autoscaler's requests are imitated."""

from tests.peers.story import Play, Story
from tests.testbed.admission import admission_policy
from tests.testbed.api import reference

_HPA = "system:serviceaccount:kube-system:horizontal-pod-autoscaler"
_LABELS = {"app": "shop"}
_TEMPLATE = {"metadata": {"labels": _LABELS}, "spec": {"containers": [{"name": "app", "image": "shop:1"}]}}


def refused_count(play: Play) -> None:
    """An admission policy refuses the HPA's count, and Flux has `force: true`."""
    api, target = play.cluster.api, {"apiVersion": "apps/v1", "kind": "Deployment", "name": "shop"}
    workload = reference("apps/v1", "Deployment", "shop", play.namespace)
    workload["spec"] = {"replicas": 3, "selector": {"matchLabels": _LABELS}, "template": _TEMPLATE}
    autoscaler = reference("autoscaling/v2", "HorizontalPodAutoscaler", "shop", play.namespace)
    git = [workload, autoscaler | {"spec": {"scaleTargetRef": target, "maxReplicas": 9}}]

    def count_after_a_pass() -> int:
        scaler = api.acting_as(_HPA, "kube-controller-manager")
        scaler.patch(workload, {"spec": {"replicas": 8}}, subresource="scale")
        play.deployer.deploy(git)
        return api.get(workload)["spec"]["replicas"]

    play.deployer.force = True
    play.deployer.deploy(git)
    uid = api.get(workload)["metadata"]["uid"]
    play.expect_soon("replicas with no policy", count_after_a_pass, play.side(3, 8), lasting=0)
    with admission_policy(api, play.namespace, "deployments.apps", "object.spec.replicas <= 5"):
        play.expect("replicas under the policy", count_after_a_pass(), 3)
    play.expect("the Deployment keeps its uid", api.get(workload)["metadata"]["uid"] == uid, True)


STORIES = [Story("autoscaling", refused_count, "flux")]
