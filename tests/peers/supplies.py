"""The user's directory of programs and CRDs: what it must hold, what it lacks, and the versions in it."""

import mmap
import os
import re
import subprocess
from collections.abc import Collection
from importlib.util import find_spec
from pathlib import Path

import yaml

from tests.testbed.documents import Object, load_yaml

FLAGGER, KAPP, FLUX, ACK = "flagger", "kapp", "kustomize-controller", "ack-elbv2-controller"
ROLLOUTS, RELOADER = "rollouts-controller", "reloader"

# Each program's project, and the CRDs without which it does not start.
PROGRAMS = {
    FLAGGER: (
        "fluxcd/flagger",
        [f"{plural}.flagger.app" for plural in ("canaries", "metrictemplates", "alertproviders")],
    ),
    ROLLOUTS: (
        "argoproj/argo-rollouts",
        [
            f"{plural}.argoproj.io"
            for plural in (
                "rollouts",
                "experiments",
                "analysisruns",
                "analysistemplates",
                "clusteranalysistemplates",
            )
        ],
    ),
    RELOADER: ("stakater/Reloader", []),
    KAPP: ("carvel-dev/kapp", []),
    FLUX: ("fluxcd/kustomize-controller", ["kustomizations.kustomize.toolkit.fluxcd.io"]),
    ACK: (
        "aws-controllers-k8s/elbv2-controller",
        [
            f"{each}.elbv2.services.k8s.aws"
            for each in ("listeners", "loadbalancers", "rules", "targetgroups")
        ],
    ),
}
_VERSION_FLAGS = {FLAGGER: "-version", KAPP: "--version"}


class Supplies:
    def __init__(self, directory: Path) -> None:
        self.directory = directory.absolute()
        self._definitions: dict[str, Object] = {}
        self._unreadable: list[str] = []
        for file in sorted(self.directory.glob("crds/**/*.y*ml")):
            try:
                documents = load_yaml(file)
            except (OSError, UnicodeError, yaml.YAMLError):
                self._unreadable.append(f"{file.relative_to(self.directory)}: cannot be read as YAML")
                continue
            for document in documents:
                if isinstance(document, dict) and document.get("kind") == "CustomResourceDefinition":
                    self._definitions[document.get("metadata", {}).get("name")] = document

    def missing(self, programs: Collection[str]) -> list[str]:
        """A line for each thing that these programs need and the directory lacks."""
        lines = list(self._unreadable)
        for name in sorted(programs):
            project, definitions = PROGRAMS[name]
            if not self.program(name).is_file():
                lines.append(f"{name}: no such program; it comes from {project}")
            elif not os.access(self.program(name), os.X_OK):
                lines.append(f"{name}: not executable")
            lines += [
                f"crds/*.yaml: no file defines {definition}; it comes from {project}"
                for definition in definitions
                if definition not in self._definitions
            ]
        return lines

    def program(self, name: str) -> Path:
        return self.directory / name

    def definitions(self, programs: Collection[str]) -> list[Object]:
        return [self._definitions[definition] for name in programs for definition in PROGRAMS[name][1]]

    def version(self, name: str) -> str:
        if flag := _VERSION_FLAGS.get(name):
            said = subprocess.run([self.program(name), flag], capture_output=True, text=True, timeout=60)
            found = re.search(r"version (\S+)", said.stdout)
            return found[1] if found else "unknown"
        return _module_version(self.program(name))


def missing_modules(programs: Collection[str]) -> list[str]:
    return [
        f"the Python module {module}: install the extra `peers`"
        for module in (("moto", "flask", "flask_cors") if ACK in programs else ())
        if not find_spec(module)
    ]


def _module_version(program: Path) -> str:
    """What Go recorded at build time, for a program that has no flag to ask with."""
    with program.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        for pattern in (rb"\nmod\t\S+\tv(\S+)", rb"\nbuild\tvcs\.revision=(\w{12})"):
            if version := next((found[1] for found in re.finditer(pattern, data)), None):
                return version.decode()
    return "unknown"
