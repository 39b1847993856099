import json
import random

import pytest
from support.planted_runs import cell, grid, planted, result, run_of, store

from repromatrix.cli import invoke
from repromatrix.results.records import CellRecord
from repromatrix.triage.explain import explain, roll_up

TORCHES = ["2.8.0", "2.9.1", "2.10.0", "2.11.0"]
DRIVERS = ["525.60.13", "535.104.05", "550.54.14"]


def only(run):
    (found,) = explain(run)
    return found


def test_one_axis():
    found = only(planted(grid(torch=TORCHES, driver=DRIVERS), lambda seen: seen["driver"].startswith("525")))
    assert found.rule == "fails with driver 525; passes with 535 and 550; older drivers untested"
    assert found.axes == ["driver"]
    assert found.workaround == "2.8.0-525.60.13-1 fails; 2.8.0-535.104.05-1 passes, with driver 535"
    assert found.next_cell is None


def test_good_bad_good_in_version_order_and_the_workaround_is_the_newer_side():
    found = only(planted(grid(torch=TORCHES), lambda seen: seen["torch"] == "2.9.1"))
    assert found.rule == "fails with torch 2.9.1; passes with 2.8.0, 2.10.0 and 2.11.0"
    assert found.workaround.endswith("with torch 2.10.0")


def test_a_range_never_spans_a_cell_that_gave_no_verdict():
    cells = grid(torch=[f"2.{minor}.0" for minor in range(11)])
    results = [result(one, "pass" if index == 0 else "fail") for index, one in enumerate(cells) if index != 5]
    whole = only(run_of(cells[:5], results[:5])).rule
    assert whole.startswith("fails with torch 2.1.0 to 2.4.0 (4 measured); passes with 2.0.0; newer")
    absent = CellRecord("absent", {"torch": "2.5.0"}, "not-run", "no such build")
    for run in (run_of(cells, [*results, result(cells[5], "skip")]), run_of([*cells[:5], absent, *cells[6:]], results)):
        assert "2.1.0 to 2.4.0 (4 measured) and 2.6.0 to 2.10.0 (5 measured)" in only(run).rule


@pytest.mark.parametrize(
    ("fails", "rule"),
    [
        (
            lambda seen: seen["gpus"] == 2 and seen["torch"] == "2.8.0",
            "fails with torch 2.8.0 together with 2 GPUs; passes with torch 2.9.1, or with 1 GPU",
        ),
        (
            lambda seen: (seen["gpus"] == 2) == (seen["torch"] == "2.8.0"),
            "fails with torch 2.8.0 together with 2 GPUs, and with torch 2.9.1 together with 1 GPU; "
            "passes in 6 other cells",
        ),
        (
            lambda seen: seen["gpus"] == 2 or seen["torch"] == "2.8.0",
            "fails with torch 2.8.0, or with 2 GPUs; passes with torch 2.9.1 together with 1 GPU",
        ),
    ],
    ids=["both", "table", "either"],
)
def test_two_axes(fails, rule):
    found = only(planted(grid(torch=TORCHES[:2], gpus=[1, 2], driver=DRIVERS), fails))
    assert (found.rule, found.axes) == (rule, ["torch", "gpus"])


def test_three_axes():
    cells = grid(torch=TORCHES[:2], gpus=[1, 2], driver=DRIVERS, python=["3.11.1", "3.12.1"])
    found = only(planted(cells, lambda seen: (seen["torch"], seen["gpus"], seen["driver"]) == ("2.8.0", 2, DRIVERS[0])))
    assert found.axes == ["torch", "gpus", "driver"]


def test_axes_that_changed_together_are_all_named_with_the_cell_that_settles_it():
    cells = [cell("old", torch="2.8.0", driver=DRIVERS[0]), cell("new", torch="2.9.1", driver=DRIVERS[1])]
    found = only(planted(cells, lambda seen: seen["torch"] == "2.8.0"))
    assert found.axes == ["torch", "driver"]
    assert "driver changed together with torch" in found.rule
    assert found.next_cell == "to tell torch from driver, run old again with torch 2.9.1, keeping driver 525"


def test_the_settling_cell_is_one_that_can_be_installed():
    cells = [cell("old", torch="2.6.0", cuda="11.8"), cell("new", torch="2.8.0", cuda="12.6")]
    found = only(planted(cells, lambda seen: seen["torch"] == "2.6.0"))
    assert found.next_cell == "to tell CUDA from torch, run old again with CUDA 12.6, keeping torch 2.6.0"


