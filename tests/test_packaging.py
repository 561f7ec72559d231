"""The installed distribution serves its default presets from outside the checkout."""

import os
import shutil
import site
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import httpx
import pytest

from tests.testbed import REPOSITORY
from tests.testbed.certificates import Certificate
from tests.testbed.control_plane import answers
from tests.testbed.processes import Process, free_port
from webhook import __version__


def run(*command: object, cwd: Path) -> str:
    result = subprocess.run(list(map(str, command)), cwd=cwd, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@pytest.fixture
def source(tmp_path: Path) -> Path:
    """A copy of the working tree, so that the build sees uncommitted work and leaves nothing behind."""
    ignored = shutil.ignore_patterns(".*", "__pycache__", "*.egg-info", "build", "dist")
    return shutil.copytree(REPOSITORY, tmp_path / "source", ignore=ignored)


def wheel(source: Path) -> str:
    run(sys.executable, "-m", "build", "--wheel", cwd=source)
    return str(next(source.glob("dist/*.whl")))


def git_url(source: Path) -> str:
    shutil.copy(REPOSITORY / ".gitignore", source)
    run("git", "init", cwd=source)
    run("git", "add", ".", cwd=source)
    settings = ["-c", "user.name=test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false"]
    run("git", *settings, "commit", "--message=Snapshot", cwd=source)
    return f"git+{source.as_uri()}"


def install(requirement: str, environment: Path) -> Path:
    """Installs into a new environment, which borrows the dependencies from this one to save time."""
    venv.create(environment, symlinks=True)
    python = environment / "bin" / "python"
    run(sys.executable, "-m", "pip", "--python", python, "install", "--no-deps", requirement, cwd=environment)
    packages = Path(sysconfig.get_path("purelib", "venv", vars={"base": str(environment)}))
    # Python reads no .pth file in a directory added this way, so an editable checkout stays out of sight.
    (packages / "dependencies.pth").write_text("\n".join(site.getsitepackages()))
    imported = run(python, "-I", "-c", "import webhook; print(webhook.__file__)", cwd=environment)
    assert Path(imported.strip()).is_relative_to(environment)
    return environment / "bin" / "fieldkeeper"


def review_of_flaggers_write() -> dict[str, object]:
    def service(app: str) -> dict[str, object]:
        metadata = {"name": "wiki", "namespace": "docs"}
        return {
            "apiVersion": "v1",
            "kind": "Service",
            "metadata": metadata,
            "spec": {"selector": {"app": app}},
        }

    request = {
        "uid": "1",
        "kind": {"group": "", "version": "v1", "kind": "Service"},
        "resource": {"group": "", "version": "v1", "resource": "services"},
        "name": "wiki",
        "namespace": "docs",
        "operation": "UPDATE",
        "userInfo": {"username": "system:serviceaccount:flagger-system:flagger"},
        "oldObject": service("wiki"),
        "object": service("wiki-primary"),
    }
    return {"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": request}


@pytest.mark.parametrize("package", [wheel, git_url])
def test_installed_command_serves(package, source: Path, tmp_path: Path) -> None:
    command = install(package(source), tmp_path / "environment")
    shutil.rmtree(source)
    assert run(command, "--version", cwd=tmp_path) == f"fieldkeeper {__version__}\n"
    certificate, port = Certificate(tmp_path), free_port()
    flags = ["--port", port, "--tls-cert", certificate.cert, "--tls-key", certificate.key]
    server = Process(
        [command, "serve", *flags], tmp_path / "log", cwd=tmp_path, env={"PATH": os.environ["PATH"]}
    )
    try:
        with httpx.Client(
            base_url=f"https://127.0.0.1:{port}", verify=certificate.trust(), trust_env=False
        ) as http:
            server.wait_until(lambda: answers(http, "/readyz"))
            response = http.post("/mutate", json=review_of_flaggers_write()).json()["response"]
    finally:
        server.kill()
    assert response["allowed"]
    # The patch is the hold, which shows that the presets came with the package.
    assert response["patch"]
