"""A matrix that is slow enough to interrupt, and that tells which of its repros have started."""

from support.user_project import eventually, new_marker

SCRIPT = """
    import os, sys, time
    with open(os.environ["STARTS"], "a") as starts:
        starts.write(f"{os.environ['REPROMATRIX_CELL']} {os.path.basename(__file__)}\\n")
    time.sleep(0.15)
    sys.exit(%d)
"""
MATRIX = """
    passenv: [MARK, STARTS]
    mounts: ['{folder}:{folder}:rw']
    matrix:
      - {{name: torch2.5.1, torch: 2.5.1}}
      - {{name: torch2.6.0, torch: 2.6.0}}
"""
CELLS = ("torch2.5.1", "torch2.6.0")
TORCH_VERSIONS = ("2.5.1", "2.6.0")
SCRIPTS_PER_CELL = 6


class SlowMatrix:
    """Two cells of six scripts, r0.py to r5.py. Those with odd numbers fail."""

    def __init__(self, project, tmp_path, backend="local"):
        self.project = project
        self.marker = new_marker()  # every process of a run holds it
        self.undisturbed = {}  # what `outcomes_of` gives for a run that nothing interrupts

        shared_folder = tmp_path / "out"
        shared_folder.mkdir()
        self._starts_file = shared_folder / "starts"
        self._starts_file.touch()
        project.environ.update(MARK=self.marker, STARTS=str(self._starts_file), REPROMATRIX_BACKEND=backend)
        project.write("matrix.yaml", MATRIX.format(folder=shared_folder))

        for number in range(SCRIPTS_PER_CELL):
            name = f"r{number}.py"
            exit_code = number % 2
            self.write_script(name, exit_code)
            for cell in CELLS:
                self.undisturbed[cell, name] = "fail" if exit_code else "pass"

    def write_script(self, name, exit_code):
        self.project.write(f"repro/{name}", SCRIPT % exit_code)

    def started(self):
        """Return the (cell, script) of every start so far, in order."""
        lines = self._starts_file.read_text().splitlines()
        return [tuple(line.split()) for line in lines]

    def wait_for_starts(self, number):
        assert eventually(lambda: len(self.started()) >= number, 120)

    def finished(self):
        """Return the (cell, script) of each result that the last run stored."""
        outcomes = outcomes_of(self.project.report())
        return {key for key, outcome in outcomes.items() if outcome != "not-run"}

    def assert_resumes(self, *options):
        """Check that `--resume` runs exactly what is missing. Return what had finished before it."""
        finished = self.finished()
        earlier_starts = len(self.started())

        resumed = self.project.run("--resume", *options, expect=1)

        assert outcomes_of(resumed) == self.undisturbed
        new_starts = self.started()[earlier_starts:]
        assert sorted(new_starts) == sorted(self.undisturbed.keys() - finished)
        return finished


def outcomes_of(report):
    """Return the outcomes by (cell, script)."""
    outcomes = {}
    for result in report.results:
        script = result["repro"].removeprefix("repro/")
        outcomes[result["cell"], script] = result["outcome"]
    return outcomes
