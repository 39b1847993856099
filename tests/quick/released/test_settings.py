"""Every released setting and known-issue key is still read. e2e/released has the effects that need a cell to run."""

import re
from pathlib import Path

import pytest
from support.released import ENCODINGS, LINE_ENDINGS, call, planned_run, recorded

from repromatrix.errors import InputError

SETTINGS = recorded("settings")
CELL = "matrix: {torch: 2.5.1}\n"
NO_SUCH_BUILD = "matrix: {torch: 2.3.7}\n"  # so that `run` stores a run, and starts nothing
ISSUE = "- {id: one, repro: repro, workaround: Wait.}  # café\n- id: two\n  repro: repro\n"


def variable_for(setting):
    return "REPROMATRIX_" + setting.upper().replace("-", "_")


def plan(matrix, *arguments, **variables):
    Path("matrix.yaml").write_text(matrix)
    defaults = {"DATA": "/data", "XDG_CACHE_HOME": str(Path("cache").absolute())}
    return call("plan", *arguments, **defaults, **variables)


def run_nothing(settings="", *arguments, **variables):
    Path("repro").mkdir(exist_ok=True)
    Path("repro/check.py").write_text("print(1)\n")
    Path("matrix.yaml").write_text(f"backend: local\ncache: cache\n{NO_SUCH_BUILD}{settings}")
    return call("run", "--format", "json", *arguments, **variables).json()


@pytest.fixture(params=["file", "variable"])
def given(request):
    """A function that returns the line and the variables by which one setting is given."""

    def give(setting, value):
        if request.param == "file":
            return f"{setting}: {value}\n", {}
        return "", {variable_for(setting): value}

    return give


@pytest.mark.parametrize("setting", SETTINGS["accepted"])
def test_each_spelling_of_a_setting_is_accepted(setting):
    Path("requirements.txt").write_text("numpy\n")
    spellings = SETTINGS["accepted"][setting]
    for value in spellings["file"]:
        answer = plan(f"{CELL}{setting}: {value}\n", "--format", "github")
        assert answer.exit_code == 0, answer.errors
    for value in spellings["variable"]:
        answer = plan(CELL, "--format", "github", **{variable_for(setting): value})
        assert answer.exit_code == 0, answer.errors


@pytest.mark.parametrize("setting", SETTINGS["accepted"])
def test_a_settings_variable_is_read_and_not_merely_ignored(setting):
    variable = variable_for(setting)
    answer = plan(CELL, "--format", "github", **{variable: "${{ wrong }}"})
    assert answer.exit_code == 2
    assert variable in answer.errors


def test_each_spelling_of_a_switch_keeps_its_meaning(given):
    for spelling, meaning in SETTINGS["switches"].items():
        line, variables = given("simulated", spelling)
        assert planned_run(CELL + line, **variables)["simulated"] is meaning


def gigabytes_at_a_time(line, variables):
    output = plan(f"backend: local\n{CELL}{line}", **variables).output
    return float(re.search(r"([\d.]+) GB at a time", output)[1])


def test_each_spelling_of_a_size_keeps_its_meaning(given):
    for spelling, gigabytes in SETTINGS["sizes"].items():
        assert gigabytes_at_a_time(*given("cache-limit", spelling)) == gigabytes


def jobs_for(line, variables):
    matrix = "matrix: [{torch: 2.5.1}, {gpu: H100, driver: 570}, {gpu: H100, gpus: 4}, {gpu: gfx90a}]\n"
    return plan(matrix + line, "--format", "github", **variables).json()["include"]


def test_runners_take_the_same_cells(given):
    for runners, released in SETTINGS["runners"].items():
        jobs = jobs_for(*given("runners", runners))
        assert [[job["name"], job["labels"], job["cells"]] for job in jobs] == released


def test_history_is_how_many_runs_are_kept(given):
    line, variables = given("history", "2")
    for _ in range(3):
        run_nothing(line, **variables)
    assert len(list(Path("results/runs").iterdir())) == 2


def test_a_flag_beats_a_variable_which_beats_the_file_unless_it_is_empty():
    assert planned_run(CELL + "simulated: true", REPROMATRIX_SIMULATED="false")["simulated"] is False
    assert planned_run(CELL + "simulated: true", REPROMATRIX_SIMULATED="")["simulated"] is True
    assert plan(CELL, "--format", "github", "--backend", "local", REPROMATRIX_BACKEND="wrong").exit_code == 0


def test_the_results_variable_names_the_results_folder():
    run = run_nothing(REPROMATRIX_RESULTS="elsewhere")
    assert Path("elsewhere/runs", run["run"]).is_dir()
    assert Path("elsewhere/compatibility.md").is_file()
    assert call("report", "--format", "json", REPROMATRIX_RESULTS="elsewhere").json()["run"] == run["run"]


def test_the_traceback_variable_lets_an_error_through():
    with pytest.raises(InputError):
        call("plan", REPROMATRIX_TRACEBACK="1")


def known_issues_in(data):
    Path("known-issues.yaml").write_bytes(data)
    return {name: [notes["link"], notes["workaround"]] for name, notes in run_nothing()["known_issues"].items()}


def test_each_spelling_of_known_issues_keeps_its_entries():
    for text, released in SETTINGS["known issues"].items():
        assert known_issues_in(text.encode()) == released


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_known_issues_are_read_in_each_encoding(encoding):
    data = ENCODINGS[encoding](ISSUE.replace("\n", LINE_ENDINGS["CRLF"]))
    assert known_issues_in(data) == {"one": [None, "Wait."], "two": [None, None]}
