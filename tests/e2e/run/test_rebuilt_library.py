"""A library that changes under the same name, and the same version if it has one, makes another stack."""

import json
import subprocess
import sys

from support import real_parts

USES_IT = "import ctypes, sys; sys.exit(ctypes.CDLL(None).status())"


def build(library, status):
    command = [real_parts.program("cc"), "-shared", "-fPIC", "-xc", "-", "-o", library]
    subprocess.run(command, input=f"int status(void) {{ return {status}; }}", text=True, check=True)


def test_a_pass_is_not_kept_for_a_preloaded_library_that_was_rebuilt(project, tmp_path):
    library = tmp_path / "libshim.so"
    project.write("repro/uses_it.py", USES_IT)
    project.write("matrix.yaml", f"matrix: {{interpreter: {sys.executable}, env: {{LD_PRELOAD: {library}}}}}")
    build(library, 0)
    before = project.run(expect=0)
    build(library, 0)
    assert project.run(expect=0).cell["stack"] == before.cell["stack"]

    build(library, 15)
    assert project.run("--resume").outcomes() == {"uses_it.py": "fail"}
    changes = json.loads(project.call("diff", "--format", "json", expect=1).stdout)["stack"]
    assert [change["field"] for change in changes] == ["fingerprints.libshim.so"]
