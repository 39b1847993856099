"""What can be told of the site without a browser."""

import json
import re
from xml.etree import ElementTree

import pytest
from support.made_up_runs import broken, cell, not_run, result, run, store

from repromatrix.errors import InputError
from repromatrix.report.grid import Grid
from repromatrix.report.site import badge, write_site
from repromatrix.report.site.history import History

CPU, GPU = cell(torch="2.5.1"), cell(torch="2.5.1", cuda="12.4")


def night(folder, day, outcome, on=CPU, **header):
    return store(run([on], [result(on, "a.py", outcome)], day=f"2026-03-0{day}", **header), folder)


def test_every_link_leads_to_a_file_of_the_site_and_no_path_of_the_host_is_in_it(tmp_path):
    names = ["../up.py", "a.py::test[x/y]", "a.py::test[X/Y]", "a.py::test[#?%]"]
    made = run([CPU, GPU, broken("bad", "no")], [result(on, name, "fail") for on in (CPU, GPU) for name in names])
    site = tmp_path / "site"
    write_site(store(made, tmp_path, dict.fromkeys([*names, "bad"], "log"), {"a.py": "pass"}), site)
    assert len({page.name.lower() for page in (site / "repros").iterdir()}) == 4
    assert len(list((site / "logs").iterdir())) == 9
    for page in site.rglob("*.html"):
        assert str(tmp_path) not in page.read_text()
        for address, anchor in re.findall(r'(?:href|src)="(?!data:)([^"#]*)#?([^"]*)"', page.read_text()):
            target = (page.parent / address).resolve() if address else page
            assert target.is_relative_to(site)
            assert (f'id="{anchor}"' if anchor else "") in target.read_text()
    assert len(json.loads((site / "results.json").read_text())["results"]) == 8
    assert (site / "compatibility.md").read_text().startswith("# Compatibility")


def test_writing_again_drops_old_pages_and_keeps_other_files(tmp_path):
    write_site(run([CPU], [result(CPU, "old.py")]), tmp_path)
    (tmp_path / "CNAME").write_text("mine")
    write_site(run([CPU], [result(CPU, "new.py")]), tmp_path)
    assert [page.name[:6] for page in (tmp_path / "repros").iterdir()] == ["new-py"]
    assert (tmp_path / "CNAME").read_text() == "mine"


def test_someone_elses_folder_is_left_alone(tmp_path):
    (tmp_path / "repros").mkdir()
    with pytest.raises(InputError, match="already holds repros"):
        write_site(run([CPU], []), tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["repros"]


def test_a_simulated_run_is_refused(tmp_path):
    with pytest.raises(InputError, match="simulated"):
        write_site(run([CPU], [result(CPU, "a.py")], simulated=True), tmp_path / "site")
    assert not (tmp_path / "site").exists()


def test_history_follows_a_cell_as_its_stack_changes_and_names_the_night(tmp_path):
    before, after = (cell(declared={"torch": "latest"}, torch=version) for version in ("2.5.1", "2.6.0"))
    night(tmp_path, 1, "pass", before)
    night(tmp_path, 2, "pass", before)
    night(tmp_path, 3, "crash", before, simulated=True)
    (night(tmp_path, 4, "crash", before).folder / "run.json").write_text("{")
    night(tmp_path, 5, "fail", after)
    night(tmp_path, 6, "error", after)
    grid = Grid(night(tmp_path, 7, "fail", after))
    night(tmp_path, 8, "pass", after)
    strip = History(grid).strip(grid.columns[0], "a.py")
    stretches = [(mark.word, runs) for mark, runs, _ in strip.stretches]
    assert stretches == [("pass", 2), ("FAIL", 1), ("ERROR", 1), ("FAIL", 1)]
    assert strip.sentence == "Changed from pass to fail on 2026-03-05 02:00 UTC."


def test_changes_are_told_against_the_last_whole_run(tmp_path):
    night(tmp_path, 1, "pass")
    night(tmp_path, 2, "fail", partial=True)
    history = History(Grid(night(tmp_path, 3, "fail")))
    assert history.compared_with.startswith("2026-03-01")
    assert [change.repro for change in history.diff.broke] == ["a.py"]


@pytest.mark.parametrize(
    ("made", "colour", "said"),
    [
        (run([CPU], [result(CPU, "a")]), badge.GREEN, "1 passed, 1 of 1 cell measured"),
        (run([CPU, not_run("x", "no GPU")], [result(CPU, "a")]), badge.GREY, "1 of 2 cells measured"),
        (run([CPU], [result(CPU, "a"), result(CPU, "b", "not-run")]), badge.GREY, "1 not run"),
        (run([CPU], [result(CPU, "a"), result(CPU, "b", "skip")]), badge.GREY, "1 skipped"),
        (run([CPU], [result(CPU, "a", "skip")]), badge.GREY, "nothing measured"),
        (run([CPU], [result(CPU, "a")], finished=False), badge.GREY, "unfinished"),
        (run([GPU], [result(GPU, "a", used_gpu=False)]), badge.GREY, "without the GPU"),
        (run([CPU], [result(CPU, "a", "fail", known="x")]), badge.AMBER, "1 known failure"),
        (run([CPU], [result(CPU, "a"), result(CPU, "b", "error")]), badge.RED, "1 error"),
        (run([CPU, broken("x", "no")], [result(CPU, "a")]), badge.RED, "1 cell error"),
    ],
)
def test_the_badge_is_green_only_when_everything_passed(made, colour, said):
    svg = ElementTree.fromstring(badge.render(Grid(made)))
    assert svg.findall(".//{*}rect")[-1].get("fill") == colour
    assert said in svg.find("{*}title").text


def test_a_run_that_measured_nothing_says_so(tmp_path):
    write_site(run([not_run("x", "no GPU")], [], finished=False), tmp_path)
    index = (tmp_path / "index.html").read_text()
    assert all(said in index for said in ("Nothing was measured.", "unfinished", "0 of 1 cell measured", "no GPU"))
