"""Plays the kubelet: runs a pod template's container as a process with a loopback address of its own."""

import http.client
import itertools
import json
import os
import re
import shlex
import shutil
import ssl
import sys
import threading
import time
from contextlib import closing, suppress
from pathlib import Path

import httpx
from cryptography import x509
from prometheus_client.parser import text_string_to_metric_families

from tests.testbed.api import ApiError
from tests.testbed.control_plane import ControlPlane
from tests.testbed.documents import Object
from tests.testbed.processes import Process
from tests.testbed.volumes import Volume

# Far more often than a kubelet probes and syncs, so that a short lapse shows.
SYNC_PERIOD = 0.2
# In a cluster SIGTERM arrives before every node has stopped routing to the pod.
ENDPOINT_LAG = 0.3

_hosts = itertools.cycle(range(1, 255))
# The kubelet does not verify the certificates of the pods that it probes.
_UNVERIFIED = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
_UNVERIFIED.check_hostname, _UNVERIFIED.verify_mode = False, ssl.CERT_NONE


def expand(text: str, variables: dict[str, str]) -> str:
    """Kubernetes' $(NAME). An unknown name stays as it is, and $$ is a dollar."""
    return re.sub(r"\$\$|\$\((\w+)\)", lambda at: variables.get(at[1], at[0]) if at[1] else "$", text)


def sample_sum(address: tuple[str, int], name: str, **labels: str) -> float:
    """The sum of a metric's samples that have these labels."""
    with closing(http.client.HTTPConnection(*address, timeout=10)) as connection:
        connection.request("GET", "/metrics")
        families = text_string_to_metric_families(connection.getresponse().read().decode())
    samples = (sample for family in families for sample in family.samples if sample.name == name)
    return sum(sample.value for sample in samples if labels.items() <= sample.labels.items())


