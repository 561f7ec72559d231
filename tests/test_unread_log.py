"""The server answers whether or not its standard error is read, and loses no line that can be written."""

import json
import os
import subprocess
import sys

import httpx
import pytest

from tests.testbed import REPOSITORY
from tests.testbed.certificates import Certificate
from tests.testbed.control_plane import answers
from tests.testbed.kubelet import sample_sum
from tests.testbed.processes import free_port, wait_for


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

    def dropped(self):
        return sample_sum(("127.0.0.1", self.metrics_port), "fieldkeeper_log_lines_dropped_total")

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
    assert answers(server.http, "/healthz")  # By now the last review is reported.
    dropped = server.dropped()
    lines = server.last_words()
    written = [int(line["uid"]) for line in lines if "uid" in line]
    assert written == list(range(len(written)))
    assert dropped == 100 - len(written) > 0
    assert (lines[-1]["message"], lines[-1]["count"]) == ("log lines were dropped", 101 - len(written))


def test_a_server_that_is_never_read_still_stops(server):
    server.review(200, 1000)
    server.child.terminate()
    server.child.wait(30)


def test_a_closed_log_fails_no_review(server):
    server.child.stderr.close()
    server.review(3, 1000)
    wait_for(lambda: server.dropped() >= 3, "the lines to be counted")
