"""The server as a process: routes, bad requests, logs and start-up."""

import base64
import json
import queue
import socket
import threading
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest
import uvicorn

from tests.testbed.command import assert_refused, fieldkeeper
from tests.testbed.reviews import CONTROLLER, request, review
from webhook.core.rules import NO_POLICY
from webhook.server.app import application
from webhook.server.reviewer import Reviewer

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
        statuses = [
            http.get(route).status_code for route in ("/healthz", "/readyz", "/mutate", "/backstop", "/docs")
        ]
    assert statuses == [200, 200, 405, 405, 404]


def test_an_answer_comes_in_one_piece_and_a_head_is_not_held_back(webhook):
    body = review({"uid": "7"}).encode()
    post = b"POST /mutate HTTP/1.1\r\nhost: a\r\ncontent-length: %d\r\n" % len(body)
    with webhook.client() as http:
        stream = http.get("/healthz").extensions["network_stream"]

        def record_after(sent):
            stream.write(sent, timeout=30)
            return stream.read(16_384, timeout=30)

        assert record_after(post + b"\r\n" + body).endswith(b'"allowed":true}}')
        assert record_after(b"HEAD /healthz HTTP/1.1\r\nhost: a\r\n\r\n").endswith(b"\r\n\r\n")
        assert record_after(post + b"expect: 100-continue\r\n\r\n").startswith(b"HTTP/1.1 100")


@pytest.mark.parametrize("size", [0, 200_000], ids=["small", "large"])
def test_a_review_is_reported_after_the_client_has_its_answer(size):
    reviewer, received, seen = Reviewer(NO_POLICY), threading.Event(), queue.Queue()
    reviewer.observers = [lambda answered, seconds: seen.put(received.wait(20))]
    config = uvicorn.Config(application(reviewer, list, None), lifespan="off", log_config=None)
    server = uvicorn.Server(config)
    with socket.create_server(("127.0.0.1", 0)) as listening, ThreadPoolExecutor(1) as pool:
        url, body = f"http://127.0.0.1:{listening.getsockname()[1]}/mutate", review({"uid": "7"}).ljust(size)
        pool.submit(server.run, [listening])
        try:
            assert httpx.post(url, content=body, timeout=60, trust_env=False).json()["response"]["allowed"]
            received.set()
            assert seen.get(timeout=60)
        finally:
            server.should_exit = True


def test_a_review_that_is_not_understood_is_allowed_and_logged(webhook):
    with webhook.client() as http:
        response = http.post("/mutate?timeout=3s", content=review({"uid": "odd"}), headers=JSON)
    assert response.json()["response"] == {"uid": "odd", "allowed": True}
    assert webhook.logged(lambda line: line.get("uid") == "odd")["level"] == "error"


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
    assert webhook.logged(lambda line: line.get("writer") == "helm")["reasons"][0]["path"] == "data.token"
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


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--tls-cert=a", "--tls-cert needs --tls-key"),
        ("--policy=a --policy-configmap=b", "--policy does not go with --policy-configmap"),
        ("--webhook-configuration=a", "needs --ca-secret or --tls-cert"),
        ("--port=65536", "--port"),
        ("--ca-lifetime=soon", "'soon' is not a duration"),
    ],
)
def test_flags_that_do_not_fit_are_refused_in_one_line(flags, cause):
    assert_refused(fieldkeeper("serve", *flags.split()), cause)
