"""Each limit, tried on a server process whose memory and processor time are capped."""

import base64
import os
import re
import resource
import socket
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from urllib.parse import urlsplit

import httpx
import jsonpatch
import orjson
import pytest

from tests.testbed import REPOSITORY, costly_reviews
from tests.testbed.large_reviews import (
    CHART_LIMIT_MIB,
    MIB,
    PATIENCE,
    POLICY,
    SMALL,
    change,
    densest,
    elements,
    is_held,
    post,
)
from tests.testbed.processes import Process, free_port, wait_for
from tests.testbed.reviews import request, review
from tests.testbed.usage import memory_mib
from tests.testbed.webhooks import Webhook
from webhook.core import holds, limits, manual_holds
from webhook.core.limits import MAX_DEPTH
from webhook.policy import annotation, document
from webhook.server.bodies import MAX_BODY_BYTES, MAX_VALUES
from webhook.server.connection import MAX_CONNECTIONS
from webhook.server.run import MAX_OPEN_FILES


@pytest.fixture(scope="module")
def metrics_port():
    return free_port()


@pytest.fixture(scope="module")
def server(tmp_path_factory, metrics_port):
    webhook = Webhook(
        tmp_path_factory.mktemp("limits") / "server", POLICY, [f"--metrics-port={metrics_port}"]
    )
    # Address space is mostly reserved and never used, so resident memory is checked apart.
    resource.prlimit(webhook.process.child.pid, resource.RLIMIT_AS, (2048 * MIB,) * 2)
    resource.prlimit(webhook.process.child.pid, resource.RLIMIT_CPU, (PATIENCE,) * 2)
    yield webhook
    webhook.process.kill()


@pytest.fixture(autouse=True)
def survives(request):
    yield
    if "server" in request.fixturenames:
        server = request.getfixturevalue("server")
        assert is_held(post(server, SMALL))
        assert memory_mib(server.process.child.pid, "VmHWM") < CHART_LIMIT_MIB
        assert not re.search("Exception|Traceback", server.process.output())


def assert_refused(response, status, cause):
    assert response.status_code == status
    assert cause in response.json()["detail"]


def assert_passed(server, response, uid, cause):
    assert response.json()["response"] == {"uid": uid, "allowed": True}
    assert cause in str(server.logged(lambda line: line.get("uid") == uid))


def connect(server, tls=True):
    raw = socket.create_connection(("127.0.0.1", urlsplit(server.url).port), PATIENCE)
    return server.certificate.trust().wrap_socket(raw, server_hostname="127.0.0.1") if tls else raw


def head(length: int) -> bytes:
    return b"POST /mutate HTTP/1.1\r\nhost: a\r\ncontent-length: %d\r\n\r\n" % length


def until_closed(connection) -> bytes:
    received = b""
    with suppress(ConnectionError):
        while data := connection.recv(65536):
            received += data
    return received


def test_the_manual_states_the_limits_of_the_code():
    page = (REPOSITORY / "docs/limits.md").read_text()
    stated = [
        f"| {holds.MAX_HELD_BYTES >> 10} KiB,",
        f"| {annotation.MAX_PATHS} paths, {annotation.MAX_BYTES:,} bytes |",
        f"| {manual_holds.MAX_PATHS} paths, a {manual_holds.MAX_REASON}-character reason |",
        f"| {manual_holds.MAX_FIELDS} |",
        f"| {document.MAX_BYTES >> 20} MiB, {document.MAX_NODES:,} nodes, {document.MAX_DEPTH} levels |",
        f"| {MAX_DEPTH} levels |",
        f"| {limits.MAX_FIELDS:,} fields, {limits.MAX_ELEMENTS:,} list elements |",
        f"| {limits.MAX_PAIRED_LEAVES:,} values |",
        f"| {MAX_BODY_BYTES >> 20} MiB, {MAX_VALUES:,} values |",
    ]
    assert [each for each in stated if each not in page] == []


def test_a_body_at_the_limit_works_and_a_larger_one_is_refused(server):
    full = SMALL.ljust(MAX_BODY_BYTES)
    assert is_held(post(server, full))
    assert_refused(post(server, full + b" "), 413, "larger than 16 MiB")
    assert is_held(post(server, iter([SMALL[:50], SMALL[50:]])))
    assert_refused(post(server, iter([full, b" "])), 413, "larger than 16 MiB")


