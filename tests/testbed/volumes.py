"""Secret and ConfigMap volumes as directories."""

import base64
import tempfile
from pathlib import Path

from tests.testbed.api import Api, reference
from tests.testbed.documents import Object


class Volume:
    """Changes all of its files at once, by moving a `..data` link, as the kubelet does."""

    def __init__(self, api: Api, namespace: str, spec: Object, directory: Path) -> None:
        self.directory = directory
        self._api = api
        self._files: dict[str, bytes] | None = None
        if "secret" in spec:
            self._source = reference("v1", "Secret", spec["secret"]["secretName"], namespace)
        else:
            self._source = reference("v1", "ConfigMap", spec["configMap"]["name"], namespace)
        directory.mkdir(parents=True)
        self.sync()

    def sync(self) -> None:
        decode = base64.b64decode if self._source["kind"] == "Secret" else str.encode
        files = {key: decode(value) for key, value in self._api.get(self._source).get("data", {}).items()}
        if files == self._files:
            return
        version = Path(tempfile.mkdtemp(prefix="..", dir=self.directory))
        for name, content in files.items():
            (version / name).write_bytes(content)
        link = self.directory / "..next"
        link.symlink_to(version.name)
        link.replace(self.directory / "..data")
        for name in files.keys() - (self._files or {}).keys():
            (self.directory / name).symlink_to(f"..data/{name}")
        for name in (self._files or {}).keys() - files.keys():
            (self.directory / name).unlink()
        self._files = files
