"""Fields that must agree, under real deployers: what moves together, and what does not."""

import pytest

from tests.testbed.api import reference
from tests.testbed.arena import OPERATOR, Arena
from tests.testbed.documents import Object

POD = "spec.template.spec"
EACH = f"{POD}.containers[name]"
KEEP = {
    "fields": [
        f"{EACH}.resources.requests.*",
        f"{EACH}.resources.limits.*",
        f"{EACH}.livenessProbe.httpGet.port",
    ],
    "lists": [f"{POD}.volumes", f"{EACH}.volumeMounts"],
    "probe": [f"{EACH}.livenessProbe"],
    "volumes": [f"{POD}.volumes"],
    "elements": [f"{POD}.volumes[name]", f"{EACH}.volumeMounts[mountPath]"],
}
PAIR = {"resources": "gadgets.example.com", "keep": ["spec.pools[name].min", "spec.pools[name].max"]}
PAIR["together"] = "spec.pools[name]"
RULES = [
    *(
        {
            "name": name,
            "resources": "deployments.apps",
            "match": {"names": name},
            "keep": keep,
            "of": "operator",
        }
        for name, keep in KEEP.items()
    ),
    PAIR | {"name": "held", "match": {"names": "held"}, "of": "operator"},
    PAIR | {"name": "owned", "match": {"names": "owned"}, "of": "others", "against": "operator"},
]
WRITERS = {"operator": {"users": [OPERATOR], "fieldManagers": ["operator"]}}


@pytest.fixture(autouse=True)
def served(namespace, webhooks):
    namespace.use(
        webhooks.serving({"presets": [], "writers": WRITERS, "rules": RULES}, namespace.plane.kubeconfig)
    )


def pod(volumes: list[Object] | None = None, **app: object) -> Object:
    spec = {"containers": [{"name": "app", "image": "a", **app}]} | ({"volumes": volumes} if volumes else {})
    return {"spec": {"template": {"spec": spec}}}


def deployment(namespace, name: str, deployer: str, change: Object) -> Arena:
    spec = {"selector": {"matchLabels": {"app": "a"}}, "template": {"metadata": {"labels": {"app": "a"}}}}
    arena = Arena(namespace, reference("apps/v1", "Deployment", name) | {"spec": spec}, deployer)
    arena.deploy(change)
    return arena


def app(obj: Object) -> Object:
    return obj["spec"]["template"]["spec"]["containers"][0]


def sized(request: str, limit: str, cpu: str = "1") -> Object:
    return {"requests": {"memory": request, "cpu": cpu}, "limits": {"memory": limit, "cpu": cpu}}


@pytest.mark.parametrize("deployer", ["flux", "kapp", "kubectl"])
def test_a_request_goes_with_its_limit_and_with_nothing_else(namespace, deployer):
    arena = deployment(namespace, "fields", deployer, pod(resources=sized("256Mi", "256Mi")))
    arena.patch(pod(resources=sized("1Gi", "1Gi")), patch_type="strategic")
    arena.assert_at_peace()
    assert app(arena.deploy(pod(resources=sized("256Mi", "256Mi", "2"))))["resources"] == sized(
        "1Gi", "1Gi", "2"
    )
    wanted = sized("256Mi", "512Mi", "2")
    assert app(arena.deploy(pod(resources=wanted)))["resources"] == wanted
    assert not arena.held
    arena.assert_at_peace()


def test_the_client_is_told_and_a_dry_run_agrees(namespace):
    arena = deployment(namespace, "fields", "flux", pod(resources=sized("256Mi", "256Mi")))
    arena.patch(pod(resources=sized("1Gi", "1Gi")), patch_type="strategic")
    arena.git["spec"]["template"] |= pod(resources=sized("256Mi", "512Mi"))["spec"]["template"]
    assert app(arena.deployer.drift(arena.git))["resources"] == sized("256Mi", "512Mi")
    assert (
        "requests.memory of operator (rule fields): the validation of spec.template.spec.containers[0]"
        in str(arena.deployer.deploy(arena.git).warnings)
    )


