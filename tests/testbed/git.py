"""A local Git repository of manifests."""

import json
import os
import subprocess
from pathlib import Path

from tests.testbed.documents import Object


class Repository:
    def __init__(self, directory: Path) -> None:
        directory.mkdir(parents=True)
        self.directory, self.url = directory, directory.as_uri()
        self._git("init", "--initial-branch=main")

    def commit(self, files: dict[str, Object | str]) -> str:
        """Adds or replaces files, and returns the revision."""
        for name, content in files.items():
            path = self.directory / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(content if isinstance(content, str) else json.dumps(content))
        self._git("add", "--all")
        self._git("commit", "--message=Change manifests")
        return self._git("rev-parse", "HEAD")

    def _git(self, *arguments: str) -> str:
        command = ["git", "-c", "user.name=Dana", "-c", "user.email=dana@example.com", *arguments]
        # None of the user's settings, such as signing or hooks.
        env = {"PATH": os.environ["PATH"], "HOME": str(self.directory), "GIT_CONFIG_NOSYSTEM": "1"}
        return subprocess.check_output(command, cwd=self.directory, env=env, text=True).strip()
