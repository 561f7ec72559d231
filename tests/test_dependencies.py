"""What the package imports is declared, and the image's pins fit the declarations."""

import ast
import sys
import tomllib
from importlib.metadata import packages_distributions

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from tests.testbed import REPOSITORY


def by_name(lines: list[str]) -> dict[str, Requirement]:
    return {canonicalize_name(each.name): each for each in map(Requirement, lines)}


DECLARED = by_name(tomllib.loads((REPOSITORY / "pyproject.toml").read_text())["project"]["dependencies"])


def third_party_imports() -> set[str]:
    modules: set[str] = set()
    for file in REPOSITORY.glob("webhook/**/*.py"):
        for node in ast.walk(ast.parse(file.read_bytes())):
            if isinstance(node, ast.Import):
                modules.update(alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
                modules.add(node.module)
    return {module.partition(".")[0] for module in modules} - sys.stdlib_module_names - {"webhook"}


def test_every_import_is_declared() -> None:
    providers, imported = packages_distributions(), third_party_imports()
    assert "yaml" in imported
    declared = {
        module for module in imported if DECLARED.keys() & map(canonicalize_name, providers.get(module, ()))
    }
    assert imported - declared == set()


def test_libraries_whose_internals_are_used_are_capped() -> None:
    for name in ("kubernetes", "uvicorn"):
        assert "<" in {each.operator for each in DECLARED[name].specifier}


def test_the_pins_fit() -> None:
    lines = (REPOSITORY / "requirements.txt").read_text().splitlines()
    pinned = by_name([line for line in lines if not line.startswith("#")])
    for name, requirement in DECLARED.items():
        (pin,) = pinned[name].specifier
        assert pin.version in requirement.specifier, name