@pytest.mark.parametrize("key", ["whole", "keyed", "keyless"])
def test_one_change_among_50_000_elements_in_7_mib_is_held(server, key):
    body = elements(key, 50_000, changed=1, pad=46)
    assert len(body) > 7 * MIB
    assert is_held(post(server, body))


@pytest.mark.parametrize(
    ("key", "count", "cause"),
    [
        ("map", 5_000, "room"),
        ("map", 50_000, "more than 10,000 fields"),
        ("keyless", 15_000, "more than 50,000 values"),
        ("keyed", 100_001, "more than 100,000 elements"),
    ],
)
def test_too_many_changes_pass_unchanged(server, key, count, cause):
    uid = f"{key}-{count}"
    assert_passed(server, post(server, elements(key, count, count, uid)), uid, cause)


def test_many_fields_under_a_long_key_pass_unchanged(server):
    specs = ({"whole": {"x" * 20_000: costly_reviews.keys(3000, n)}} for n in (1, 2))
    body = change(*map(orjson.dumps, specs), "long-key")
    assert_passed(server, post(server, body), "long-key", "too many fields under long keys")


def test_a_body_that_would_swell_in_parsing_is_refused(server):
    assert_refused(post(server, change(b"{}", b"[%s{}]" % (b"{}," * 5_000_000))), 413, "1,000,000")


def test_nesting(server):
    def nested(depth, uid="7"):
        specs = (b'{"whole":%s%d%s}' % (b'{"a":' * (depth - 2), n, b"}" * (depth - 2)) for n in (1, 2))
        return post(server, change(*specs, uid))

    assert is_held(nested(MAX_DEPTH))
    for depth in (300, 1000):
        assert_passed(server, nested(depth, f"deep-{depth}"), f"deep-{depth}", "more than 200 levels")
    assert_refused(nested(10_000), 400, "depth")


def test_small_reviews_overtake_several_huge_ones(server):
    huge = densest()
    with ThreadPoolExecutor(4) as pool:
        answers = [pool.submit(post, server, huge) for _ in range(4)]
        wait_for(lambda: any(answer.done() for answer in answers), "a huge review", PATIENCE)
        assert is_held(post(server, SMALL))
        assert not all(answer.done() for answer in answers)
        assert all(is_held(answer.result()) for answer in answers)


def test_large_reviews_that_end_in_an_error_do_not_pile_up(server):
    body = change(b"{}", b'{"x":"%s"}' % (b"x" * 15 * MIB), "odd").replace(b"UPDATE", b"MOVE")
    for _ in range(20):
        assert_passed(server, post(server, body), "odd", "read_request")


def test_a_huge_value_is_put_back(server):
    """The patch has all of it, and so has the check of the patch."""
    huge = b'{"whole":[%s]}' % b",".join([b'{"":' * 25 + b"0" + b"}" * 25] * 38_000)
    body = change(b"{}", huge)
    asked, hold = orjson.loads(body)["request"], post(server, body).json()["response"]["patch"]
    stored = jsonpatch.apply_patch(asked["object"], base64.b64decode(hold), in_place=True)
    response = post(server, review(request(stored, asked["oldObject"], "ci", "helm"))).json()["response"]
    assert huge[9:-1] in base64.b64decode(response["patch"])


def test_large_bodies_past_the_buffers_are_refused_and_small_ones_are_not(server):
    large = SMALL.ljust(7 * MIB)

    def refused_beside_three_unfinished(stack):
        """The body that fills the buffers is refused. That is one of the three if `large` overtakes it."""
        stack.close()
        for _ in range(3):
            stack.enter_context(connect(server)).sendall(head(16 * MIB) + b" " * (15 * MIB))
        answer = post(server, large)
        return answer.is_error and answer

    with ExitStack() as stack:
        refused = wait_for(lambda: refused_beside_three_unfinished(stack), "full buffers", PATIENCE)
        assert_refused(refused, 503, "too many large reviews")
        assert refused.headers["retry-after"] == "1"
        assert is_held(post(server, SMALL.ljust(100_000)))
    wait_for(lambda: post(server, large).is_success, "the buffers to be free")


def test_clients_that_do_not_take_their_answers_keep_their_share_and_are_cut_off(server):
    """The answer quotes the uid, so it is as large as the body."""
    body, large = change(b"{}", b"{}", "x" * 15 * MIB), SMALL.ljust(7 * MIB)
    with ExitStack() as stack:
        for _ in range(3):
            unread = stack.enter_context(connect(server))
            unread.sendall(head(len(body)) + body)
            assert unread.recv(12) == b"HTTP/1.1 200"
        assert_refused(post(server, large), 503, "too many large reviews")
        assert is_held(post(server, SMALL))
        wait_for(lambda: post(server, large).is_success, "the buffers to be free", PATIENCE)


