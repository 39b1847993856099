"""The `modules` axis with the real environment-modules, and simulated torch."""

import sys
import venv
from pathlib import Path

import pytest
from support.mixed_repros import OUTCOMES, verdicts, write_mixed_repros
from support.real_parts import program
from support.simulated.index import TORCH


@pytest.fixture
def modulefile(project, tmp_path):
    """Writes one. Until a module says otherwise, python3 is a bare one."""
    program("modulecmd")
    venv.create(tmp_path / "bare", symlinks=True)
    project.environ = {name: value for name, value in project.environ.items() if "MODULE" not in name.upper()}
    project.environ |= {"MODULEPATH": str(tmp_path / "modules"), "PATH": f"{tmp_path}/bare/bin:/usr/bin:/bin"}

    def write(name, *lines):
        project.write(tmp_path / "modules" / name, "\n".join(["#%Module", *lines, ""]))

    for version in ("6.0", "6.2"):
        folder = tmp_path / f"rocm-{version}"
        settings = [
            f"setenv SITE_BLAS {version}",
            f"prepend-path LD_LIBRARY_PATH {folder}/lib",
            "setenv SITE_TOKEN s3cr",
        ]
        write(f"rocm/{version}", "conflict rocm", *settings)
    return write


def test_verdicts_equal_the_local_ones(project, modulefile, tmp_path):
    venv.create(tmp_path / "site", symlinks=True)
    project.write(tmp_path / "packages/torch/__init__.py", TORCH.format(version="2.3.1", cuda=None))
    modulefile("pytorch/2.3", f"prepend-path PATH {tmp_path}/site/bin", f"prepend-path PYTHONPATH {tmp_path}/packages")
    write_mixed_repros(project)
    project.write("matrix.yaml", "timeout: 2\nmatrix: {name: old, torch: 2.3.1}")
    local = project.run(expect=1)
    project.write("matrix.yaml", "timeout: 2\nmatrix: {name: old, torch: 2.3.1, modules: pytorch}")
    loaded = project.run(expect=1)
    assert verdicts(loaded) == verdicts(local)
    assert set(loaded.outcomes().values()) == OUTCOMES
    assert loaded.cell["observed"]["modules"] == "pytorch/2.3"
    shown = project.call("shell", "old", "--", "python3", "-c", "import sys, torch; print(sys.prefix, torch.__file__)")
    assert shown.stdout.split() == [f"{tmp_path}/site", f"{tmp_path}/packages/torch/__init__.py"]


def test_another_library_is_one_line_and_torch_is_installed_beneath(project, modulefile, tmp_path):
    project.write("repro/blas.py", "import os, torch\nassert os.environ['SITE_BLAS'] == '6.2'")
    project.write("matrix.yaml", "matrix: {torch: 2.5.1, modules: [rocm/6.0, rocm/6.2]}")
    # As a user does who has one of them loaded already.
    script = '. /etc/profile.d/modules.sh && module load rocm/6.0 && exec "$0" -m repromatrix "$@"'
    report = project.run(program=["bash", "-c", script, sys.executable], expect=1)
    observed = {cell["declared"]["modules"]: cell["observed"] for cell in report.cells.values()}
    assert [report.outcomes(cell) for cell in report.cells] == [{"blas.py": "fail"}, {"blas.py": "pass"}]
    assert [one["modules"] for one in observed.values()] == ["rocm/6.0", "rocm/6.2"]
    assert observed["rocm/6.2"]["torch"].startswith("2.5.1")
    assert observed["rocm/6.2"]["env"]["SITE_BLAS"] == "6.2"
    assert observed["rocm/6.2"]["env"]["LD_LIBRARY_PATH"].count("/lib") == 1
    assert "s3cr" not in project.stored_text()
    assert str(tmp_path) not in project.stored_text()


def test_a_module_that_does_not_load_gives_no_result(project, modulefile, tmp_path):
    modulefile("broken/1", "error {no licence}")
    modulefile("quits/1", "break")
    modulefile("evicts/1", "module unload rocm")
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
          - {{name: option, modules: --help}}
          - {{name: no-torch, torch: 2.5.1, modules: rocm/6.0, interpreter: python3}}
        """,
    )
    report = project.run(expect=1, IFS_=" ")
    assert report.results == []
    assert {name for name, cell in report.cells.items() if cell["status"] != "error"} == {"absent", "text"}
    assert "no licence" in report.cells["broken"]["reason"]
    assert report.cells["no-torch"]["reason"] == "declared torch 2.5.1, but found none"
    assert not Path(tmp_path, "ran").exists()