def test_a_change_within_a_handler_ends_no_hold(namespace):
    arena = deployment(
        namespace, "fields", "flux", pod(livenessProbe={"httpGet": {"path": "/a", "port": 80}})
    )
    arena.patch(pod(livenessProbe={"httpGet": {"port": 81}}), patch_type="strategic")
    after = arena.deploy(pod(livenessProbe={"httpGet": {"path": "/b", "port": 80}}))
    assert app(after)["livenessProbe"]["httpGet"] == {"path": "/b", "port": 81, "scheme": "HTTP"}


def test_a_controllers_handler_gives_way_to_gits(namespace):
    arena = deployment(namespace, "probe", "flux", pod(livenessProbe={"tcpSocket": {"port": 80}}))
    arena.patch(pod(livenessProbe={"tcpSocket": None, "grpc": {"port": 81}}), patch_type="strategic")
    probe = app(arena.deploy(pod(livenessProbe={"tcpSocket": {"port": 82}})))["livenessProbe"]
    assert probe["tcpSocket"] == {"port": 82} and "grpc" not in probe


def mounted(volumes: str, mounts: str, source: str = "a") -> Object:
    return pod(
        [{"name": name, "configMap": {"name": source}} for name in volumes],
        volumeMounts=[{"name": name, "mountPath": f"/{name}"} for name in mounts],
    )


def names(obj: Object) -> tuple[str, ...]:
    lists = (obj["spec"]["template"]["spec"].get("volumes", ()), app(obj).get("volumeMounts", ()))
    return tuple("".join(sorted(each["name"] for each in found)) for found in lists)


@pytest.mark.parametrize("rule", ["lists", "volumes"])
@pytest.mark.parametrize("mounts", ["a", "b"])
def test_a_controllers_volume_stays_while_it_is_mounted(namespace, rule, mounts):
    arena = deployment(namespace, rule, "flux", mounted("ab", "a"))
    arena.patch(mounted("xy", "x"), patch_type="strategic")
    arena.assert_at_peace()
    volumes, left = names(arena.deploy(mounted("ab", mounts, "changed")))
    assert (volumes, left) == (("ab", "b") if (rule, mounts) == ("lists", "b") else ("abxy", mounts + "x"))
    arena.assert_at_peace()


@pytest.mark.parametrize(("rule", "kept"), [("lists", ("ab", "a")), ("elements", ("abx", "ax"))])
def test_a_mount_goes_with_its_own_volume_only(namespace, rule, kept):
    arena = deployment(namespace, rule, "kapp", mounted("a", "a"))
    arena.patch(mounted("x", "x"), patch_type="strategic")
    assert names(arena.deploy()) == ("ax", "ax")
    assert names(arena.deploy(mounted("ab", "a"))) == kept


def pools(first: tuple[int, int], second: tuple[int, int]) -> Object:
    bounds = {"a": first, "b": second}
    return {
        "spec": {"pools": [{"name": name, "min": low, "max": high} for name, (low, high) in bounds.items()]}
    }


@pytest.mark.parametrize("deployer", ["flux", "kapp"])
@pytest.mark.parametrize("tuned", [(8, 9), (2, 3)], ids=["both held", "one held"])
def test_together_spans_the_paths_of_a_rule(namespace, deployer, tuned):
    arena = Arena(namespace, reference("example.com/v1", "Gadget", "held") | pools((1, 3), (1, 3)), deployer)
    arena.deploy()
    arena.patch(pools(tuned, tuned))
    arena.assert_at_peace()
    assert '"spec.pools[name=a].min"' in arena.held
    assert arena.deploy(pools((1, 5), (1, 3)))["spec"] == pools((1, 5), tuned)["spec"]
    arena.assert_at_peace()


def test_together_against_a_controller(namespace):
    git = reference("example.com/v1", "Gadget", "owned") | {"spec": {"pools": [{"name": "a", "min": 5}]}}
    arena = Arena(namespace, git)
    arena.deploy()
    assert arena.patch({"spec": {"pools": [{"name": "a", "min": 1}]}})["spec"] == git["spec"]
    wanted = {"pools": [{"name": "a", "min": 1, "max": 2}]}
    assert arena.patch({"spec": wanted})["spec"] == wanted
