"""Runs a module on the compiled build: `python -m tests.compiled pytest tests/unit`."""

import hashlib
import os
import shutil
import subprocess
import sys
from pathlib import Path
from zipfile import ZipFile

from tests.testbed import REPOSITORY

_BUILD = REPOSITORY / "build"
_SOURCE = ("setup.py", "pyproject.toml", "webhook/**/*.py")
_IGNORED = shutil.ignore_patterns(".*", "__pycache__", "*.egg-info", "build", "dist")


def tree() -> Path:
    """A copy of the working tree with the compiled wheel unpacked over it. Each source is built once."""
    digest = hashlib.sha256(f"{sys.version} {os.environ.get('MYPYC_OPT_LEVEL')}".encode())
    for file in sorted(file for pattern in _SOURCE for file in REPOSITORY.glob(pattern)):
        digest.update(file.read_bytes())
    copy, wheels = _BUILD / "compiled", _BUILD / f"wheel-{digest.hexdigest()[:12]}"
    shutil.rmtree(copy, ignore_errors=True)
    shutil.copytree(REPOSITORY, copy, ignore=_IGNORED)
    if not any(wheels.glob("*.whl")):
        print("Compiling, which takes a C compiler and a minute or two", file=sys.stderr, flush=True)
        command = [sys.executable, "-m", "build", "--wheel", "--no-isolation", "--outdir", wheels]
        settings = os.environ | {"FIELDKEEPER_COMPILE": "1"}
        done = subprocess.run(command, cwd=copy, env=settings, capture_output=True, text=True)
        if done.returncode:
            sys.exit(done.stdout[-3000:] + done.stderr[-3000:])
    with ZipFile(next(wheels.glob("*.whl"))) as wheel:
        wheel.extractall(copy)
    version = subprocess.check_output([sys.executable, "-m", "webhook", "--version"], cwd=copy, text=True)
    assert "compiled" in version, version
    return copy


if __name__ == "__main__":
    sys.exit(subprocess.call([sys.executable, "-m", *sys.argv[1:]], cwd=tree()))
