"""Which rule explains a failure, how it is worded, and what is advised."""

import pytest
from support.planted_runs import cell, grid, planted, result, run_of

from repromatrix.matrix import axes
from repromatrix.matrix.axes.base import Axis
from repromatrix.results.records import CellRecord, Status
from repromatrix.triage.explain import explain, roll_up

TORCHES = ["2.8.0", "2.9.1", "2.10.0", "2.11.0"]
DRIVERS = ["525.60.13", "535.104.05", "550.54.14"]


def explain_results(cells, results):
    (explanation,) = explain(run_of(cells, results))
    return explanation


def explain_planted(cells, fails):
    (explanation,) = explain(planted(cells, fails))
    return explanation


def assert_blames_nothing(explanation):
    assert explanation.axes == []
    assert explanation.workaround is None


# Rules.


def test_one_axis_that_separates_is_the_rule_and_the_workaround():
    cells = grid(torch=TORCHES, driver=DRIVERS)
    explanation = explain_planted(cells, lambda stack: stack["driver"].startswith("525"))
    assert explanation.rule == "fails with driver 525; passes with 535 and 550; older drivers untested"
    assert explanation.axes == ["driver"]
    assert explanation.workaround == "2.8.0-525.60.13-1 fails; 2.8.0-535.104.05-1 passes, with driver 535"
    assert explanation.next_cell is None


def test_good_bad_good_is_in_version_order_and_the_workaround_is_the_newer_side():
    explanation = explain_planted(grid(torch=TORCHES), lambda stack: stack["torch"] == "2.9.1")
    assert explanation.rule == "fails with torch 2.9.1; passes with 2.8.0, 2.10.0 and 2.11.0"
    assert explanation.workaround.endswith("with torch 2.10.0")


def test_four_versions_in_a_row_are_written_as_a_range():
    cells = grid(torch=[f"2.{minor}.0" for minor in range(5)])
    explanation = explain_planted(cells, lambda stack: stack["torch"] != "2.0.0")
    assert explanation.rule.startswith("fails with torch 2.1.0 to 2.4.0 (4 measured); passes with 2.0.0; newer")


def test_a_range_never_spans_a_cell_that_gave_no_verdict():
    cells = grid(torch=[f"2.{minor}.0" for minor in range(11) if minor != 5])
    results = planted(cells, lambda stack: stack["torch"] != "2.0.0").results
    two_ranges = "2.1.0 to 2.4.0 (4 measured) and 2.6.0 to 2.10.0 (5 measured)"

    skipped = cell(torch="2.5.0")
    assert two_ranges in explain_results([*cells, skipped], [*results, result(skipped, "skip")]).rule

    not_run = CellRecord("absent", {"torch": "2.5.0"}, Status.NOT_RUN, "no such build")
    assert two_ranges in explain_results([*cells, not_run], results).rule


@pytest.mark.parametrize(
    ("fails", "rule"),
    [
        (
            lambda stack: stack["gpus"] == 2 and stack["torch"] == "2.8.0",
            "fails with torch 2.8.0 together with 2 GPUs; passes with torch 2.9.1, or with 1 GPU",
        ),
        (
            lambda stack: (stack["gpus"] == 2) == (stack["torch"] == "2.8.0"),
            "fails with torch 2.8.0 together with 2 GPUs, and with torch 2.9.1 together with 1 GPU; "
            "passes in 6 other cells",
        ),
        (
            lambda stack: stack["gpus"] == 2 or stack["torch"] == "2.8.0",
            "fails with torch 2.8.0, or with 2 GPUs; passes with torch 2.9.1 together with 1 GPU",
        ),
    ],
    ids=["both", "table", "either"],
)
def test_each_shape_of_rule_on_two_axes_is_found(fails, rule):
    cells = grid(torch=TORCHES[:2], gpus=[1, 2], driver=DRIVERS)
    explanation = explain_planted(cells, fails)
    assert explanation.rule == rule
    assert explanation.axes == ["torch", "gpus"]


def test_a_rule_on_three_axes_leaves_out_a_fourth():
    def fails(stack):
        return stack["torch"] == "2.8.0" and stack["gpus"] == 2 and stack["driver"] == DRIVERS[0]

    cells = grid(torch=TORCHES[:2], gpus=[1, 2], driver=DRIVERS, python=["3.11.1", "3.12.1"])
    assert explain_planted(cells, fails).axes == ["torch", "gpus", "driver"]


@pytest.mark.parametrize(
    ("axis", "values", "rule"),
    [
        ("driver", ["535.54.03", "535.104.05"], "fails with driver 535.54.03; passes with 535.104.05"),
        ("rocblas", ["4.0.0", "4.2.1"], "fails with rocblas 4.0.0; passes with 4.2.1"),
    ],
)
def test_finer_differences_are_used_when_the_axes_are_equal(axis, values, rule):
    cells = grid(**{axis: values})
    explanation = explain_planted(cells, lambda stack: stack[axis] == values[0])
    assert explanation.rule.startswith(rule)


