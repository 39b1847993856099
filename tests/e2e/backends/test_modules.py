"""The `modules` axis with the real Environment Modules and the real Lmod, and simulated torch."""

import sys
import venv
from pathlib import Path

import pytest
from support.mixed_repros import OUTCOMES, verdicts, write_mixed_repros
from support.real_parts import missing
from support.simulated.index import TORCH

HOMES = {"tcl": "/usr/share/modules", "lmod": "/usr/share/lmod/lmod"}  # as on Debian
LMOD_ONLY = pytest.mark.parametrize("modules_home", ["lmod"], indirect=True)
TCL_ONLY = pytest.mark.parametrize("modules_home", ["tcl"], indirect=True)


@pytest.fixture(params=HOMES)
def modules_home(request):
    home = HOMES[request.param]
    if not Path(home, "init/bash").is_file():
        missing(f"there is no module system in {home}")
    return home


@pytest.fixture
def write_module(project, modules_home, tmp_path):
    """A function that writes a modulefile. rocm/6.0 and rocm/6.2 exist already.

    Until a module says otherwise, python3 is one with no packages.
    """
    venv.create(tmp_path / "bare", symlinks=True)
    project.environ = {name: value for name, value in project.environ.items() if "MODULE" not in name.upper()}
    project.environ.pop("BASH_ENV", None)  # Lmod sets it, to define `module`
    project.environ["MODULESHOME"] = modules_home
    project.environ["MODULEPATH"] = str(tmp_path / "modules")
    project.environ["PATH"] = f"{tmp_path}/bare/bin:/usr/bin:/bin"

    def write(name, *lines):
        project.write(tmp_path / "modules" / name, "\n".join(["#%Module", *lines, ""]))

    for version in ("6.0", "6.2"):
        write(
            f"rocm/{version}",
            "conflict rocm",
            f"setenv SITE_BLAS {version}",
            f"prepend-path LD_LIBRARY_PATH {tmp_path}/rocm-{version}/lib",
            "setenv SITE_TOKEN s3cr",
        )
    return write


@TCL_ONLY
def test_verdicts_with_a_modules_python_equal_the_local_ones(project, write_module, tmp_path):
    site = tmp_path / "site"
    venv.create(site, symlinks=True)
    packages = tmp_path / "packages"
    torch_file = project.write(packages / "torch/__init__.py", TORCH.format(version="2.3.1", cuda=None))
    write_module("pytorch/2.3", f"prepend-path PATH {site}/bin", f"prepend-path PYTHONPATH {packages}")
    write_mixed_repros(project)

    project.write("matrix.yaml", "timeout: 2\nmatrix: {name: old, torch: 2.3.1}")
    local = project.run(expect=1)
    project.write("matrix.yaml", "timeout: 2\nmatrix: {name: old, torch: 2.3.1, modules: pytorch}")
    with_module = project.run(expect=1)

    assert verdicts(with_module) == verdicts(local)
    assert set(with_module.outcomes().values()) == OUTCOMES
    assert with_module.cell["observed"]["modules"] == "pytorch/2.3"

    where_is_torch = "import sys, torch; print(sys.prefix, torch.__file__)"
    done = project.call("shell", "old", "--", "python3", "-c", where_is_torch)
    assert done.stdout.split() == [str(site), str(torch_file)]


def test_each_version_of_a_library_module_is_a_cell_with_torch_installed(project, write_module, tmp_path):
    project.write("repro/blas.py", "import os, torch\nassert os.environ['SITE_BLAS'] == '6.2'")
    project.write("matrix.yaml", "matrix: {torch: 2.5.1, modules: [rocm/6.0, rocm/6.2]}")
    # As a user does who has one of them loaded already.
    script = '. "$MODULESHOME/init/bash" && module load rocm/6.0 && exec "$0" -m repromatrix "$@"'

    report = project.run(program=["bash", "-c", script, sys.executable], expect=1)

    assert [report.outcomes(cell) for cell in report.cells] == [{"blas.py": "fail"}, {"blas.py": "pass"}]
    stacks = {cell["declared"]["modules"]: cell["observed"] for cell in report.cells.values()}
    assert [stack["modules"] for stack in stacks.values()] == ["rocm/6.0", "rocm/6.2"]
    newer = stacks["rocm/6.2"]
    assert newer["torch"].startswith("2.5.1")
    assert newer["env"]["SITE_BLAS"] == "6.2"
    assert newer["env"]["LD_LIBRARY_PATH"].count("/lib") == 1
    stored = project.stored_text()
    assert "s3cr" not in stored
    assert str(tmp_path) not in stored


