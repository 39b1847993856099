import pytest

from repromatrix.results.masking import Mask
from repromatrix.results.records import Absence, CellRecord, Status
from repromatrix.run.masks import masked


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