def test_the_observed_stack_counts_and_the_build_is_an_axis():
    cells = [
        cell(build, declared={"torch": "latest"}, torch=f"2.9.1+{build}", build=build) for build in ("cpu", "cu128")
    ]
    found = only(planted(cells, lambda seen: seen["build"] == "cu128"))
    assert (found.rule, found.axes) == ("fails with build cu128; passes with cpu", ["build"])


def test_the_build_does_not_rival_its_own_cuda():
    cells = [cell(torch="2.6.0", cuda=cuda, build=build) for cuda, build in (("11.8", "cu118"), ("12.4", "cu124"))]
    assert only(planted(cells, lambda seen: seen["cuda"] == "11.8")).axes == ["cuda"]


def test_a_gpu_against_the_cpu_is_one_difference():
    cells = [cell("gpu", torch="2.6.0", cuda="12.4", driver=DRIVERS[0], gpu="A100"), cell("cpu", torch="2.6.0")]
    found = only(planted(cells, lambda seen: seen["gpus"]))
    assert (found.rule, found.axes) == ("fails with 1 GPU; passes on the CPU", ["gpus"])
    assert found.workaround == "gpu fails; cpu passes, on the CPU"


def test_a_variable_is_an_easier_workaround_than_a_driver():
    cells = grid(driver=DRIVERS[:2], env=[{}, {"NO_LT": "1"}])
    found = only(planted(cells, lambda seen: seen["driver"] == DRIVERS[0] and not seen["env"]))
    assert found.workaround.endswith("passes, with NO_LT=1")


@pytest.mark.parametrize(
    ("axis", "values", "rule"),
    [
        ("driver", ["535.54.03", "535.104.05"], "fails with driver 535.54.03; passes with 535.104.05"),
        ("rocblas", ["4.0.0", "4.2.1"], "fails with rocblas 4.0.0; passes with 4.2.1"),
    ],
)
def test_finer_differences_speak_when_the_axes_are_equal(axis, values, rule):
    assert only(planted(grid(**{axis: values}), lambda seen: seen[axis] == values[0])).rule.startswith(rule)


def test_other_peoples_environments_differ_in_more_than_their_axes():
    cells = [
        cell(declared={"interpreter": torch}, torch=torch, packages={"numpy": numpy})
        for torch, numpy in (("2.8.0", "1.26.4"), ("2.9.1", "2.1.3"))
    ]
    found = only(planted(cells, lambda seen: seen["torch"] == "2.8.0"))
    assert found.axes == ["torch"]
    assert found.rule.endswith("these environments also differ in numpy")


def test_different_messages_are_different_failures_but_their_numbers_are_not():
    cells = grid(torch=TORCHES)
    said = [
        "AttributeError: no get_default_device",
        "AssertionError: 12 NaN at 0x7f01",
        "AssertionError: 9 NaN at 0x11",
    ]
    found = only(run_of(cells, [*map(result, cells, ["fail"] * 3, said), result(cells[3], "pass")]))
    assert found.rule.startswith(
        '2 different failures: (1) "AttributeError: no get_default_device" fails with torch 2.8.0;'
    )
    assert "fails with torch 2.9.1 and 2.10.0; passes with 2.11.0" in found.rule


def test_exit_statuses_are_different_failures():
    cells = grid(torch=TORCHES[:2])
    found = only(run_of(cells, [result(cells[0], "fail", "exit status 1"), result(cells[1], "fail", "exit status 2")]))
    assert '(2) "exit status 2" fails with torch 2.9.1; no cell passes' in found.rule


@pytest.mark.parametrize("outcome", ["skip", "error", "not-run"])
def test_what_was_not_measured_is_no_evidence(outcome):
    cells = grid(torch=TORCHES[:2])
    found = only(run_of(cells, [result(cells[0], "fail"), result(cells[1], outcome)]))
    assert found.rule == "fails in the only cell measured; none passes to compare with"
    assert (found.axes, found.workaround) == ([], None)
    assert explain(run_of(cells, [result(one, outcome) for one in cells])) == []


@pytest.mark.parametrize("failure_opened_it", [True, False])
def test_a_pass_that_did_not_open_the_gpu_clears_no_driver(failure_opened_it):
    bad, idle = grid(driver=DRIVERS[:2])
    results = [result(bad, "fail", used_gpu=failure_opened_it), result(idle, "pass", used_gpu=False)]
    found = only(run_of([bad, idle], results))
    assert (found.axes, found.workaround) == ([], None)
    assert "1 pass that did not open it" in found.rule


