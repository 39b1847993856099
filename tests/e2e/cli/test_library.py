"""A library's way from `init --library` to a pull request's summary, with simulated torch."""

import os
import subprocess
import sys
from pathlib import Path

import yaml
from support.real_parts import program

from repromatrix.envs.pythons import RUNNING

PYPROJECT = f"""
    [build-system]
    requires = []
    build-backend = "backend"
    backend-path = ["."]

    [project]
    name = "mine"
    version = "1.0"
    requires-python = "=={RUNNING}.*"
    dependencies = ["torch>=2.5.1,<=2.6.0"]
"""
BUILD_BACKEND = """
    import zipfile

    def build_wheel(wheel_directory, config_settings=None, metadata_directory=None):
        name = "mine-1.0-py3-none-any.whl"
        with zipfile.ZipFile(f"{wheel_directory}/{name}", "w") as wheel:
            wheel.write("src/mine.py", "mine.py")
            wheel.writestr("mine-1.0.dist-info/METADATA", "Metadata-Version: 2.1\\nName: mine\\nVersion: 1.0\\n")
            wheel.writestr("mine-1.0.dist-info/WHEEL", "Wheel-Version: 1.0\\nRoot-Is-Purelib: true\\n")
            wheel.writestr("mine-1.0.dist-info/RECORD", "")
        return name
"""


def git(project, *arguments):
    author = ["-c", "user.name=test", "-c", "user.email=test@invalid"]
    return subprocess.check_output([program("git"), *author, *arguments], cwd=project.folder, text=True)


def play_workflow(project, temporary):
    """Run the scripts that follow the install, and return each one's exit code and the summary."""
    workflow = yaml.safe_load((project.folder / ".github/workflows/pull-requests.yml").read_text())
    _install, *steps = [step for step in workflow["jobs"]["cpu"]["steps"] if "run" in step]
    summary = temporary / "summary.md"
    environ = project.environ | {"RUNNER_TEMP": str(temporary), "GITHUB_STEP_SUMMARY": str(summary)}
    environ["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{environ['PATH']}"
    codes = []
    for step in steps:
        command = ["bash", "-eo", "pipefail", "-c", step["run"]]
        codes.append(subprocess.run(command, cwd=project.folder, env=environ, check=False).returncode)
    return codes, summary.read_text()


def test_a_pull_request_that_breaks_one_release_is_told_so(cold_project, index, tmp_path_factory):
    project = cold_project
    index.add_torch("2.5.1")
    index.add_torch("2.6.0")
    project.write("pyproject.toml", PYPROJECT)
    project.write("backend.py", BUILD_BACKEND)
    project.write("src/mine.py", "WORKS = True")
    project.write("tests/test_mine.py", "import mine\ndef test_works(): assert mine.WORKS")
    project.call("init", "--library", "--pull-requests", expect=0)
    git(project, "init")
    git(project, "add", ".")
    git(project, "commit", "--message", "the base")
    project.write("src/mine.py", "import torch\nWORKS = torch.__version__.startswith('2.6')")
    git(project, "commit", "--all", "--message", "the pull request")

    codes, summary = play_workflow(project, tmp_path_factory.mktemp("runner"))

    assert codes == [0, 1, 0]
    assert summary.startswith("## 1 broke.\n")
    assert "- broke: tests/test_mine.py::test_works: pass -&gt; fail" in summary
    assert f"\n# mine 1.0\n\ncommit {git(project, 'rev-parse', 'HEAD')[:7]}, " in summary
