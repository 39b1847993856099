"""A run by someone who is not root, in folders with awkward names."""

import os
from pathlib import Path

from support.user_project import REPROMATRIX, UserProject

UNPRIVILEGED_UID = 4321


def as_unprivileged_user(backend):
    """Return the start of a command by which root runs a program as someone else."""
    group = UNPRIVILEGED_UID
    if backend == "docker":
        group = Path("/var/run/docker.sock").stat().st_gid
    return [
        "setpriv",
        f"--reuid={UNPRIVILEGED_UID}",
        f"--regid={UNPRIVILEGED_UID}",
        f"--groups={group}",
        # It may still read what root installed, such as this Python.
        "--inh-caps=+dac_read_search",
        "--ambient-caps=+dac_read_search",
        "--securebits=+no_setuid_fixup",
    ]


def test_a_user_who_is_not_root_can_run_a_read_only_project_with_spaces_and_accents(index, tmp_path_factory, backend):
    index.add_torch("2.5.1")
    index.add("helper", "1.0")
    home = tmp_path_factory.mktemp("home") / "Zoë's files"
    project = UserProject(home / "mon projet é", **index.environ)
    project.environ.update(HOME=str(home), REPROMATRIX_CACHE=str(home / "le cache"))

    uid = os.getuid()
    program = REPROMATRIX
    if uid == 0:
        uid = UNPRIVILEGED_UID
        os.chown(home, uid, uid)
        program = [*as_unprivileged_user(backend), *REPROMATRIX]

    project.write("matrix.yaml", "{repros: [mes essais], matrix: {torch: 2.5.1, packages: {helper: 1.0}}}")
    project.write("mes essais/test_é x.py", f"import os, torch\ndef test_é(): assert os.getuid() == {uid}")
    project.write("mes essais/écrit ici.py", "import getpass, torch\nopen(getpass.getuser(), 'w')")
    project.folder.chmod(0o555)

    refused = project.call("run", program=program, expect=2)
    assert "Use --results DIR" in refused.stderr

    report = project.run("--results", home / "résultats", "--backend", backend, program=program, expect=0)
    assert report.outcomes() == {"test_é": "pass", "écrit ici.py": "pass"}
