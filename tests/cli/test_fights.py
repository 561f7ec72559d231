"""`fights` on a real API server, with fights running."""

import base64
import itertools
import threading
from contextlib import contextmanager

import pytest
import yaml

from tests.test_chart_render import template as template_of
from tests.testbed.api import reference
from tests.testbed.command import assert_refused, data, fieldkeeper, succeeded
from tests.testbed.fights import ack_service, flagger_service

WIDGET = reference("example.com/v1", "Widget", "custom")
TUNER = "system:serviceaccount:tuning:tuner"


@contextmanager
def running(*rounds):
    done, errors = threading.Event(), []

    def play():
        try:
            while not done.wait(0.05):
                for each in rounds:
                    each()
        except Exception as error:
            errors.append(error)

    thread = threading.Thread(target=play)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()
    assert not errors


def duel(namespace, manifest, change):
    """Flux applies a manifest and an operator patches it. A round returns whether anything was written."""
    placed, tuner = namespace.place(manifest), namespace.api.acting_as(TUNER, "tuner/v1")
    versions = set()

    def round():
        before = len(versions)
        for reply in (
            namespace.api.apply(placed, "kustomize-controller", force=True),
            tuner.patch(placed, change),
        ):
            versions.add(reply.object["metadata"]["resourceVersion"])
        return len(versions) > before

    return round


def rollout(namespace):
    """Two writers move the image onward in turn, and an autoscaler moves the count up and down."""
    numbers = itertools.count(1)
    pod = {"metadata": {"labels": {"app": "a"}}, "spec": {"containers": [{"name": "a", "image": "a:0"}]}}
    spec = {"selector": {"matchLabels": {"app": "a"}}, "template": pod}
    deployment = namespace.create(reference("apps/v1", "Deployment", "calm") | {"spec": spec})

    def step():
        n = next(numbers)
        image = {"spec": {"template": {"spec": {"containers": [{"name": "a", "image": f"a:{n}"}]}}}}
        namespace.api.patch(deployment, image, "strategic", manager=("helm", "updater")[n % 2])
        namespace.api.patch(
            deployment, {"spec": {"replicas": 2 + n % 2}}, manager="autoscaler", subresource="scale"
        )

    return step


def widget(*weights):
    return {"spec": {"parts": [{"name": name, "weight": n} for name, n in zip("ab", weights, strict=True)]}}


def look(namespace, *arguments):
    return fieldkeeper("fights", "-d", "6s", "-n", namespace.name, *arguments, plane=namespace.plane)


def test_three_fights_are_found_and_the_suggestion_ends_them(namespace, webhooks):
    flagger, ack = flagger_service(namespace, "kapp"), ack_service(namespace, "flux")
    custom = duel(namespace, WIDGET | widget(100, 0), widget(70, 30))
    with running(flagger.round, ack.round, custom, rollout(namespace)):
        done = look(namespace, "--suggest")
    policy = yaml.safe_load(succeeded(done))
    rows = [line.split() for line in done.stderr.splitlines() if line.startswith(namespace.name)]
    assert {row[1].partition("/")[2] for row in rows} == {"wiki", "orders", "custom"}
    assert ["spec.parts[name=a].weight", "kustomize-controller", "100", "tuner", "70"] in [
        r[2:7] for r in rows
    ]
    assert policy["presets"] == ["ack", "flagger", "kapp"]
    assert [rule["keep"] for rule in policy["rules"]] == [[f"spec.parts[name={n}].weight" for n in "ab"]]
    assert policy["rules"][0]["match"] == {"namespaces": [namespace.name], "names": ["custom"]}
    assert "writers" not in policy and "Argo CD" not in done.stdout

    namespace.use(webhooks.serving(policy))
    for _ in range(3):
        flagger.round(), ack.round(), custom()
    assert (flagger.writes_in(3), ack.writes_in(3), custom()) == (0, 0, False)


def test_a_secret_is_never_shown_and_a_removal_is_traced(namespace):
    first, second = (base64.b64encode(word).decode() for word in (b"hunter2", b"letmein"))
    secret = reference("v1", "Secret", "token") | {"data": {"token": first}}
    labelled = reference("v1", "ConfigMap", "wiped")
    labelled["metadata"]["labels"] = {"team": "a"}
    namespace.api.acting_as(TUNER, "tuner/v1").create(namespace.place(labelled) | {"data": {"own": "1"}})
    wipe = {"metadata": {"labels": {"team": None}}}
    with running(duel(namespace, secret, {"data": {"token": second}}), duel(namespace, labelled, wipe)):
        done = look(namespace, "secrets,cm", "--suggest", "-o", "json")
    wiped, hidden = data(done)["fights"]
    assert [writer["value"] for writer in hidden["fields"][0]["writers"]] == ["<hidden>"] * 2
    assert first not in done.stdout + done.stderr and second not in done.stdout + done.stderr
    assert wiped["fields"][0]["writers"][1]["manager"] == "tuner"
    assert data(done)["policy"]["rules"][0].items() >= {"of": "gitops", "against": "controllers"}.items()


@pytest.mark.parametrize(
    ("arguments", "cause"), [(["nonsense"], "no resource type"), (["-d", "soon"], "duration")]
)
def test_bad_input(namespace, arguments, cause):
    assert_refused(look(namespace, *arguments), cause)


