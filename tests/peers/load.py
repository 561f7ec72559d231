"""An external metrics API, so that the real HPA has something to scale by."""

import json

from tests.testbed.api import reference
from tests.testbed.certificates import Certificate
from tests.testbed.control_plane import ControlPlane
from tests.testbed.serving import Answer, Server

GROUP, VERSION = "external.metrics.k8s.io", "v1beta1"
METRIC = "load"


class Load:
    def __init__(self, plane: ControlPlane) -> None:
        self.values: dict[str, int] = {}
        """By namespace. In any other the metric is missing."""
        (directory := plane.directory / "load").mkdir()
        self._server = Server(self._answer, "application/json", Certificate(directory))
        service = {"type": "ExternalName", "externalName": "localhost"}
        plane.api.create(reference("v1", "Service", "load", "default") | {"spec": service})
        spec = {"group": GROUP, "version": VERSION, "groupPriorityMinimum": 100, "versionPriority": 100}
        spec["service"] = {"namespace": "default", "name": "load", "port": self._server.server_port}
        spec["insecureSkipTLSVerify"] = True
        registration = reference("apiregistration.k8s.io/v1", "APIService", f"{VERSION}.{GROUP}")
        plane.api.create(registration | {"spec": spec})

    def close(self) -> None:
        self._server.close()

    def _answer(self, path: str, *_: object) -> Answer:
        api = f"{GROUP}/{VERSION}"
        if path == f"/apis/{api}":
            listed = {"name": METRIC, "namespaced": True, "kind": "ExternalMetricValueList", "verbs": ["get"]}
            body = {"kind": "APIResourceList", "apiVersion": "v1", "groupVersion": api, "resources": [listed]}
        elif (namespace := path.removeprefix(f"/apis/{api}/namespaces/").partition("/")[0]) in self.values:
            item = {
                "metricName": METRIC,
                "timestamp": "2000-01-01T00:00:00Z",
                "value": str(self.values[namespace]),
            }
            body = {"kind": "ExternalMetricValueList", "apiVersion": api, "metadata": {}, "items": [item]}
        else:
            return 404, b"{}"
        return 200, json.dumps(body).encode()
