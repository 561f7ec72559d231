"""`make image-test`: builds the Dockerfile, and has the image answer a review as its own user."""

import argparse
import json
import os
import shutil
import ssl
import subprocess
import tempfile
from pathlib import Path

from tests.test_packaging import review_of_flaggers_write
from tests.testbed import REPOSITORY

IMAGE = "fieldkeeper:image-test"


def output(*command: object) -> str:
    return subprocess.run(list(map(str, command)), stdout=subprocess.PIPE, text=True, check=True).stdout


def show(*command: object) -> None:
    subprocess.run(list(map(str, command)), check=True)


class Docker:
    @staticmethod
    def is_running() -> bool:
        if not shutil.which("docker"):
            return False
        return subprocess.run(["docker", "info"], capture_output=True, check=False).returncode == 0

    def build(self, *options: str) -> None:
        show("docker", "build", "--tag", IMAGE, *options, REPOSITORY)

    def entry_point(self) -> list[str]:
        return json.loads(output("docker", "image", "inspect", IMAGE))[0]["Config"]["Entrypoint"]

    def python(self, *arguments: str) -> str:
        limits = ["--read-only", "--cap-drop=ALL", "--network=none"]
        return output("docker", "run", "--rm", *limits, "--entrypoint=python", IMAGE, *arguments)


class Buildah:
    """Needs no daemon or overlay mounts, and keeps its images in a directory of the caller's."""

    def __init__(self, directory: Path) -> None:
        self._directory = directory
        storage = [f"--root={directory / 'storage'}", f"--runroot={directory / 'run'}"]
        self._buildah = ["buildah", "--storage-driver=vfs", *storage]

    def bootstrap(self, suite: str) -> str:
        """Makes a Debian base image that trusts the CAs which this machine trusts. Needs root."""
        root = self._directory / "base"
        packages = "--include=python3,python3-venv,ca-certificates"
        output("debootstrap", "--variant=minbase", packages, suite, root)
        shutil.rmtree(root / "var/cache/apt/archives")
        if trusted := ssl.get_default_verify_paths().cafile:
            shutil.copy(trusted, root / "etc/ssl/certs/ca-certificates.crt")
        container = output(*self._buildah, "from", "scratch").strip()
        output(*self._buildah, "add", container, root, "/")
        return output(*self._buildah, "commit", "--rm", "--quiet", container, "base").strip()

    def build(self, *options: str) -> None:
        show(*self._buildah, "build", "--isolation=chroot", "--tag", IMAGE, *options, REPOSITORY)

    def entry_point(self) -> list[str]:
        return json.loads(output(*self._buildah, "inspect", IMAGE))["OCIv1"]["config"]["Entrypoint"]

    def python(self, *arguments: str) -> str:
        container = output(*self._buildah, "from", "--pull-never", IMAGE).strip()
        return output(*self._buildah, "run", "--isolation=chroot", container, "--", "python", *arguments)


def check(engine: Docker | Buildah) -> None:
    probe = Path(__file__).with_name("image_probe.py").read_text()
    seen = json.loads(engine.python("-c", probe, json.dumps(review_of_flaggers_write())))
    assert engine.entry_point() == ["fieldkeeper"]
    assert seen["uid"] != 0, seen
    assert seen["uncompiled"] == seen["writable"] == [], seen
    assert seen["response"]["allowed"] and seen["response"]["patch"], seen
    print(f"The image answered a review with a patch, as user {seen['uid']}.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    source = parser.add_mutually_exclusive_group()
    source.add_argument("--base", help="the base image, instead of the Dockerfile's")
    source.add_argument("--bootstrap", metavar="SUITE", help="pull nothing: debootstrap a base, with buildah")
    arguments = parser.parse_args()
    use_docker = not arguments.bootstrap and Docker.is_running()
    if not use_docker and not shutil.which("buildah"):
        parser.error("this needs a running Docker engine, or buildah")
    if arguments.bootstrap and not (shutil.which("debootstrap") and os.geteuid() == 0):
        parser.error("--bootstrap needs debootstrap and root")
    with tempfile.TemporaryDirectory(prefix="fieldkeeper-image-") as directory:
        # The image's user has to reach its root filesystem.
        os.chmod(directory, 0o711)
        engine = Docker() if use_docker else Buildah(Path(directory))
        if arguments.bootstrap:
            engine.build("--pull-never", f"--build-arg=BASE={engine.bootstrap(arguments.bootstrap)}")
        else:
            engine.build(*([f"--build-arg=BASE={arguments.base}"] if arguments.base else []))
        check(engine)


if __name__ == "__main__":
    main()
