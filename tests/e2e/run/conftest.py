"""Projects that a whole module's tests share, since one run of many files costs far less than many runs."""

import pytest
from support.user_project import UserProject


@pytest.fixture(scope="session")
def new_project(tmp_path_factory, _shared_index):
    """Return a function that writes files to a new project. Its one cell has the simulated torch and plain pytest."""

    def write_project(files):
        project = UserProject(tmp_path_factory.mktemp("project"), **_shared_index, REPROMATRIX_TIMEOUT="60")
        for name, text in {"matrix.yaml": "matrix: {torch: 2.5.1}", **files}.items():
            project.write(name, text)
        return project

    return write_project


@pytest.fixture(scope="session")
def results_in():
    """Return a function that gives one field of the results in a file or a folder, by the rest of their ids."""

    def select(report, place, field="outcome"):
        selected = {}
        for result in report.results:
            repro = result["repro"]
            if repro == place or repro.startswith((f"{place}::", f"{place}/")):
                selected[repro.removeprefix(place).lstrip(":/")] = result[field]
        return selected

    return select