def test_the_observed_stack_counts_and_the_build_is_an_axis():
    cells = [
        cell("cpu", declared={"torch": "latest"}, torch="2.9.1+cpu", build="cpu"),
        cell("cu128", declared={"torch": "latest"}, torch="2.9.1+cu128", build="cu128"),
    ]
    explanation = explain_planted(cells, lambda stack: stack["build"] == "cu128")
    assert explanation.rule == "fails with build cu128; passes with cpu"
    assert explanation.axes == ["build"]


class Firmware(Axis):
    name = "firmware"
    label = "GPU firmware"
    on_gpu = True
    is_gpu_hardware = True
    parts_that_matter = 1
    explain_rank = 20


@pytest.fixture
def firmware_axis(monkeypatch):
    monkeypatch.setitem(axes.AXES, Firmware.name, Firmware())
    axes.axis_for.cache_clear()
    yield
    axes.axis_for.cache_clear()


def test_an_axis_added_to_the_table_is_explained_as_it_describes_itself(firmware_axis):
    cells = [*grid(driver=DRIVERS[:1], firmware=["9.4", "10.1"]), cell("cpu")]
    explanation = explain_planted(cells, lambda stack: stack.get("firmware") == "9.4")
    assert explanation.rule == (
        "fails with GPU firmware 9; passes with 10 and on the CPU; older GPU firmware versions untested"
    )
    assert explanation.workaround.endswith("passes, with GPU firmware 10")


# Axes that changed together.


def test_axes_that_changed_together_are_all_named_with_the_cell_that_settles_it():
    cells = [cell("old", torch="2.8.0", driver=DRIVERS[0]), cell("new", torch="2.9.1", driver=DRIVERS[1])]
    explanation = explain_planted(cells, lambda stack: stack["torch"] == "2.8.0")
    assert explanation.axes == ["torch", "driver"]
    assert "driver changed together with torch" in explanation.rule
    assert explanation.next_cell == "to tell torch from driver, run old again with torch 2.9.1, keeping driver 525"


def test_the_settling_cell_is_one_that_can_be_installed():
    cells = [cell("old", torch="2.6.0", cuda="11.8"), cell("new", torch="2.8.0", cuda="12.6")]
    explanation = explain_planted(cells, lambda stack: stack["torch"] == "2.6.0")
    assert explanation.next_cell == "to tell CUDA from torch, run old again with CUDA 12.6, keeping torch 2.6.0"


def test_the_build_does_not_rival_its_own_cuda():
    cells = [cell(torch="2.6.0", cuda="11.8", build="cu118"), cell(torch="2.6.0", cuda="12.4", build="cu124")]
    explanation = explain_planted(cells, lambda stack: stack["cuda"] == "11.8")
    assert explanation.axes == ["cuda"]


def test_a_gpu_against_the_cpu_is_one_difference():
    cells = [cell("gpu", torch="2.6.0", cuda="12.4", driver=DRIVERS[0], gpu="A100"), cell("cpu", torch="2.6.0")]
    explanation = explain_planted(cells, lambda stack: stack["gpus"] > 0)
    assert explanation.rule == "fails with 1 GPU; passes on the CPU"
    assert explanation.axes == ["gpus"]
    assert explanation.workaround == "gpu fails; cpu passes, on the CPU"


def test_other_peoples_environments_differ_in_more_than_their_axes():
    cells = [
        cell(declared={"interpreter": "old"}, torch="2.8.0", packages={"numpy": "1.26.4"}),
        cell(declared={"interpreter": "new"}, torch="2.9.1", packages={"numpy": "2.1.3"}),
    ]
    explanation = explain_planted(cells, lambda stack: stack["torch"] == "2.8.0")
    assert explanation.axes == ["torch"]
    assert explanation.rule.endswith("these environments also differ in numpy")


def test_a_variable_is_an_easier_workaround_than_a_driver():
    cells = grid(driver=DRIVERS[:2], env=[{}, {"NO_LT": "1"}])
    explanation = explain_planted(cells, lambda stack: stack["driver"] == DRIVERS[0] and not stack["env"])
    assert explanation.workaround.endswith("passes, with NO_LT=1")


# Several failures.


def test_different_messages_are_different_failures_but_their_numbers_are_not():
    cells = grid(torch=TORCHES)
    results = [
        result(cells[0], "fail", "AttributeError: no get_default_device"),
        result(cells[1], "fail", "AssertionError: 12 NaN at 0x7f01"),
        result(cells[2], "fail", "AssertionError: 9 NaN at 0x11"),
        result(cells[3], "pass"),
    ]
    rule = explain_results(cells, results).rule
    assert rule.startswith('2 different failures: (1) "AttributeError: no get_default_device" fails with torch 2.8.0;')
    assert "fails with torch 2.9.1 and 2.10.0; passes with 2.11.0" in rule


