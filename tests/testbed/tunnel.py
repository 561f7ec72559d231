"""Carries the API server's calls to Services and to the kubelet, as konnectivity does in a managed cluster.

Only root may listen on a Service's port 443. Through the tunnel, the chart's default port needs no root.
"""

import json
import random
import socket
import socketserver
import ssl
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from tests.testbed.control_plane import ControlPlane
from tests.testbed.node import KUBELET, Logs, Node
from tests.testbed.service_proxy import relay

_SOCKET = "tunnel"


def api_server_flag(directory: Path) -> str:
    """For the control plane that will run in this directory."""
    connection = {"proxyProtocol": "HTTPConnect", "transport": {"uds": {"udsName": str(directory / _SOCKET)}}}
    configuration = {
        "apiVersion": "apiserver.k8s.io/v1beta1",
        "kind": "EgressSelectorConfiguration",
        "egressSelections": [{"name": "cluster", "connection": connection}],
    }
    file = directory / "egress.json"
    file.write_text(json.dumps(configuration))
    return f"--egress-selector-config-file={file}"


@contextmanager
def serving(plane: ControlPlane, node: Node) -> Iterator[None]:
    """It leads to the node's pods and logs, and nowhere else."""
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(plane.certificate.cert, plane.certificate.key)

    class Connect(socketserver.StreamRequestHandler):
        def handle(self) -> None:
            with suppress(OSError):
                if head := list(iter(lambda: self.rfile.readline().strip(), b"")):
                    host, _, port = head[0].split()[1].decode().rpartition(":")
                    self.connect((host, int(port)))

        def connect(self, address: tuple[str, int]) -> None:
            if address == KUBELET:
                self.answer("200 OK")
                with tls.wrap_socket(self.request, server_side=True) as secured:
                    Logs(secured, address, node)
            elif endpoints := node.endpoints(address):
                with socket.create_connection(random.choice(endpoints)) as pod:
                    pod.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                    self.answer("200 OK")
                    relay(self.request, pod)
            else:
                self.answer("503 No ready endpoint")

        def answer(self, status: str) -> None:
            self.wfile.write(f"HTTP/1.1 {status}\r\n\r\n".encode())

    with socketserver.ThreadingUnixStreamServer(str(plane.directory / _SOCKET), Connect) as server:
        server.daemon_threads = True
        server.socket.listen(256)
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        try:
            yield
        finally:
            server.shutdown()
