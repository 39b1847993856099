"""On generated projects, a run is green exactly when plain python or pytest is, test by test, under every isolation.

`nox -s differential -- SEED PROJECTS` runs many more projects.
"""

import os
import sys
from collections import Counter

from hypothesis import HealthCheck, Phase, given, note, seed, settings
from support.differential import oracle
from support.differential.comparison import differences, differences_of_suite
from support.differential.projects import projects
from support.user_project import UserProject

SEED = int(os.environ.get("DIFFERENTIAL_SEED", "1"))
PROJECTS = int(os.environ.get("DIFFERENTIAL_PROJECTS", "3"))
ISOLATIONS = ("fork", "fresh", "xdist")


def test_a_run_agrees_with_plain_python_and_pytest(tmp_path_factory):
    compared = Counter()

    # No shrinking: each step would take seconds, and a difference names its test.
    @seed(SEED)
    @settings(max_examples=PROJECTS, phases=[Phase.generate], suppress_health_check=list(HealthCheck))
    @given(projects())
    def compare(project):
        note(str(project))
        truth = oracle.ask(project)
        user = UserProject(tmp_path_factory.mktemp("project"))
        project.write(user.folder)
        for isolation in ISOLATIONS:
            options = ["--interpreter", sys.executable, "--isolation", isolation, "--jobs", project.jobs]
            report = user.run(project.target, *options)
            found = differences(truth, report, isolation)
            assert not found, "\n".join([f"under {isolation}, in {user.folder}:", *found])
            compared.update(runs=1, results=len(report.results))
        report = user.run("--tests", project.target, "--interpreter", sys.executable)
        found = differences_of_suite(truth, report)
        assert not found, "\n".join([f"as a suite, in {user.folder}:", *found])
        compared.update(projects=1, runs=1, results=len(report.results))

    compare()
    print(f"compared {compared['projects']} projects, {compared['runs']} runs and {compared['results']} results")
