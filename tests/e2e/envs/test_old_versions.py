"""`torch: oldest` and `resolution`, with simulated packages."""

import json

import pytest
from support.installable import write_installable

from repromatrix.envs.pythons import RUNNING


@pytest.fixture
def project(cold_project):
    cold_project.write("repro/imports.py", "import torch")
    return cold_project


def write_pyproject(project, *requirements, pythons=">=3.8"):
    lines = ["[project]", "name = 'mine'", "version = '1'", f"requires-python = '{pythons}'"]
    project.write("pyproject.toml", "\n".join([*lines, f"dependencies = {json.dumps(requirements)}"]))


def planned_torch(project):
    plan = json.loads(project.call("plan", "--format", "json").stdout)
    return {cell["id"]: cell["declared"]["torch"] for cell in plan["cells"]}


def test_the_oldest_torch_has_the_cells_python_and_build(project):
    write_pyproject(project, "torch>=1.12,!=2.0.0", pythons=">=3.10")
    project.write(
        "matrix.yaml",
        """
        matrix:
          - {torch: oldest, python: [3.12, 3.13]}
          - {torch: oldest, cuda: [cpu, 11.8, 12.4]}
          - {name: later, torch: oldest, install: [torch>2.3.0]}
        """,
    )
    assert planned_torch(project) == {
        "torch-oldest-py3.12-cpu": "2.2.0",
        "torch-oldest-py3.13-cpu": "2.5.0",
        "torch-oldest-cpu": "1.12.0",
        "torch-oldest-cu118": "2.0.1",
        "torch-oldest-cu124": "2.4.0",
        "later": "2.3.1",
    }


def test_markers_choose_among_requirements_on_torch(project):
    write_pyproject(project, "torch>=2.1; python_version < '3.12'", "torch>=2.4; python_version >= '3.12'")
    project.write("matrix.yaml", "matrix: {torch: oldest, python: [3.11, 3.12]}")
    assert list(planned_torch(project).values()) == ["2.1.0", "2.4.0"]


@pytest.mark.parametrize(
    ("requires", "complaint"), [("numpy", "needs a requirement on torch"), ("torch>=99", "finds no known release")]
)
def test_a_project_with_no_oldest_torch_is_refused(project, requires, complaint):
    write_installable(project, requires)
    project.write("matrix.yaml", "{install: [.], matrix: {torch: oldest}}")
    assert complaint in project.call("plan", expect=2).stderr


def test_the_build_is_asked_for_a_requirement_that_no_file_spells_out(project, index):
    for version in ("2.5.0", "2.5.1", "2.6.0"):
        index.add_torch(version)
    write_installable(project, "torch>2.5.0")
    project.write("matrix.yaml", "{install: [.], matrix: {torch: oldest}}")
    report = project.run("repro/imports.py", expect=0)
    assert report.cells["torch-oldest-cpu"]["observed"]["torch"] == "2.5.1+cpu"


def test_only_direct_dependencies_are_lowered_and_only_as_far_as_the_rest_allows(project, index):
    index.add_torch("2.5.1", requires=["shared>=2"])
    for version in ("1", "2", "3"):
        index.add("direct", version, requires=["indirect"])
        for name in ("indirect", "shared", "pinned", "bounded", "tool"):
            index.add(name, version)
        index.add("compiled", version, python="3.99" if version == "1" else RUNNING)
    write_installable(project, "torch>=2 direct>=2 shared>=1 pinned>=1 bounded>=1 compiled tool;extra=='test'")
    project.write(
        "matrix.yaml",
        """
        install: [".[test]", bounded==2]
        matrix: {torch: 2.5.1, resolution: [highest, lowest], packages: {pinned: 2}}
        """,
    )

    report = project.run("repro/imports.py", expect=0)

    names = ("direct", "shared", "compiled", "pinned", "bounded", "indirect", "tool")
    versions = {}
    for cell in report.cells.values():
        assert not cell["unconfirmed"]
        versions[cell["observed"]["resolution"]] = [cell["observed"]["packages"][name] for name in names]
    assert versions == {"highest": list("3332233"), "lowest": list("2222233")}


def test_a_resolution_with_nothing_to_resolve_gives_no_result(project, index):
    index.add_torch("2.5.1")
    project.write("matrix.yaml", "matrix: {torch: 2.5.1, resolution: lowest}")
    report = project.run(expect=1)
    assert "'resolution' needs a project in 'install'" in report.cell["reason"]
    assert not report.results