def test_endless_headers_and_pipelines_are_refused(server):
    with connect(server) as connection:
        connection.sendall(b"POST /mutate HTTP/1.1\r\nx: ".ljust(64 * 1024 + 1, b"a"))
        assert b"the headers are larger than 64 KiB" in until_closed(connection)
    with connect(server) as connection:
        connection.sendall(b"GET /healthz HTTP/1.1\r\nhost: a\r\n\r\n" * 100)
        assert until_closed(connection).startswith(b"HTTP/1.1 400")


def test_idle_clients_cannot_lock_the_api_server_out(server):
    with ExitStack() as stack:
        pooled = stack.enter_context(connect(server))
        pooled.sendall(head(len(SMALL)) + SMALL)
        assert pooled.recv(65536).startswith(b"HTTP/1.1 200")
        idle = [stack.enter_context(connect(server)) for _ in range(MAX_CONNECTIONS + 20)]
        assert is_held(post(server, SMALL))
        assert [until_closed(connection) for connection in idle[:20]] == [b""] * 20
        server.logged(lambda line: "least used" in line.get("cause", ""))
        pooled.sendall(b"GET /healthz HTTP/1.1\r\nhost: a\r\nconnection: close\r\n\r\n")
        assert until_closed(pooled).endswith(b"ok")


def test_connections_with_no_handshake_cannot_fill_the_memory(server):
    files, pid = resource.getrlimit(resource.RLIMIT_NOFILE), server.process.child.pid
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(files[0], 2 * MAX_OPEN_FILES), files[1]))
    with ExitStack() as stack:
        pooled = stack.enter_context(connect(server))
        for _ in range(MAX_OPEN_FILES):
            last = stack.enter_context(connect(server, tls=False))
        assert until_closed(last) == b""
        pooled.sendall(head(len(SMALL)) + SMALL)
        assert pooled.recv(65536).startswith(b"HTTP/1.1 200")
    wait_for(lambda: len(os.listdir(f"/proc/{pid}/fd")) < MAX_CONNECTIONS, "the connections to be closed")


def test_slow_clients_are_cut_off_and_an_idle_one_is_not(server, metrics_port):
    with ExitStack() as stack:
        pooled, silent, in_head, in_body = (stack.enter_context(connect(server)) for _ in range(4))
        scrape = stack.enter_context(socket.create_connection(("127.0.0.1", metrics_port), PATIENCE))
        pooled.sendall(head(len(SMALL)) + SMALL)
        in_head.sendall(b"POST /mutate HTTP/1.1\r\nx: ")
        in_body.sendall(head(1000))
        for _ in range(6):
            time.sleep(1)
            assert is_held(post(server, SMALL))
            in_head.sendall(b" "), in_body.sendall(b" ")
        for connection in (in_head, in_body):
            assert b"the client took more than 10 s" in until_closed(connection)
        assert until_closed(scrape) == b""
        assert is_held(post(server, SMALL))
        # An API server keeps a connection that it dialled and then did not need.
        for connection, answers in ((pooled, 2), (silent, 1)):
            connection.sendall(b"GET /healthz HTTP/1.1\r\nhost: a\r\nconnection: close\r\n\r\n")
            assert until_closed(connection).count(b"HTTP/1.1 200") == answers
    assert "fieldkeeper_errors_total" in httpx.get(f"http://127.0.0.1:{metrics_port}", trust_env=False).text


ALIASES = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 9}]\n" for n in range(12))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("#" * (MIB + 1), "larger than 1 MiB"),
        (ALIASES, "once aliases are expanded"),
        ("rules: &loop [*loop]", "once aliases are expanded"),
        ("- " * 2000, "nested too deeply"),
    ],
    ids=["size", "aliases", "cycle", "depth"],
)
def test_a_policy_past_a_limit_is_refused(tmp_path, text, cause):
    (tmp_path / "policy.yaml").write_text(text)
    command = [sys.executable, "-m", "webhook", "validate", tmp_path / "policy.yaml"]
    process = Process(command, tmp_path / "log", cwd=REPOSITORY)
    try:
        resource.prlimit(process.child.pid, resource.RLIMIT_AS, (CHART_LIMIT_MIB * MIB,) * 2)
        assert process.child.wait(PATIENCE) == 1
    finally:
        process.kill()
    assert cause in process.output()