def test_exit_statuses_are_different_failures():
    cells = grid(torch=TORCHES[:2])
    results = [result(cells[0], "fail", "exit status 1"), result(cells[1], "fail", "exit status 2")]
    assert '(2) "exit status 2" fails with torch 2.9.1; no cell passes' in explain_results(cells, results).rule


def test_messages_cannot_steer_the_terminal():
    cells = grid(torch=TORCHES[:2])
    results = [result(cells[0], "fail", "a\x1b[2J\nb"), result(cells[1], "crash", "SIGSEGV")]
    assert explain_results(cells, results).rule.isprintable()


# What counts as evidence.


@pytest.mark.parametrize("outcome", ["skip", "error", "not-run"])
def test_what_was_not_measured_is_no_evidence(outcome):
    cells = grid(torch=TORCHES[:2])
    explanation = explain_results(cells, [result(cells[0], "fail"), result(cells[1], outcome)])
    assert explanation.rule == "fails in the only cell measured; none passes to compare with"
    assert_blames_nothing(explanation)


@pytest.mark.parametrize("outcome", ["skip", "error", "not-run"])
def test_what_was_not_measured_is_no_failure(outcome):
    cells = grid(torch=TORCHES[:2])
    results = [result(record, outcome) for record in cells]
    assert explain(run_of(cells, results)) == []


@pytest.mark.parametrize("failure_opened_it", [True, False])
def test_a_pass_that_did_not_open_the_gpu_clears_no_driver(failure_opened_it):
    failing, idle = grid(driver=DRIVERS[:2])
    results = [result(failing, "fail", used_gpu=failure_opened_it), result(idle, "pass", used_gpu=False)]
    explanation = explain_results([failing, idle], results)
    assert_blames_nothing(explanation)
    assert "1 pass that did not open it" in explanation.rule


def test_a_repro_that_never_opens_the_gpu_still_tells_torch_versions_apart():
    old, new = grid(torch=TORCHES[:2], driver=DRIVERS[:1])
    results = [result(old, "fail", used_gpu=False), result(new, "pass", used_gpu=False)]
    assert explain_results([old, new], results).axes == ["torch"]


def test_disagreement_on_one_stack_is_not_given_a_rule():
    cells = [cell("a", torch="2.8.0"), cell("b", torch="2.8.0")]
    explanation = explain_results(cells, [result(cells[0], "fail"), result(cells[1], "pass")])
    assert_blames_nothing(explanation)
    assert explanation.rule.endswith("try --repeat")


def test_a_file_that_fails_to_import_is_compared_with_cells_that_ran_its_tests():
    old, new = grid(torch=["2.3.1", "2.5.1"])
    results = [result(old, "fail", repro="test_x.py"), result(new, "pass", repro="test_x.py::test_a")]
    explanation = explain_results([old, new], results)
    assert explanation.rule.startswith("fails with torch 2.3.1; passes with 2.5.1")


def test_cases_that_fail_alike_roll_up():
    failing, passing = grid(torch=TORCHES[:2])
    results = [result(failing, "fail", repro="t.py::other")]
    for case in range(30):
        results.append(result(failing, "fail", repro=f"t.py::test[{case}]"))
        results.append(result(passing, "pass", repro=f"t.py::test[{case}]"))
    explanations = explain(run_of([failing, passing], results))
    assert len(explanations) == 31
    titles = [explanation.title for explanation in roll_up(explanations)]
    assert titles == ["t.py::other", "t.py::test (30 cases)"]


@pytest.mark.parametrize(
    ("gpus", "newer_build", "axes"),
    [(0, "cu128", ["torch"]), (0, "cpu", ["torch", "build"]), (1, "cu128", ["torch", "build"])],
)
def test_the_gpu_build_of_a_wheel_is_no_suspect_on_the_cpu(gpus, newer_build, axes):
    cells = [cell("old", torch="2.3.1+cu121", gpus=gpus), cell("new", torch=f"2.9.1+{newer_build}", gpus=gpus)]
    assert explain_planted(cells, lambda stack: stack["torch"].startswith("2.3")).axes == axes


def test_advice_for_the_cpu_names_neither_a_build_nor_a_gpu_library():
    def on_the_cpu(name, torch, version):
        packages = {"nvidia-cublas-cu12": version, "sympy": version, "torch": torch, "triton": version}
        of_the_build = {"cublas": version, "torch_archs": [f"sm_{version}0"]}
        return cell(name, declared={"interpreter": name}, torch=torch, packages=packages, **of_the_build)

    cells = [on_the_cpu("old", "2.3.1+cu121", "1"), on_the_cpu("new", "2.9.1+cu128", "2")]
    explanation = explain_planted(cells, lambda stack: stack["torch"].startswith("2.3"))
    assert explanation.rule.endswith("these environments also differ in sympy")
    assert explanation.workaround == "old fails; new passes, with torch 2.9.1"
