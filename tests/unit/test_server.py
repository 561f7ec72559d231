"""The server as a process: routes, bad requests, logs and start-up."""

import base64
import json

import pytest

from tests.testbed.command import fieldkeeper
from tests.testbed.reviews import CONTROLLER, request, review

JSON = {"content-type": "application/json"}
RULE = {"name": "token", "resources": ["secrets"], "keep": ["data.*"], "of": "operator"}


@pytest.fixture
def webhook(webhooks):
    return webhooks.serving({"writers": {"operator": {"users": [CONTROLLER]}}, "rules": [RULE]})


@pytest.mark.parametrize(
    ("body", "headers", "status", "cause"),
    [
        ("", JSON, 400, "empty"),
        ("{", JSON, 400, "not JSON"),
        (b"\xff", JSON, 400, "not JSON"),
        ("[]", JSON, 400, "kind"),
        ('{"kind":"AdmissionReview"}', JSON, 400, "apiVersion"),
        (review({}), JSON, 400, "uid"),
        ("{}", {"content-type": "text/plain"}, 415, "content type"),
    ],
)
def test_what_is_no_review_gets_a_4xx_with_the_cause(webhook, body, headers, status, cause):
    with webhook.client() as http:
        response = http.post("/mutate", content=body, headers=headers)
    assert response.status_code == status
    assert cause in response.json()["detail"]


def test_routes(webhook):
    with webhook.client() as http:
        statuses = [http.get(route).status_code for route in ("/healthz", "/readyz", "/mutate", "/docs")]
    assert statuses == [200, 200, 405, 404]


def test_a_review_that_is_not_understood_is_allowed_and_logged(webhook):
    with webhook.client() as http:
        response = http.post("/mutate?timeout=3s", content=review({"uid": "odd"}), headers=JSON)
    assert response.json()["response"] == {"uid": "odd", "allowed": True}
    assert [line["level"] for line in webhook.logs() if line.get("uid") == "odd"] == ["error"]


def test_a_keep_is_reported_without_the_values_of_a_secret(webhook):
    old, new = ({"metadata": {}, "data": {"token": value}} for value in ("Zmlyc3Q=", "c2Vjb25k"))
    with webhook.client() as http:

        def post(*arguments):
            body = review(request(*arguments, resource="secrets"))
            return http.post("/mutate", content=body, headers=JSON).json()["response"]

        (operation,) = json.loads(base64.b64decode(post(old, new, CONTROLLER)["patch"]))
        new["metadata"] = {"annotations": operation["value"]}
        response = post(new, old, "ci", "helm")
    said = "kept data.token of operator against helm (rule token): the write would have reverted it"
    assert response["warnings"] == [f"fieldkeeper: {said}"]
    assert response["auditAnnotations"] == {"kept": said}
    assert webhook.logs()[-1]["reasons"][0]["path"] == "data.token"
    for value in ("Zmlyc3Q=", "c2Vjb25k"):
        assert value not in webhook.process.output() + json.dumps(operation)


@pytest.mark.parametrize("command", [["validate"], ["serve", "--policy"]])
@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("apiVersion: fieldkeeper.io/v1\nkind: Policy\nmod: audit\n", "line 3: unknown key 'mod'"),
        (None, "No such"),
    ],
)
def test_a_bad_policy_stops_the_command(tmp_path, command, content, cause):
    if content:
        (tmp_path / "policy.yaml").write_text(content)
    done = fieldkeeper(*command, tmp_path / "policy.yaml")
    assert done.returncode == 1
    assert cause in done.stderr
    assert "Traceback" not in done.stderr
