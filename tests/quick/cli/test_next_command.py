from pathlib import Path

import pytest
from support.made_up_runs import broken, cell, not_run, result, run

from repromatrix.cli.next_command import next_command
from repromatrix.run.options import RunOptions

CPU = cell(torch="2.5.1")
OPTIONS = RunOptions(Path("out"), rerun=["-m", "my gpu.yaml", "--timeout", "5"])


@pytest.mark.parametrize(
    ("made", "expected"),
    [
        (run([CPU], [result(CPU, "a.py", "fail")]), "run --failed -m 'my gpu.yaml' --timeout 5 --results out"),
        (run([broken("x", "no")], []), "run -v --cells x -m 'my gpu.yaml' --timeout 5 --results out"),
        (run([not_run("x", "no")], []), "plan -m 'my gpu.yaml'"),
        (run([CPU], [result(CPU, "a.py", "fail", known="nan")]), "explain --results out"),
        (run([CPU], [result(CPU, "a.py")]), "report --format html -o site --results out"),
    ],
)
def test_the_next_command_follows_from_the_outcome(made, expected):
    assert next_command(made, OPTIONS) == f"repromatrix {expected}"


def test_the_site_after_a_partial_run_is_of_that_run():
    made = run([CPU], [result(CPU, "a.py")], partial=True)
    assert next_command(made, OPTIONS).startswith(f"repromatrix report {made.header.run} --format html")
