import pytest

from repromatrix.errors import CellUnavailable
from repromatrix.matrix.variables import expand_variables


def test_variables_expand_once_and_only_in_braces():
    environ = {"A": "${B}", "B": "no", "EMPTY": ""}
    assert expand_variables("${A}/$B/${EMPTY}", environ) == "${B}/$B/"


def test_a_variable_that_is_not_set_makes_the_cell_unavailable():
    with pytest.raises(CellUnavailable, match="SITE_ENV"):
        expand_variables("${SITE_ENV}/bin/python", {})
