"""Policies as people type them: read as meant, or else loaded with a warning that has the right spelling."""

import json

import pytest

from webhook.policy import PolicyError, parse_policy

IMAGE = "spec.template.spec.containers[name].image"
APP_IMAGE = "spec.template.spec.containers[name=app].image"
RULE = {"name": "r", "resources": ["deployments.apps"], "keep": ["spec.replicas"], "of": "op"}


def load(users=("system:serviceaccount:ops:op",), presets=(), **keys):
    document = {"apiVersion": "fieldkeeper.io/v1", "kind": "Policy", "presets": presets}
    document |= {"writers": {"op": {"users": users}}, "rules": [RULE | keys]}
    problems = []
    policy = parse_policy(json.dumps(document), "policy", problems.append)
    return policy, " ".join(f"{each.cause}; {each.suggestion}" for each in problems)


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        *((typed, "spec.replicas") for typed in ("$.spec.replicas", ".spec.replicas", "{.spec.replicas}")),
        ("/spec/replicas", "spec.replicas"),
        ("/metadata/annotations/example.com~1a~0b", 'metadata.annotations["example.com/a~b"]'),
        ("/spec/template/metadata/labels/example.com/a", 'spec.template.metadata.labels["example.com/a"]'),
        ("metadata.labels['example.com/team']", 'metadata.labels["example.com/team"]'),
        ("spec.template.spec.containers.*.image", IMAGE),
        ("spec.template.spec.containers.image", IMAGE),
        ("/spec/template/spec/containers/*/image", IMAGE),
        ("spec.template.spec.containers[name==app].image", APP_IMAGE),
        ('spec.template.spec.containers[name == "app"].image', APP_IMAGE),
        ("$.spec.template.spec.containers[?(@.name=='app')].image", APP_IMAGE),
    ],
)
def test_a_path_is_read_as_meant(typed, meant):
    (policy, warned), (wanted, _) = load(keep=typed), load(keep=meant)
    assert (policy.rules[0].paths[0].steps, warned) == (wanted.rules[0].paths[0].steps, "")


@pytest.mark.parametrize(
    ("keys", "warning"),
    [
        ({"keep": "spec.template.spec.containers.0.image"}, f"write {IMAGE}"),
        ({"keep": "/spec/template/spec/containers/0/image"}, f"write {IMAGE}"),
        ({"keep": "spec.template.spec.containers.app.image"}, 'containers[name="app"].image'),
        ({"keep": "spec.containers[name].image"}, f"write {IMAGE}"),
        ({"keep": "containers.image"}, f"write {IMAGE}"),
        ({"keep": "replicas"}, "write spec.replicas"),
        ({"keep": "data.ca.crt", "resources": ["configmaps"]}, 'write data["ca.crt"]'),
        ({"keep": "spec.template.metadata.labels.a.b"}, 'write spec.template.metadata.labels["a.b"]'),
        ({"match": {"namespaces": ["team-.*"]}}, "no regular expression"),
        ({"match": {"excludeNamespaces": ["^kube-"]}}, "no regular expression"),
        ({"match": {"names": ["web-.*"]}}, "no regular expression"),
        ({"match": {"names": ["shop/cart"]}}, "the namespace under namespaces"),
        ({"of": None}, "changes in Git are blocked"),
        ({"of": []}, "changes in Git are blocked"),
        ({"match": {"namespaces": []}}, "every namespace matches"),
        ({"match": {"names": None}}, "every name matches"),
        ({"of": "gitops", "against": "op", "outage": "refuse"}, "outage is ignored"),
    ],
)
def test_what_is_not_certain_loads_with_a_warning(keys, warning):
    assert warning in load(**keys)[1]


def test_a_maps_key_may_be_a_number():
    assert load(resources="cm", keep="data.8080")[1] == ""


@pytest.mark.parametrize("typed", ["shop, blog", "shop,blog", ["shop, blog"], "shop blog"])
def test_a_list_in_one_string(typed):
    assert load(match={"namespaces": typed})[0].rules[0].scopes[0].namespaces.patterns == ("shop", "blog")


@pytest.mark.parametrize("typed", ["ops/op", "serviceaccount:ops:op", "ops/other, ops/op"])
def test_a_short_user(typed):
    assert "system:serviceaccount:ops:op" in load(users=typed)[0].writers["op"].users


def test_an_iam_role_is_known_by_its_sessions():
    users = load(users=["arn:aws:iam::111122223333:role/team/ack"])[0].writers["op"].users
    assert "arn:aws:sts::111122223333:assumed-role/ack/1700" in users
    assert "arn:aws:sts::111122223333:assumed-role/ack-2/1700" not in users


def test_a_secrets_string_data_is_its_data():
    assert (
        load(resources=["secrets"], keep="stringData.password")[0].rules[0].paths[0].text == "data.password"
    )


def test_names_with_dots_and_colons_draw_no_warning():
    assert not load(match={"names": ["app.*", "system:view"], "namespaces": ["team-*"]})[1]


def test_a_user_with_a_comma_stays_whole():
    assert load(users="CN=op,O=ops")[0].writers["op"].users.patterns == ("CN=op,O=ops",)


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        *(
            (typed, "deployments.apps")
            for typed in ("Deployment", "deploy", "deployments", "Deployment.apps")
        ),
        ("svc", "services"),
        ("Canary.flagger.app", "canaries.flagger.app"),
        ("Gateway.example.com", "gateways.example.com"),
    ],
)
def test_a_kind_or_a_short_name(typed, meant):
    assert load(resources=typed)[0].rules[0].resources.patterns == (meant,)


@pytest.mark.parametrize("account", ["flagger", "*/flagger", "team-*/flagger"])
def test_a_presets_account_names_its_namespace(account):
    with pytest.raises(PolicyError, match="write NAMESPACE/NAME"):
        load(presets=[{"name": "flagger", "serviceAccount": account}])
