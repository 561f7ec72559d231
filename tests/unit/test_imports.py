"""What a module may import, beyond the contracts in pyproject.toml."""

import ast
import pkgutil
import re
from importlib.util import resolve_name

import pytest

from tests.testbed import REPOSITORY

SHARED = "tests.testbed."


def imports(directory: str) -> set[tuple[str, str]]:
    """Each file of a directory, with each name that it imports."""
    found = set()
    for path in (REPOSITORY / directory).rglob("*.py"):
        file = path.relative_to(REPOSITORY)
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import):
                found |= {(str(file), alias.name) for alias in node.names}
            elif isinstance(node, ast.ImportFrom):
                module = resolve_name("." * node.level + (node.module or ""), ".".join(file.parent.parts))
                found |= {(str(file), f"{module}.{alias.name}") for alias in node.names}
    return found


def is_in(name: str, package: str) -> bool:
    return f"{name}.".startswith(f"{package}.")


def test_no_test_imports_a_benchmark():
    assert {(file, name) for file, name in imports("tests") if is_in(name, "benchmarks")} == set()


@pytest.mark.parametrize("directory", ["benchmarks", "tests/testbed"])
def test_of_the_tests_only_what_is_shared_is_imported(directory):
    used = {(file, name) for file, name in imports(directory) if is_in(name, "tests")}
    assert used
    assert {(file, name) for file, name in used if not name.startswith(SHARED)} == set()


@pytest.mark.parametrize("directory", ["webhook", "tests", "benchmarks"])
def test_no_name_with_an_underscore_is_imported(directory):
    """ruff checks the same of attributes."""
    found = imports(directory)
    assert found
    assert {(file, name) for file, name in found if re.search(r"\._[^_]", name)} == set()


@pytest.mark.parametrize("directory", ["tests", "benchmarks"])
def test_what_is_imported_from_the_package_exists(directory):
    """pytest loads neither the fuzzer nor the benchmarks, and mypy reads only the package."""
    names = {name for _, name in imports(directory) if is_in(name, "webhook")}
    assert names
    for name in names:
        pkgutil.resolve_name(name)
