"""The rules that keep the parts apart."""

import ast
import functools
import sys

import pytest
from support.paths import REPOSITORY

from repromatrix.repros.header import dependencies_of, tomllib

SOURCE = REPOSITORY / "src" / "repromatrix"
# Every package may import these. The registry of backends holds only names, and the wire only types.
SHARED = ("errors", "bundled", "__version__", "incell.wire", "incell.observed")
REGISTRY = ("backends.AUTO", "backends.BACKENDS", "backends.backend_choices")
FOUNDATION = {"util", "matrix", "stack", "results"}
MAY_IMPORT = {
    "util": set(),
    "matrix": {"util"},
    "stack": {"util", "matrix"},
    "results": {"util", "matrix", "stack"},
    "repros": {"util"},
    "envs": {"util", "matrix", "stack"},
    "backends": {"util", "matrix", "stack", "envs"},
    "run": {*FOUNDATION, "repros", "envs", "backends"},
    "fleet": {*FOUNDATION, "repros", "envs", "backends", "run"},
    "triage": FOUNDATION,
    "report": {*FOUNDATION, "triage"},
    "cli": {*FOUNDATION, "repros", "envs", "backends", "run", "fleet", "triage", "report"},
}


@functools.cache
def imports_of(package):
    """Whole dotted names, with the dots of relative ones."""
    names = set()
    for file in (SOURCE / package).rglob("*.py"):
        for node in ast.walk(ast.parse(file.read_bytes())):
            if isinstance(node, ast.Import):
                names |= {alias.name for alias in node.names}
            elif isinstance(node, ast.ImportFrom):
                start = "." * node.level + (f"{node.module}." if node.module else "")
                names |= {start + alias.name for alias in node.names}
    return names


def test_every_package_has_its_place():
    assert {file.parent.name for file in SOURCE.glob("*/__init__.py")} == {*MAY_IMPORT, "incell"}


@pytest.mark.parametrize("package", MAY_IMPORT)
def test_imports_go_one_way(package):
    ours = [name.removeprefix("repromatrix.") for name in imports_of(package) if name.startswith("repromatrix.")]
    used = {name.partition(".")[0] for name in ours if not name.startswith((*SHARED, *REGISTRY))}
    assert used - MAY_IMPORT[package] == {package}
    assert not [name for name in imports_of(package) if name.startswith("..")]


def test_what_runs_in_a_cell_stands_alone():
    outside = {name.partition(".")[0] for name in imports_of("incell")} - sys.stdlib_module_names
    assert outside <= {"", "pytest", "_pytest", "xdist", "torch", "numpy"}


def test_what_runs_in_a_cell_has_the_grammar_of_python_3_8():
    files = [*SOURCE.glob("incell/**/*.py"), *REPOSITORY.glob("repro/*.py"), REPOSITORY / "conftest.py"]
    for file in files:
        ast.parse(file.read_bytes(), file.name, feature_version=(3, 8))


def test_the_noxfile_asks_for_the_projects_dependencies():
    project = tomllib.loads((REPOSITORY / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    assert dependencies_of((REPOSITORY / "noxfile.py").read_text(encoding="utf-8")) == project["dependencies"]
