"""`compare`, and what builds on it, in real cells. Most differ only in a variable, and need no torch."""

import json
import sys

import pytest

MATRIX = f"matrix: {{interpreter: {sys.executable}, env: {{SIZE: [1, '1.0', 2]}}}}\n"
SIZE = "import os\nSIZE = int(float(os.environ['SIZE']))\n"


@pytest.fixture
def sized(project):
    project.write("matrix.yaml", MATRIX)
    return project


def compare(project, *arguments, expect):
    """Return each cell's entry, by repro."""
    document = json.loads(project.call("compare", *arguments, "--format=json", expect=expect).stdout)
    return {each["repro"].rpartition("::")[2]: each["cells"] for each in document["repros"]}


def verdicts(entries):
    return [entry["verdict"] for entry in entries]


def test_a_plain_run_points_to_compare_and_every_report_shows_its_answer(project):
    project.write("matrix.yaml", "repros: [draw.py]\nmatrix: {torch: [2.3.1, 2.5.1, 2.6.0]}")
    script = "import torch\nprint(torch.__version__, object(), '<b>', 7 if torch.__version__ < '2.6' else 8)"
    project.write("draw.py", script)

    hint = project.call("run", expect=0).stdout.splitlines()[-2]
    assert hint.endswith(": repromatrix compare draw.py")
    table = project.call("compare", "draw.py", expect=1).stdout
    assert "2 groups: torch 2.3.1 and torch 2.5.1 | torch 2.6.0." in table
    assert "fail" not in table
    explained = project.call("explain", expect=0).stdout
    assert "differs with torch 2.6.0; matches the baseline with 2.3.1 and 2.5.1" in explained

    project.call("run", expect=0)
    project.call("report", "--format=html", "-o", "site", expect=0)
    for page in ("index.html", "compatibility.md"):
        text = (project.folder / "site" / page).read_text()
        assert "draw.py, by output" in text
        assert "&lt;b&gt; 8" in text

    project.write("draw.py", "import torch\nprint(torch.__version__, 7)")
    assert "compare" not in project.call("run", expect=0).stdout
    assert "by output" not in (project.folder / "results" / "compatibility.md").read_text()


def test_the_json_lists_every_cell_in_order_around_any_baseline(project):
    project.write("a.py", "import torch\nprint(torch.__version__ < '2.6')")
    arguments = ["a.py", "--torch=2.3.1,9.9.9,2.6.0", "--baseline=2.6.0", "--repeat=2", "--format=json"]
    document = json.loads(project.call("compare", *arguments, expect=1).stdout)
    assert (document["format"], document["by"], document["baseline"]) == (1, "output", "torch2.6.0-cpu")
    cells = document["repros"][0]["cells"]
    assert [(cell["declared"]["torch"], cell["verdict"], cell["ratio"]) for cell in cells] == [
        ("2.3.1", "differs", None),
        ("9.9.9", "unclear", None),
        ("2.6.0", "same", None),
    ]
    assert "--baseline" in project.call("compare", "a.py", "--torch=2.3.1", "--baseline=2.6.0", expect=2).stderr


def test_a_repro_that_cannot_be_compared_costs_no_other(sized):
    sized.write("repro/fails.py", f"{SIZE}print(1)\nassert SIZE == 1, 'too big'")
    sized.write("repro/silent.py", "len([])")
    sized.write("repro/floods.py", "for number in range(60_000): print('line', number)")
    sized.write("repro/draws.py", "import random\nprint(random.random())")
    sized.write("repro/test_prints.py", f"{SIZE}def test_same(): print(1)\ndef test_sized(): print(SIZE)")
    entries = compare(sized, "repro", "--repeat=2", expect=1)
    assert verdicts(entries["test_same"]) == ["same", "same", "same"]
    assert verdicts(entries["test_sized"]) == ["same", "same", "differs"]
    assert verdicts(entries["repro/fails.py"]) == ["same", "same", "unclear"]
    reasons = {"fails": "too big", "silent": "prints nothing", "floods": "too much", "draws": "varies"}
    for name, reason in reasons.items():
        assert entries[f"repro/{name}.py"][2]["verdict"] == "unclear"
        assert reason in entries[f"repro/{name}.py"][2]["detail"]


def test_an_endless_repro_is_tried_once_and_nothing_is_compared(sized):
    sized.write("endless.py", "while True: print(1)")
    (entries,) = compare(sized, "endless.py", "--timeout=0.5", expect=5).values()
    assert all("timeout" in entry["detail"] for entry in entries)
    assert {result["runs"] for result in sized.report().results} == {1}


def test_memory_is_the_repros_own_and_not_its_libraries(sized):
    sized.write("site-packages/heavy.py", f"{SIZE}ballast = b'x' * (3 - SIZE) * 2**27")
    sized.write("work.py", f"{SIZE}held = b'x' * SIZE * 2**26\ndel held")
    sized.write("a.py", "import sys\nsys.path.append('site-packages')\nimport heavy, work\nprint()")
    (entries,) = compare(sized, "a.py", "--by=memory", expect=1).values()
    assert verdicts(entries) == ["same", "same", "differs"]
    assert entries[2]["ratio"] == pytest.approx(2, rel=0.05)
    assert "█" in sized.call("report", "--format=markdown", expect=0).stdout
    sized.call("report", "--format=html", "-o", "site", expect=0)
    assert (sized.folder / "site" / "index.html").read_text().count("<circle") == 3


