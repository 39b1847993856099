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
    [lowest] = [cell for cell in report.cells.values() if "lowest" in cell["id"]]
    untested = [warning.split()[3] for warning in lowest["warnings"] if "was not tested" in warning]
    assert untested == ["shared", "bounded"]


def test_a_resolution_with_nothing_to_resolve_gives_no_result(project, index):
    index.add_torch("2.5.1")
    project.write("matrix.yaml", "matrix: {torch: 2.5.1, resolution: lowest}")
    report = project.run(expect=1)
    assert "'resolution' needs a project in 'install'" in report.cell["reason"]
    assert not report.results


def test_a_package_from_a_url_stays_and_an_extra_of_another_package_is_respected(project, index):
    index.add_torch("2.5.1")
    index.add("plugin", "1", requires=["direct>=2; extra == 'x'"])
    for version in ("1", "2", "3"):
        index.add("direct", version)
        index.add("forked", version)
    write_installable(project, "direct>=1 forked>=1")
    install = [".", "plugin[x]", f"forked @ {index.url}/simple/forked/forked-3-py3-none-any.whl"]
    project.write("matrix.yaml", json.dumps({"install": install, "matrix": {"torch": "2.5.1", "resolution": "lowest"}}))
    packages = project.run("repro/imports.py", expect=0).cell["observed"]["packages"]
    assert (packages["direct"], packages["forked"]) == ("2", "3")


def test_a_scripts_own_dependencies_cannot_undo_the_resolution(project, index):
    index.add_torch("2.5.1")
    for version in ("1", "2"):
        index.add("direct", version)
    write_installable(project, "direct>=1")
    project.write("matrix.yaml", "{install: [.], matrix: {torch: 2.5.1, resolution: [highest, lowest]}}")
    project.write("repro/newer.py", '# /// script\n# dependencies = ["direct>=2"]\n# ///\nimport direct')
    report = project.run("repro/newer.py", expect=1)
    assert report.outcomes("torch2.5.1-cpu-highest") == {"newer.py": "pass"}
    assert report.outcomes("torch2.5.1-cpu-lowest") == {"newer.py": "error"}


def test_the_oldest_torch_runs_on_a_python_with_which_it_is_admitted(project):
    write_pyproject(project, "torch>=2.1; python_version < '3.9'", "torch>=2.4; python_version >= '3.9'")
    project.write("matrix.yaml", "matrix: {torch: oldest}")
    done = project.call("plan", "-v")
    assert "Python 3.8" in done.stdout + done.stderr


def test_an_installed_extra_raises_the_oldest_torch(project):
    write_installable(project, "torch>=2.0 torch>=2.3;extra=='test'")
    with (project.folder / "pyproject.toml").open("a") as file:
        file.write("\n[project]\nname = 'mine'\nversion = '1.0'\ndependencies = ['torch>=2.0']")
    project.write("matrix.yaml", "{install: ['.[test]'], matrix: {torch: oldest}}")
    assert planned_torch(project) == {"torch-oldest-cpu": "2.3.0"}


def test_a_project_that_is_not_installed_is_not_built_if_install_requires_torch(project):
    project.write("setup.py", "raise SystemExit('not to be built')")
    project.write("matrix.yaml", "{install: [torch>=2.2], matrix: {torch: oldest}}")
    assert planned_torch(project) == {"torch-oldest-cpu": "2.2.0"}


@pytest.mark.parametrize("options", [["--torch", "oldest..2.6"], ["--torch", "oldest", "--axis", "numpy=1..2"]])
def test_bisect_asks_for_a_version_in_place_of_oldest(project, options):
    assert "bisect does not take 'oldest'" in project.call("bisect", "repro/imports.py", *options, expect=2).stderr