def test_a_repro_that_never_opens_the_gpu_still_tells_torch_versions_apart():
    cells = grid(torch=TORCHES[:2], driver=DRIVERS[:1])
    results = [result(one, outcome, used_gpu=False) for one, outcome in zip(cells, ["fail", "pass"], strict=True)]
    assert only(run_of(cells, results)).axes == ["torch"]


def test_disagreement_on_one_stack_is_not_given_a_rule():
    cells = [cell("a", torch="2.8.0"), cell("b", torch="2.8.0")]
    found = only(run_of(cells, [result(cells[0], "fail"), result(cells[1], "pass")]))
    assert (found.axes, found.workaround) == ([], None)
    assert found.rule.endswith("try --repeat")


def test_cases_that_fail_alike_roll_up():
    bad, good = cells = grid(torch=TORCHES[:2])
    results = [result(bad, "fail", repro="t.py::other")]
    for case in range(30):
        results += [result(bad, "fail", repro=f"t.py::test[{case}]"), result(good, "pass", repro=f"t.py::test[{case}]")]
    found = explain(run_of(cells, results))
    assert len(found) == 31
    assert [one.repro for one in roll_up(found)] == ["t.py::other", "t.py::test (30 cases)"]


AXES = {"torch": TORCHES, "driver": DRIVERS, "gpus": [1, 2], "python": ["3.10.4", "3.11.7"]}


@pytest.mark.parametrize("seed", range(4))
def test_a_planted_rule_is_recovered_or_the_holes_allow_a_smaller_one(seed):
    chance = random.Random(seed)
    everything = grid(**AXES)
    for _ in range(60):
        bad = {
            axis: set(chance.sample(AXES[axis], chance.randrange(1, len(AXES[axis]))))
            for axis in chance.sample(sorted(AXES), chance.choice([1, 2]))
        }
        join, share = chance.choice([all, any]), chance.choice([1, 0.6, 0.15])
        cells = [one for one in everything if chance.random() < share]
        run = planted(cells, lambda seen: join(seen[axis] in bad[axis] for axis in bad))  # noqa: B023
        failing = [one.observed for one, said in zip(cells, run.results, strict=True) if said.failed]
        passing = [one.observed for one, said in zip(cells, run.results, strict=True) if not said.failed]
        if not failing:
            assert explain(run) == []
            continue
        found = only(run)
        alone = {axis for axis in AXES if not {one[axis] for one in failing} & {one[axis] for one in passing}}
        if not passing:
            assert (found.axes, found.workaround) == ([], None)
            continue
        if share == 1:
            assert set(found.axes) == set(bad)
        elif alone:
            assert set(found.axes) == alone
        else:
            assert set(found.axes) >= set(bad)
        assert ("cannot say" in found.rule) == (found.next_cell is not None) == (len(found.axes) > (1 if alone else 2))
        outcomes = {one.cell: one.outcome for one in run.results}
        assert {(outcomes[one.cell], outcomes[one.passing]) for one in found.workarounds} == {("fail", "pass")}


def test_the_command(tmp_path, capsys):
    run = planted(grid(torch=TORCHES, driver=DRIVERS), lambda seen: seen["driver"] == DRIVERS[0])
    store(run, tmp_path)
    assert invoke(["explain", "--results", str(tmp_path), "--format", "json"]) == 0
    document = json.loads(capsys.readouterr().out)
    assert (document["format"], document["repros"][0]["axes"]) == (1, ["driver"])
    assert invoke(["explain", str(tmp_path), "--cells", "2.11.0-525.60.13-1"]) == 0
    assert capsys.readouterr().out.splitlines()[2:] == [
        "  workaround: 2.11.0-525.60.13-1 fails; 2.11.0-535.104.05-1 passes, with driver 535"
    ]
    assert invoke(["explain", "--results", str(tmp_path / "none")]) == 2


def test_messages_cannot_steer_the_terminal():
    cells = grid(torch=TORCHES[:2])
    found = only(run_of(cells, [result(cells[0], "fail", "a\x1b[2J\nb"), result(cells[1], "crash", "SIGSEGV")]))
    assert found.rule.isprintable()


def test_a_file_that_fails_to_import_is_compared_with_cells_that_ran_its_tests():
    old, new = cell(torch="2.3.1"), cell(torch="2.5.1")
    results = [result(old, "fail", repro="test_x.py"), result(new, "pass", repro="test_x.py::test_a")]
    (only,) = explain(run_of([old, new], results))
    assert only.rule.startswith("fails with torch 2.3.1; passes with 2.5.1")
