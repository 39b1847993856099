"""A library that changes under the same name, and the same version if it has one, makes another stack."""

import json
import subprocess
import sys

from support import real_parts

EXITS_WITH_THE_LIBRARYS_STATUS = "import ctypes, sys; sys.exit(ctypes.CDLL(None).status())"


def build_library(path, status):
    code = f"int status(void) {{ return {status}; }}"
    command = [real_parts.program("cc"), "-shared", "-fPIC", "-xc", "-", "-o", path]
    subprocess.run(command, input=code, text=True, check=True)


def test_a_pass_is_not_kept_for_a_preloaded_library_that_was_rebuilt(project, tmp_path):
    library = tmp_path / "libshim.so"
    project.write("repro/uses_it.py", EXITS_WITH_THE_LIBRARYS_STATUS)
    project.write("matrix.yaml", f"matrix: {{interpreter: {sys.executable}, env: {{LD_PRELOAD: {library}}}}}")
    build_library(library, status=0)
    original = project.run(expect=0)

    build_library(library, status=0)
    rebuilt_alike = project.run(expect=0)
    assert rebuilt_alike.cell["stack"] == original.cell["stack"]

    build_library(library, status=15)
    assert project.run("--resume").outcomes() == {"uses_it.py": "fail"}
    diff = json.loads(project.call("diff", "--format", "json", expect=1).stdout)
    assert [change["field"] for change in diff["stack"]] == ["fingerprints.libshim.so"]