def test_no_permission(namespace):
    namespace.create(reference("v1", "ServiceAccount", "nobody"))
    kubeconfig = namespace.plane.kubeconfig_for(namespace.name, "nobody")
    assert_refused(look(namespace, "--kubeconfig", kubeconfig), "forbidden")


def test_one_variable_stays_one_variable(namespace):
    def containers(value):
        env = [{"name": "LIMIT", "value": value}, {"name": "MODE", "value": "a"}]
        return {"spec": {"containers": [{"name": "app", "image": "a:1", "env": env}]}}

    template = containers("1") | {"metadata": {"labels": {"app": "a"}}}
    spec = {"selector": {"matchLabels": {"app": "a"}}, "template": template}
    manifest = reference("apps/v1", "Deployment", "web") | {"spec": spec}
    with running(duel(namespace, manifest, {"spec": {"template": containers("2")}})):
        done = look(namespace, "deploy", "-d", "2s", "--values", "--exit-code")
    assert done.returncode == 3
    (values,) = yaml.safe_load(done.stdout).values()
    assert values.keys() == {"rules"}
    assert values["rules"][0]["keep"] == ["spec.template.spec.containers[name=app].env[name=LIMIT].value"]
    assert "valid" in succeeded(fieldkeeper("validate", "-", stdin=done.stdout))
    assert template_of({"policy": values}).returncode == 0
    succeeded(look(namespace, "deploy", "-d", "1s", "--exit-code"))


def test_a_count_that_is_written_through_scale(namespace, webhooks):
    pod = {"metadata": {"labels": {"app": "a"}}, "spec": {"containers": [{"name": "a", "image": "a:1"}]}}
    spec = {"replicas": 2, "selector": {"matchLabels": {"app": "a"}}, "template": pod}
    manifest = namespace.place(reference("apps/v1", "Deployment", "web") | {"spec": spec})
    tuner = namespace.api.acting_as(TUNER, "tuner/v1")

    def deploy_and_scale():
        deployed = namespace.api.apply(manifest, "kustomize-controller", force=True).object
        tuner.patch(manifest, {"spec": {"replicas": 5}}, subresource="scale")
        return deployed["spec"]["replicas"]

    with running(deploy_and_scale):
        policy = yaml.safe_load(succeeded(look(namespace, "deploy", "-d", "2s", "--suggest")))
    namespace.use(webhooks.serving(policy))
    deploy_and_scale()
    assert deploy_and_scale() == 5


def test_a_kind_that_is_not_watched_fails_the_command(namespace):
    kubeconfig = namespace.account("reader", ["services"])
    done = look(namespace, "svc,cm", "-d", "1s", "--kubeconfig", kubeconfig)
    assert_refused(done, "1 kinds were not watched, such as configmaps")
    succeeded(look(namespace, "svc", "-d", "1s", "--kubeconfig", kubeconfig))


def test_helm_values_go_on_with_the_rules_and_presets_that_are_installed(namespace, tmp_path):
    rule = {
        "name": "widgets-of-controllers-1",
        "resources": ["configmaps"],
        "keep": ["data.a"],
        "of": "controllers",
    }
    presets = ["autoscaling", {"name": "kapp", "mode": "audit"}]
    (tmp_path / "values.yaml").write_text(yaml.safe_dump({"policy": {"presets": presets, "rules": [rule]}}))
    flagger, custom = (
        flagger_service(namespace, "flux"),
        duel(namespace, WIDGET | widget(100, 0), widget(70, 30)),
    )
    with running(flagger.round, custom):
        printed = succeeded(look(namespace, "-d", "3s", "--values", "--policy", tmp_path / "values.yaml"))
    values = yaml.safe_load(printed)["policy"]
    assert values["presets"] == [*presets, "flagger"]
    assert values["rules"][0]["name"] == "widgets-of-controllers-2" and values["rules"][1:] == [rule]
    assert "valid" in succeeded(fieldkeeper("validate", "-", stdin=printed))


def test_helm_values_say_what_they_lack_and_what_holds_a_preset_back(namespace, tmp_path):
    scoped = {"name": "flagger", "mode": "audit", "match": {"namespaces": ["other"]}}
    (tmp_path / "values.yaml").write_text(yaml.safe_dump({"policy": {"presets": [scoped]}}))
    rbac = "rbac.authorization.k8s.io"
    role = {"rules": [{"apiGroups": ["*"], "resources": ["*"], "verbs": ["list", "watch"]}]}
    binding = {"roleRef": {"apiGroup": rbac, "kind": "Role", "name": "reader"}}
    binding["subjects"] = [{"kind": "ServiceAccount", "name": "reader", "namespace": namespace.name}]
    namespace.create(reference("v1", "ServiceAccount", "reader"))
    namespace.create(reference(f"{rbac}/v1", "Role", "reader") | role)
    namespace.create(reference(f"{rbac}/v1", "RoleBinding", "reader") | binding)
    reader = namespace.plane.kubeconfig_for(namespace.name, "reader")
    with running(flagger_service(namespace, "flux").round):
        narrowed, unread = (
            succeeded(look(namespace, "svc", "-d", "2s", "--values", *flags))
            for flags in (["--policy", tmp_path / "values.yaml"], ["--kubeconfig", reader])
        )
    assert "flagger is in audit mode" in narrowed and "flagger has a match" in narrowed
    assert "could not be read" in unread and "could not be read" not in narrowed
