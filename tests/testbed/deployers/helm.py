"""The real Helm, with a chart that holds one manifest."""

import json
from collections.abc import Sequence

from tests.testbed.deployers.base import Deployer, printed_warnings
from tests.testbed.documents import Object
from tests.testbed.namespace import Namespace


class Helm(Deployer):
    """Client-side, Helm compares a custom resource with the last release only, so it reverts nothing."""

    manager = "helm"

    def __init__(self, namespace: Namespace, tool: str, flags: Sequence[str] = ()) -> None:
        super().__init__(namespace)
        self._tool, self.flags = tool, flags
        self.chart = namespace.plane.directory / "charts" / namespace.name
        (self.chart / "templates").mkdir(parents=True, exist_ok=True)
        (self.chart / "Chart.yaml").write_text("apiVersion: v2\nname: app\nversion: 1.0.0\n")

    def send(self, manifest: Object) -> list[str]:
        (self.chart / "templates" / "object.yaml").write_text(json.dumps(manifest))
        arguments = ["upgrade", "--install", "app", self.chart, f"--namespace={self.namespace.name}"]
        arguments += ["--take-ownership", "--disable-openapi-validation", *self.flags]
        return printed_warnings(self.namespace.plane.run(self._tool, *arguments))
