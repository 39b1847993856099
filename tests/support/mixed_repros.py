"""One repro of each outcome, for comparing the verdicts of other ways to run with the local ones."""

TESTS = """
    import os, pytest, torch

    def test_passes():
        pass

    def test_fails_on_old_torch():
        assert torch.__version__ != "2.3.1"

    def test_aborts():
        os.abort()

    @pytest.mark.needs("gpus>=2")
    def test_needs_gpus():
        pass
"""
OUTCOMES = {"pass", "fail", "crash", "skip", "timeout"}


def write_mixed_repros(project):
    project.write("repro/test_mixed.py", TESTS)
    project.write("repro/exits.py", "raise SystemExit(3)")
    project.write("repro/hangs.py", "import time\ntime.sleep(600)")


def verdicts(report):
    """Return each result's outcome and message, by cell and repro."""
    by_cell_and_repro = {}
    for result in report.results:
        by_cell_and_repro[result["cell"], result["repro"]] = (result["outcome"], result["message"])
    return by_cell_and_repro
