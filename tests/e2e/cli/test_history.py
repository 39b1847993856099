"""A command shows its own run, whatever else lands in the results folder meanwhile."""

import sys

OVERTAKES_THE_RUN = """
    import pathlib
    later = pathlib.Path({results!r}, "runs", "20991231-000000-0000001")
    later.mkdir()
    (later / "run.json").write_text("{{}}")
"""


def test_a_run_that_a_later_one_overtakes_does_not_prune_itself(project):
    project.write("matrix.yaml", f"matrix: {{interpreter: {sys.executable}}}\nhistory: 1\n")
    project.write("repro/a.py", OVERTAKES_THE_RUN.format(results=str(project.folder / "results")))
    assert "1 passed" in project.call("run", expect=0).stdout
