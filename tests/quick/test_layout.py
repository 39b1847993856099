"""The rules that keep the parts apart."""

import ast
import functools
import importlib.util
import sys

import pytest
from support.paths import REPOSITORY

from repromatrix.cli import COMMANDS
from repromatrix.repros.header import dependencies_of, tomllib

SOURCE = REPOSITORY / "src" / "repromatrix"
MOST_MODULES = 13  # in one folder, besides its __init__.py

# Every package may import these. The registry of backends holds only names, and the wire only types.
SHARED = (
    "errors",
    "bundled",
    "__version__",
    "incell.wire",
    "incell.observed",
    "backends.AUTO",
    "backends.BACKENDS",
    "backends.backend_choices",
)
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
def imports_in(file):
    """Return what the file imports, as whole dotted names. A relative one keeps its leading dots."""
    names = set()
    for node in ast.walk(ast.parse(file.read_bytes())):
        if isinstance(node, ast.Import):
            names.update(alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            start = "." * node.level
            if node.module:
                start += f"{node.module}."
            names.update(start + alias.name for alias in node.names)
    return names


def imports_of(package):
    names = set()
    for file in (SOURCE / package).rglob("*.py"):
        names |= imports_in(file)
    return names


def test_every_package_has_its_place():
    packages = {file.parent.name for file in SOURCE.glob("*/__init__.py")}
    assert packages == {*MAY_IMPORT, "incell"}


@pytest.mark.parametrize("package", MAY_IMPORT)
def test_imports_go_one_way(package):
    used = set()
    for name in imports_of(package):
        assert not name.startswith(".")
        top, _, inner = name.partition(".")
        if top == "repromatrix" and not inner.startswith(SHARED):
            used.add(inner.partition(".")[0])
    assert used - MAY_IMPORT[package] == {package}


def test_no_folder_has_more_than_about_a_dozen_modules():
    for marker in SOURCE.rglob("__init__.py"):
        modules = {file.stem.rstrip("_") for file in marker.parent.glob("[!_]*.py")}
        if marker.parent.name == "cli":
            modules -= set(COMMANDS)
        assert len(modules) <= MOST_MODULES, marker.parent


def test_what_runs_in_a_cell_needs_only_the_standard_library_and_pytest():
    outside = {name.partition(".")[0] for name in imports_of("incell")} - sys.stdlib_module_names
    assert outside <= {"", "pytest", "_pytest", "xdist", "torch", "numpy"}


def test_what_runs_in_a_cell_imports_nothing_from_above_its_folder():
    for file in (SOURCE / "incell").rglob("*.py"):
        package = ".".join(file.parent.relative_to(SOURCE).parts)
        for name in imports_in(file):
            if name.startswith("."):
                assert importlib.util.resolve_name(name, package).startswith("incell.")


def test_what_runs_in_a_cell_has_the_grammar_of_python_3_8():
    files = [*SOURCE.glob("incell/**/*.py"), *REPOSITORY.glob("repro/*.py"), *REPOSITORY.glob("operators/*.py")]
    for file in files:
        ast.parse(file.read_bytes(), file.name, feature_version=(3, 8))


def test_the_noxfile_asks_for_the_projects_dependencies():
    pyproject = tomllib.loads((REPOSITORY / "pyproject.toml").read_text(encoding="utf-8"))
    noxfile = (REPOSITORY / "noxfile.py").read_text(encoding="utf-8")
    assert dependencies_of(noxfile) == pyproject["project"]["dependencies"]
