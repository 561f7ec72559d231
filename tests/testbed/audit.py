"""The API server's audit log, which shows the writes that changed nothing too."""

import json
from pathlib import Path

from tests.testbed.documents import Object


class AuditLog:
    """Records the writes of one user. Start the API server with `flags`."""

    def __init__(self, directory: Path, user: str) -> None:
        self._log, policy = directory / "audit.log", directory / "audit-policy.json"
        rule = {"level": "Metadata", "users": [user], "verbs": ["create", "update", "patch", "delete"]}
        document = {"apiVersion": "audit.k8s.io/v1", "kind": "Policy", "omitStages": ["RequestReceived"]}
        policy.write_text(json.dumps(document | {"rules": [rule]}))
        self.flags = [f"--audit-policy-file={policy}", f"--audit-log-path={self._log}"]

    def count(self, path: str, dry_run: bool = False) -> int:
        """The requests so far to an object's path."""
        entries: list[Object] = [json.loads(line) for line in self._log.read_text().split("\n")[:-1]]
        targets = (entry["requestURI"].partition("?") for entry in entries)
        return sum(target == path and ("dryRun=" in query) == dry_run for target, _, query in targets)
