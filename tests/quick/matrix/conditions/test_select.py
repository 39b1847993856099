import pytest

from repromatrix.errors import InputError
from repromatrix.matrix.conditions.select import select_cells
from repromatrix.matrix.normalise import make_cell

CELLS = [
    make_cell({"torch": "2.1"}),
    make_cell({"torch": "2.10"}),
    make_cell({"torch": "2.10", "cuda": "12.8"}),
    make_cell({"torch": "2.10", "cuda": "12.8", "gpus": "2", "env.MODE": "1"}),
    make_cell({"rocm": "6.2"}, name="torch"),
]


@pytest.mark.parametrize(
    ("selectors", "expected"),
    [
        ([], [0, 1, 2, 3, 4]),
        (["torch2.10-cu128"], [2]),
        (["torch"], [4]),
        (["torch2.10-cpu,torch2.1-cpu"], [0, 1]),
        (["torch>=2.4,gpus=1"], [2]),
        (["rocm", "torch=2.1", "torch2.1-cpu"], [0, 4]),
        (["cpu"], [0, 1]),
        (["cuda!=12.8"], [0, 1, 4]),
    ],
)
def test_cells_are_selected_in_the_order_of_the_matrix(selectors, expected):
    assert select_cells(CELLS, selectors) == [CELLS[index] for index in expected]


@pytest.mark.parametrize(
    ("selector", "words"),
    [
        ("troch=2.1", "Did you mean 'torch'?"),
        ("torch2.10-cu182", "Did you mean 'torch2.10-cu128'?"),
        ("2.10", "Did you mean 'torch=2.10'?"),
        ("env.MOED!=1", "Did you mean 'env.MODE'?"),
        ("torch=2.5", "The matrix has torch 2.1, 2.10."),
        ("python=3.11", "No cell declares python."),
        ("torch=2.1,torch=2.10", "A comma means 'and'"),
        ("torch2.1-cpu,cuda", "its own --cells"),
        ("", "empty"),
    ],
)
def test_one_selector_that_matches_nothing_is_refused(selector, words):
    with pytest.raises(InputError) as raised:
        select_cells(CELLS, ["cpu", selector])
    assert words in str(raised.value)
