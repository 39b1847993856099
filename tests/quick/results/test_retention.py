from repromatrix.results import store
from repromatrix.results.records import Header, RunKind
from repromatrix.results.retention import prune


def start(results, run, kind=RunKind.RUN):
    return store.RunWriter(results, Header(run, store.now(), kind), [])


def kept(results):
    return sorted(folder.name for folder in (results / "runs").iterdir())


def test_prune_keeps_the_newest_and_the_running_and_counts_side_runs_apart(tmp_path):
    start(tmp_path, "0")
    kinds = [RunKind.RUN, RunKind.RUN, RunKind.MERGE, RunKind.BISECT, RunKind.DOCTOR, RunKind.BISECT]
    for number, kind in enumerate(kinds, start=1):
        start(tmp_path, str(number), kind).finish()

    prune(tmp_path, keep=2)

    assert kept(tmp_path) == ["0", "2", "3", "5", "6"]
    assert store.find_run(tmp_path).header.run == "3"


def test_recorded_runs_are_never_pruned(tmp_path):
    recorded = tmp_path / "recorded"
    for run in ("1", "2", "3"):
        start(recorded, run).finish()
    prune(recorded, keep=1)
    assert kept(recorded) == ["1", "2", "3"]
