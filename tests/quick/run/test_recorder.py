from repromatrix.results.masking import Mask
from repromatrix.results.records import CellRecord
from repromatrix.run.recorder import masked


def test_a_passed_variable_that_spells_a_version_is_masked_except_in_the_stacks_name():
    observed = {"torch": "2.5.1+cpu", "packages": {"torch": "2.5.1"}, "env": {"WANTED": "2.5.1"}}
    record = masked(CellRecord("cell", {"torch": "2.5.1"}, "ran", observed=observed), Mask({"2.5.1": "***"}, {}))
    assert record.declared == {"torch": "2.5.1"}
    assert record.observed == {**observed, "env": {"WANTED": "***"}}
