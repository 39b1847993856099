import pytest

from repromatrix.run.cell.setup import within_lease


@pytest.mark.parametrize(
    ("wanted", "visible"),
    [("0", "a"), ("1, 0", "b,a"), ("", ""), ("-1", ""), ("2", ""), ("1,2,0", "b"), ("GPU-c", ""), ("\xb2", "")],
)
def test_a_cells_own_device_list_never_leaves_its_lease(wanted, visible):
    assert within_lease("a,b", wanted) == visible
