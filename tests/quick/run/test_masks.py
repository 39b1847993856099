import pytest

from repromatrix.results.masking import Mask
from repromatrix.results.records import Absence, CellRecord, Status
from repromatrix.run.inputs import read_inputs
from repromatrix.run.masks import mask_for, masked, masked_arguments


def test_a_passed_variable_that_spells_a_version_is_masked_except_in_the_stacks_name():
    observed = {"torch": "2.5.1+cpu", "packages": {"torch": "2.5.1"}, "env": {"WANTED": "2.5.1"}}
    record = CellRecord("cell", {"torch": "2.5.1"}, Status.RAN, observed=observed)

    stored = masked(record, Mask({"2.5.1": "***"}, {}))

    assert stored.declared == {"torch": "2.5.1"}
    assert stored.observed == {**observed, "env": {"WANTED": "***"}}


@pytest.mark.parametrize("absence", Absence)
def test_masking_keeps_the_state_of_a_cell_that_was_not_run(absence):
    record = CellRecord("cell", {}, Status.NOT_RUN, absence)
    assert masked(record, Mask({"selected": "***"}, {})).reason is absence


def test_a_passed_value_does_not_spoil_the_stored_rerun_command():
    mask = Mask(dict.fromkeys(["torch", "2.5.1", "fresh", "private"], "***"), {"/srv/project": ""})
    public = ["--torch", "2.5.1", "--isolation", "fresh", "--slurm"]

    stored = masked_arguments(["-m", "/srv/project/torch.yaml", *public, "--interpreter", "private/python"], mask)

    assert stored == ["-m", "torch.yaml", *public, "--interpreter", "***/python"]


def masks_of_cells(tmp_path, values):
    matrix_file = tmp_path / "matrix.yaml"
    matrix_file.write_text(f"matrix: {{torch: 2.5.1, env: {{MODEL: {values}}}}}")
    inputs = read_inputs(matrix_file, {}, needs_repros=False)
    return [mask_for(inputs, cell) for cell in inputs.matrix.cells]


def test_every_cell_hides_the_variables_of_the_others(tmp_path, monkeypatch):
    monkeypatch.setenv("TEACHER", "gpt2")
    monkeypatch.setenv("STUDENT", "bert")
    masks = masks_of_cells(tmp_path, ["${TEACHER}", "${STUDENT}"])
    assert [mask.text("gpt2 bert") for mask in masks] == ["${TEACHER} ${STUDENT}"] * 2


def test_a_value_that_the_matrix_spells_out_is_no_secret(tmp_path, monkeypatch):
    monkeypatch.setenv("TEACHER", "gpt2")
    masks = masks_of_cells(tmp_path, ["${TEACHER}", "gpt2"])
    assert [mask.text("gpt2") for mask in masks] == ["gpt2"] * 2