def test_a_module_that_does_not_load_gives_no_result(project, write_module, tmp_path):
    write_module("broken/1", "error {no licence}")
    write_module("quits/1", "break")
    write_module("incomplete/1", "module load absent")
    write_module("evicts/1", "module unload rocm")
    project.write("repro/passes.py", "print(1)")
    project.write(
        "matrix.yaml",
        f"""
        matrix:
          - {{name: absent, modules: rocm/9.9}}
          - {{name: text, modules: "$(touch${{IFS_}}{tmp_path}/ran)"}}
          - {{name: broken, modules: broken}}
          - {{name: quits, modules: quits/1}}
          - {{name: both, modules: rocm/6.0 rocm/6.2}}
          - {{name: evicted, modules: rocm/6.0 evicts}}
          - {{name: swapped, modules: rocm/6 rocm/6.0}}
          - {{name: incomplete, modules: incomplete}}
          - {{name: option, modules: --help}}
          - {{name: no-torch, torch: 2.5.1, modules: rocm/6.0, interpreter: python3}}
        """,
    )

    report = project.run(expect=1, IFS_=" ", LANG="de_DE.UTF-8", LMOD_TERM_WIDTH="20", MODULES_TERM_WIDTH="20")

    assert report.results == []
    not_errors = {name for name, cell in report.cells.items() if cell["status"] != "error"}
    assert not_errors == {"absent", "text"}
    assert "rocm/9.9" in report.cells["absent"]["reason"]
    assert "no licence" in report.cells["broken"]["reason"]
    assert report.cells["no-torch"]["reason"] == "declared torch 2.5.1, but found none"
    assert not (tmp_path / "ran").exists()


def test_a_partial_version_a_symbol_and_an_alias_load_what_the_module_system_makes_of_them(
    project, write_module, tmp_path
):
    write_module("rocm/60", "conflict rocm")
    write_module(".modulerc", "module-version rocm/6.0 stable", "module-alias amd rocm/6.2")
    project.write("repro/passes.py", "print(1)")
    project.write("matrix.yaml", "matrix: {modules: [rocm/6, rocm/stable, rocm/default, amd]}")

    report = project.run(expect=0)

    loaded = {cell["declared"]["modules"]: cell["observed"]["modules"] for cell in report.cells.values()}
    assert loaded == {"rocm/6": "rocm/6.2", "rocm/stable": "rocm/6.0", "rocm/default": "rocm/60", "amd": "rocm/6.2"}
    assert [result["outcome"] for result in report.results] == ["pass"] * 4


@LMOD_ONLY
def test_a_module_of_a_hierarchy_needs_its_compiler_first_and_to_the_end(project, write_module, tmp_path):
    project.write(tmp_path / "modules/gcc/13.lua", f'family("cc") prepend_path("MODULEPATH", "{tmp_path}/for-gcc")')
    project.write(tmp_path / "modules/clang/18.lua", 'family("cc")')
    project.write(tmp_path / "for-gcc/mpi/4.1.6.lua", 'setenv("SITE_MPI", "gcc")')
    project.write("repro/mpi.py", "import os\nassert os.environ['SITE_MPI'] == 'gcc'")
    project.write(
        "matrix.yaml",
        """
        matrix:
          - {name: ordered, modules: gcc mpi/4}
          - {name: alone, modules: mpi/4}
          - {name: inactive, modules: gcc mpi/4 clang}
        """,
    )

    report = project.run(expect=1)

    statuses = {name: cell["status"] for name, cell in report.cells.items()}
    assert statuses == {"ordered": "ran", "alone": "not-run", "inactive": "error"}
    assert report.outcomes() == {"mpi.py": "pass"}


@TCL_ONLY
def test_a_module_command_that_always_succeeds_is_not_believed(project, write_module, modules_home):
    project.write("repro/passes.py", "print(1)")
    project.write("matrix.yaml", "matrix: {modules: rocm/6.0 absent}")
    wrapper = 'module() { eval "$(modulecmd bash "$@")"; return 0; }'
    script = f'{wrapper}; export -f module; exec "$0" -m repromatrix "$@"'

    report = project.run(program=["bash", "-c", script, sys.executable], expect=1)

    assert report.cell["reason"].endswith("absent is not among the loaded modules")
