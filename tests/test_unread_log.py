"""The server answers whether or not its standard error is read, and loses no line that can be written."""

import json
import os
import pty
import socket
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from tests.testbed import REPOSITORY
from tests.testbed.certificates import Certificate
from tests.testbed.control_plane import answers
from tests.testbed.processes import free_port, wait_for
from webhook._outlet import MAX_BACKLOG_BYTES, Outlet


class Server:
    """Its standard error is a pipe. Each review is one that it does not understand, and logs."""

    def __init__(self, directory):
        certificate, port, self.metrics_port = Certificate(directory), free_port(), free_port()
        command = [sys.executable, "-m", "webhook", "serve", "--host=127.0.0.1", f"--port={port}"]
        command += [f"--tls-cert={certificate.cert}", f"--tls-key={certificate.key}"]
        command += [f"--metrics-port={self.metrics_port}", "--shutdown-delay=0"]
        env = {key: value for key, value in os.environ.items() if not key.startswith("KUBERNETES_")}
        self.child = subprocess.Popen(command, stderr=subprocess.PIPE, cwd=REPOSITORY, env=env)
        self.http = httpx.Client(
            base_url=f"https://127.0.0.1:{port}", verify=certificate.trust(), trust_env=False
        )

    def review(self, count, length):
        for n in range(count):
            asked = {"uid": str(n).ljust(length)}
            body = {"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": asked}
            assert self.http.post("/mutate", json=body, timeout=30).json()["response"]["allowed"]

    def last_words(self):
        """Stop the server, and start to read only when it has stopped serving."""
        self.child.terminate()
        wait_for(lambda: not answers(self.http, "/healthz"), "the port to close")
        with pytest.raises(subprocess.TimeoutExpired):
            self.child.wait(0.5)
        return [json.loads(line) for line in self.child.stderr]


@pytest.fixture
def server(tmp_path):
    running = Server(tmp_path)
    with running.child, running.http:
        try:
            wait_for(lambda: answers(running.http, "/readyz"), "the server", 60)
            yield running
        finally:
            running.child.kill()


def test_lines_wait_for_a_late_reader_also_at_exit(server):
    server.review(200, 1000)
    lines = server.last_words()
    assert [int(line["uid"]) for line in lines if "uid" in line] == list(range(200))
    assert lines[-1]["message"] == "stopping"


def test_lines_past_the_backlog_are_dropped_and_counted(server):
    server.review(100, 100_000)
    text = httpx.get(f"http://127.0.0.1:{server.metrics_port}", trust_env=False).text
    lines = server.last_words()
    written = [int(line["uid"]) for line in lines if "uid" in line]
    assert written == list(range(len(written)))
    assert f"\nfieldkeeper_log_lines_dropped_total {100 - len(written)}.0" in text
    assert (lines[-1]["message"], lines[-1]["count"]) == ("log lines were dropped", 101 - len(written))


def test_a_server_that_is_never_read_still_stops(server):
    server.review(200, 1000)
    server.child.terminate()
    server.child.wait(30)


def ends(kind):
    if kind == "socket":
        return [end.detach() for end in socket.socketpair()]
    reading, writing = pty.openpty() if kind == "terminal" else os.pipe()
    os.set_blocking(writing, kind != "non-blocking pipe")
    return reading, writing


@pytest.mark.parametrize("kind", ["pipe", "non-blocking pipe", "socket", "terminal"])
def test_lines_of_many_threads_arrive_whole_and_in_order(kind):
    reading, writing = ends(kind)
    outlet = Outlet(writing, lambda count: b"dropped\n")
    lines = {name: [b"%c%d" % (name, n) + b"." * (n * 37 % 9000) for n in range(200)] for name in b"abc"}
    assert sum(len(line) for each in lines.values() for line in each) < MAX_BACKLOG_BYTES
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(lambda each: [outlet.write(line + b"\n") for line in each], lines.values()))
    with open(reading, "rb") as file:
        got = [file.readline().rstrip() for _ in range(600)]
        outlet.flush()
    os.close(writing)
    assert {name: [line for line in got if line[0] == name] for name in lines} == lines


def test_a_pipe_with_room_takes_no_thread_and_a_closed_one_fails_nothing():
    reading, writing = os.pipe()
    outlet, threads = Outlet(writing, lambda count: b"dropped\n"), set(threading.enumerate())
    outlet.write(b"line\n")
    assert os.read(reading, 100) == b"line\n"
    os.close(reading)
    outlet.write(b"line\n")
    os.close(writing)
    assert set(threading.enumerate()) <= threads
