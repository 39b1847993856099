import subprocess
import sys

from support.made_up_runs import cell, result, run, store

CPU = cell(torch="2.5.1")


def test_the_site_says_that_it_passed_over_a_partial_run(tmp_path):
    whole = store(run([CPU], [result(CPU, "a.py")]), tmp_path / "results")
    partial = store(run([CPU], [result(CPU, "a.py")], partial=True), tmp_path / "results")
    command = [sys.executable, "-m", "repromatrix", "report", "--format", "html", "-o", "site"]

    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)

    assert f"run {partial.header.run} is partial, so {whole.header.run} is used" in done.stderr
