"""A new axis is one new file and one line in the table."""

import sys

import pytest
from support.matrix_text import ids, load, refusal
from support.planted_runs import result, run_of
from support.toy_axes import Cooling, Machine

from repromatrix.matrix.axes import AXES
from repromatrix.matrix.axes.base import Check
from repromatrix.matrix.conditions.parse import parse_condition
from repromatrix.matrix.conditions.select import select_cells
from repromatrix.matrix.normalise import make_cell
from repromatrix.report.headings import declared_in_words, in_words, observed_axes
from repromatrix.results.records import CellRecord, Status
from repromatrix.stack.observed import check, digest, fields
from repromatrix.triage.explain import explain

MATRIX = """
matrix:
  torch: [2.4.1, 2.5.1]
  cpu-arch: [amd64, ARM64]
"""


@pytest.fixture(autouse=True)
def toy_axes(monkeypatch):
    monkeypatch.setitem(AXES, "machine", Machine())
    monkeypatch.setitem(AXES, "cooling", Cooling())
    clear_caches()
    yield
    clear_caches()


def clear_caches():
    """The product caches what it looks up in the table, which only a test changes."""
    for name, module in list(sys.modules.items()):
        if name.startswith(("repromatrix.matrix", "repromatrix.triage")):
            for value in vars(module).values():
                if hasattr(value, "cache_clear"):
                    value.cache_clear()


def stack_on(machine, torch="2.5.1"):
    return {"torch": f"{torch}+cpu", "python": "3.11.7", "gpus": 0, "machine": machine}


def record_of(cell):
    """Return the record of a cell that ran on the stack that it declared."""
    observed = stack_on(cell.get("machine") or "x86_64", cell.get("torch"))
    unconfirmed = check(cell, observed).unconfirmed
    return CellRecord(
        cell.id, dict(cell.declared), Status.RAN, stack=digest(observed), observed=observed, unconfirmed=unconfirmed
    )


def explanation_of(cells, failing):
    """Return what `explain` says when the cells that meet the condition `failing` fail."""
    condition = parse_condition(failing)
    records = [record_of(cell) for cell in cells]
    results = [result(record, "fail" if condition.holds(record.declared) else "pass") for record in records]
    [explanation] = explain(run_of(records, results))
    return explanation


def test_a_new_axis_is_read_from_a_matrix_file_in_any_spelling(tmp_path):
    cells = load(tmp_path, MATRIX).cells
    assert cells[0].declared == {"torch": "2.4.1", "machine": "x86_64"}
    assert cells[1].declared == {"torch": "2.4.1", "machine": "aarch64"}


def test_a_bad_value_of_a_new_axis_is_refused_with_its_line(tmp_path):
    error = refusal(tmp_path, "matrix:\n  machine: vax\n")
    assert error.cause == "'vax' is not a value for machine. Write x86_64 or aarch64."
    assert error.line == 2


def test_a_misspelt_new_axis_gets_a_suggestion(tmp_path):
    error = refusal(tmp_path, "matrix: {coolng: air}")
    assert "Did you mean 'cooling'?" in error.cause


def test_a_new_axis_adds_its_word_to_the_id():
    assert make_cell({"machine": "arm64", "torch": "2.5.1"}).id == "torch2.5.1-cpu-aarch64"


def test_a_new_axis_with_no_word_of_its_own_still_gives_distinct_ids():
    air = make_cell({"cooling": "air"})
    water = make_cell({"cooling": "water"})
    assert air.id.startswith("cpu-cooling-")
    assert air.id != water.id


def test_a_new_axis_works_in_exclude(tmp_path):
    matrix = MATRIX + "  exclude: [{torch: '<2.5', machine: arm64}]"
    assert ids(tmp_path, matrix) == ["torch2.4.1-cpu-x86_64", "torch2.5.1-cpu-x86_64", "torch2.5.1-cpu-aarch64"]


def test_a_new_axis_selects_cells(tmp_path):
    cells = load(tmp_path, MATRIX).cells
    [cell] = select_cells(cells, ["machine!=amd64,torch>=2.5"])
    assert cell.id == "torch2.5.1-cpu-aarch64"


def test_a_new_axis_works_in_a_condition_on_the_observed_stack():
    condition = parse_condition("machine=arm64", any_field=True)
    assert condition.holds(fields(stack_on("aarch64")))
    assert not condition.holds(fields(stack_on("x86_64")))


def test_a_new_axis_is_confirmed_by_its_check():
    assert check(make_cell({"machine": "aarch64"}), stack_on("aarch64")) == Check()


def test_a_mismatch_on_a_new_axis_is_an_error():
    errors = check(make_cell({"machine": "aarch64"}), stack_on("x86_64")).errors
    assert errors == ["declared machine aarch64, but found x86_64"]


def test_a_new_axis_with_no_check_is_unconfirmed_even_if_the_stack_agrees():
    observed = stack_on("x86_64") | {"cooling": "air"}
    assert check(make_cell({"cooling": "air"}), observed) == Check(unconfirmed=["cooling"])


def test_a_new_axis_appears_in_the_headings():
    record = record_of(make_cell({"torch": "2.5.1", "machine": "arm64", "cooling": "air"}))
    [heading] = observed_axes([record])
    assert in_words(heading) == "torch 2.5.1, CPU, Python 3.11, cooling ?, machine aarch64"
    assert declared_in_words(record) == "torch 2.5.1, cooling air, machine aarch64"


def test_explain_names_a_new_axis(tmp_path):
    explanation = explanation_of(load(tmp_path, MATRIX).cells, failing="machine=aarch64")
    assert explanation.axes == ["machine"]
    assert explanation.rule == "fails with machine aarch64; passes with x86_64"
    assert explanation.workaround.endswith("passes, with machine x86_64")


def test_explain_says_that_a_new_axis_with_no_check_is_unconfirmed(tmp_path):
    cells = load(tmp_path, "matrix: {torch: 2.5.1, cooling: [air, water]}").cells
    explanation = explanation_of(cells, failing="cooling=air")
    assert explanation.rule == "fails with cooling air (unconfirmed); passes with water (unconfirmed)"