class Pod:
    """Starts at once. It has the rights of the template's service account, and no others.

    `images` has the source of the package for each tag.
    """

    def __init__(
        self,
        plane: ControlPlane,
        namespace: str,
        template: Object,
        directory: Path,
        images: dict[str, Path],
    ) -> None:
        directory.mkdir(parents=True)
        self.name, self.namespace, self.template = directory.name, namespace, template
        # The plane's Service range is reserved for it, so its second octet makes this address unique too.
        self.ip = f"127.1.{plane.service_range.split('.')[1]}.{next(_hosts)}"
        self.ready = self.terminating = False
        self._plane, self._directory = plane, directory
        (self._container,) = template["spec"]["containers"]
        source = images[self._container["image"].rpartition(":")[2]]
        self._mounts = self._mount_volumes()
        environment = self._environment()
        arguments = [self._on_host(expand(argument, environment)) for argument in self._container["args"]]
        arguments.append(f"--service-account-dir={self._mount_service_account()}")
        command = [expand(each, environment) for each in self._container.get("command", ["fieldkeeper"])]
        environment["PATH"] = f"{self._install_entry_point()}{os.pathsep}{os.defpath}"
        self.process = Process([*command, *arguments], directory / "log", env=environment, cwd=source)
        self._worker = threading.Thread(target=self._keep_in_sync, daemon=True)
        self._worker.start()

    @property
    def running(self) -> bool:
        return self.process.child.poll() is None

    def address(self, port: str | int) -> tuple[str, int]:
        named = {entry["name"]: entry["containerPort"] for entry in self._container["ports"]}
        return self.ip, port if isinstance(port, int) else named[port]

    def wait_until_ready(self) -> None:
        self.process.wait_until(lambda: self.ready)

    def stop(self) -> None:
        """Deletes the pod gracefully, and returns when it has gone."""
        self.process.child.terminate()
        time.sleep(ENDPOINT_LAG)
        self.terminating = True
        try:
            self.process.child.wait(self.template["spec"]["terminationGracePeriodSeconds"])
        finally:
            self.kill()

    def kill(self) -> None:
        self.process.kill()
        self._worker.join()

    def probe(self, name: str) -> bool:
        """Runs `readinessProbe`, `livenessProbe` or `startupProbe` once."""
        request = self._container[name]["httpGet"]
        assert request["scheme"] == "HTTPS"
        try:
            with closing(self._connection(request["port"])) as connection:
                connection.request("GET", request["path"])
                return 200 <= connection.getresponse().status < 400
        except (OSError, http.client.HTTPException):
            return False

    def answer(self, path: str) -> str:
        with closing(self._connection("https")) as connection:
            connection.request("GET", path)
            return connection.getresponse().read().decode()

    def certificate(self) -> x509.Certificate:
        """What a new connection is served."""
        with closing(self._connection("https")) as connection:
            connection.connect()
            return x509.load_der_x509_certificate(connection.sock.getpeercert(binary_form=True))

    def metric(self, name: str, **labels: str) -> float:
        return sample_sum(self.address("metrics"), name, **labels)

    def logs(self) -> list[Object]:
        complete_lines = self.process.output().split("\n")[:-1]
        return [json.loads(line) for line in complete_lines if line.startswith("{")]

    def _connection(self, port: str | int) -> http.client.HTTPSConnection:
        return http.client.HTTPSConnection(*self.address(port), context=_UNVERIFIED, timeout=10)

    def _environment(self) -> dict[str, str]:
        downward = {"metadata.name": self.name, "metadata.namespace": self.namespace, "status.podIP": self.ip}
        variables = {"HOSTNAME": self.name, "KUBERNETES_SERVICE_HOST": "127.0.0.1"}
        variables["KUBERNETES_SERVICE_PORT"] = str(self._plane.port)
        for entry in self._container.get("env", []):
            if "valueFrom" in entry:
                variables[entry["name"]] = downward[entry["valueFrom"]["fieldRef"]["fieldPath"]]
            else:
                variables[entry["name"]] = expand(entry.get("value", ""), variables)
        return variables

    def _install_entry_point(self) -> Path:
        """It runs the package in the working directory, which stands for the image."""
        program = self._directory / "bin" / "fieldkeeper"
        program.parent.mkdir()
        program.write_text(f'#!/bin/sh\nexec {shlex.quote(sys.executable)} -m webhook "$@"\n')
        program.chmod(0o755)
        return program.parent

    def _mount_service_account(self) -> Path:
        directory = self._directory / "serviceaccount"
        directory.mkdir(0o700)
        account = self.template["spec"]["serviceAccountName"]
        (directory / "token").write_text(self._plane.token_for(self.namespace, account))
        (directory / "namespace").write_text(self.namespace)
        shutil.copy(self._plane.certificate.cert, directory / "ca.crt")
        return directory

    def _mount_volumes(self) -> dict[str, Volume]:
        specs = {volume["name"]: volume for volume in self.template["spec"].get("volumes", [])}
        return {
            mount["mountPath"]: Volume(
                self._plane.api, self.namespace, specs[mount["name"]], self._directory / mount["name"]
            )
            for mount in self._container.get("volumeMounts", [])
            if "projected" not in specs[mount["name"]]  # The account's token, which admission adds.
        }

    def _on_host(self, argument: str) -> str:
        for path, volume in self._mounts.items():
            argument = argument.replace(f"{path}/", f"{volume.directory}/")
        return argument

    def _keep_in_sync(self) -> None:
        failures = 0
        while self.running and "readinessProbe" in self._container:
            failures = 0 if self.probe("readinessProbe") else failures + 1
            if failures == 0 or failures >= self._container["readinessProbe"]["failureThreshold"]:
                self.ready = failures == 0
            for volume in self._mounts.values():
                # The files stay as they are while their source cannot be read.
                with suppress(ApiError, httpx.TransportError):
                    volume.sync()
            time.sleep(SYNC_PERIOD)
        self.ready = False
