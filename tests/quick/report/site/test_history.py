from support.made_up_runs import cell, result, run, store

from repromatrix.report.grid import Grid
from repromatrix.report.site.history import History

CPU = cell(torch="2.5.1")


def store_night(folder, day, outcome, on=CPU, **header):
    made = run([on], [result(on, "a.py", outcome)], day=f"2026-03-0{day}", **header)
    return store(made, folder)


def test_history_follows_a_cell_as_its_stack_changes_and_names_the_night(tmp_path):
    before = cell(declared={"torch": "latest"}, torch="2.5.1")
    after = cell(declared={"torch": "latest"}, torch="2.6.0")
    store_night(tmp_path, 1, "pass", before)
    store_night(tmp_path, 2, "pass", before)
    store_night(tmp_path, 3, "crash", before, simulated=True)
    damaged = store_night(tmp_path, 4, "crash", before)
    (damaged.folder / "run.json").write_text("{")
    store_night(tmp_path, 5, "fail", after)
    store_night(tmp_path, 6, "error", after)
    grid = Grid(store_night(tmp_path, 7, "fail", after))
    store_night(tmp_path, 8, "pass", after)

    strip = History(grid).strip(grid.columns[0], "a.py")

    stretches = [(stretch.mark.word, stretch.runs) for stretch in strip.stretches]
    assert stretches == [("pass", 2), ("FAIL", 1), ("ERROR", 1), ("FAIL", 1)]
    assert strip.sentence == "Changed from pass to fail on 2026-03-05 02:00 UTC."


def test_changes_are_since_the_last_whole_run(tmp_path):
    store_night(tmp_path, 1, "pass")
    store_night(tmp_path, 2, "fail", partial=True)
    tonight = store_night(tmp_path, 3, "fail")

    history = History(Grid(tonight))

    assert history.compared_with.startswith("2026-03-01")
    assert [change.repro for change in history.diff.broke] == ["a.py"]