def test_cells_are_timed_one_at_a_time_and_in_turn(sized, tmp_path):
    turns = tmp_path / "turns"
    note = f"print(os.environ['SIZE'], file=open({str(turns)!r}, 'a'))"
    sized.write("test_a.py", f"{SIZE}import time\ndef test_a():\n    {note}\n    time.sleep(0.02)\n    {note}")
    (entries,) = compare(sized, "test_a.py", "--by=time", "--repeat=2", expect=5).values()
    assert turns.read_text().split() == [size for size in ("1", "1.0", "2", "2", "1.0", "1") for _ in range(2)]
    assert entries[1]["detail"].startswith("cannot tell")


RECORDS = f"""{SIZE}
import numpy

def test_steady(record_property):
    counts = numpy.zeros(3, ">i4")
    record_property("counts", counts)
    counts += SIZE
    record_property("mixed", {{"row": [1, 2.5], "text": "a", "root": 1j}})

def test_sized(record_property):
    record_property(os.environ["API_TOKEN"], SIZE / 2)

def test_huge(record_property):
    record_property("huge", numpy.zeros(3_000_000))
"""


def test_values_are_compared_across_hosts_after_a_merge(sized):
    sized.write("matrix.yaml", f"passenv: [API_TOKEN]\n{MATRIX}")
    sized.environ["API_TOKEN"] = "hunter2hunter2"
    sized.write("test_a.py", RECORDS)
    sized.call("run", "test_a.py", "--cells=env.SIZE=2", "--results=there", "--isolation=xdist", expect=0)
    sized.call("run", "test_a.py", "--cells=env.SIZE!=2", "--results=here", "--isolation=session", expect=0)
    sized.call("merge", "here", "there", expect=0)

    entries = compare(sized, "test_a.py", "--by=values", "--run=results", expect=1)
    assert verdicts(entries["test_steady"]) == ["same", "same", "same"]
    assert verdicts(entries["test_sized"]) == ["same", "same", "differs"]
    assert "0.5 -> 1" in entries["test_sized"][2]["detail"]
    assert entries["test_huge"][2]["detail"] == "huge: not stored, since a test may record 16 MiB"
    assert not any(b"hunter2" in file.read_bytes() for file in sized.folder.glob("results/**/*.*"))


def test_real_tensors_of_every_kind_are_recorded(project, torch_python):
    project.write("matrix.yaml", f"matrix: {{interpreter: {torch_python}, env: {{SIZE: [1, 2]}}}}")
    test = """
    import os, torch

    def test_kinds(record_property):
        size = int(os.environ["SIZE"])
        for dtype in (torch.bfloat16, torch.float8_e4m3fn, torch.bool):
            record_property(str(dtype), torch.ones(2, 3).to(dtype).t())
        record_property("odd", [torch.eye(2).to_sparse(), torch.ones(0, 2), torch.tensor(1j).conj()])
        record_property("loss", torch.ones(2, dtype=torch.bfloat16, requires_grad=True) * size)
    """
    project.write("test_a.py", test)
    project.call("run", "test_a.py", expect=0)
    (entries,) = compare(project, "test_a.py", "--by=values", "--run=results", expect=1).values()
    assert (entries[0]["verdict"], entries[0]["detail"]) == ("same", "")
    assert entries[1]["detail"].startswith("loss: 2 of 2 beyond bfloat16's tolerance, largest absolute error 1,")


def test_bisect_finds_the_release_that_prints_otherwise(project):
    project.write("a.py", "import torch\nprint(torch.__version__, torch.__version__ < '2.6')")
    arguments = ["bisect", "a.py", "--by=output", "--repeat=2", "--format=json"]
    document = json.loads(project.call(*arguments, "--torch=2.3.1..2.6.0", expect=0).stdout)
    assert [(change["before"], change["after"]) for change in document["changes"]] == [("2.5.1", "2.6.0")]
    assert "It differs between torch 2.5.1 and 2.6.0" in document["paragraph"]
    assert json.loads(project.call(*arguments, "--torch=2.3.1..2.5.1", expect=5).stdout)["changes"] == []


@pytest.mark.parametrize(
    ("edit", "answer"),
    [
        (("0.5", "0.50000001"), "Yes: "),
        (("0.5", "object()"), "No: 1 with other values."),
        (("0.5", "0.6"), "No: 1 with other values."),
        (("record_property('x', 0.5)", "pass"), "No: 1 with other values."),
        (("record_property('x', 0.5)", "pytest.skip()"), "No: 1 no longer measured."),
        (("import pytest", "def test_new(): assert 0"), "No: 1 new and failing."),
        (("import pytest", "import not_here"), "No: 1 no longer measured and 1 could not be judged."),
    ],
)
def test_a_strict_diff_is_a_yes_or_a_no(project, edit, answer):
    test = "import pytest\ndef test_a(record_property): record_property('x', 0.5)"
    for name, text in (("before", test), ("after", test.replace(*edit))):
        project.write("test_a.py", text)
        project.call("run", "test_a.py", "--interpreter", sys.executable, "--results", name)
    project.call("diff", "before", "after", expect=0)
    done = project.call("diff", "--strict", "before", "after", expect=int(answer.startswith("No")))
    assert done.stdout.splitlines()[-1].startswith(answer)
    assert ("not_here" in done.stdout) == ("not_here" in edit[1])
