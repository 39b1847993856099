"""Every released spelling of a matrix gives the same cells, with the same ids and normal forms."""

import pytest
from support.released import ENCODINGS, LINE_ENDINGS, cells_of, recorded

CELLS = recorded("cells")
MATRICES = recorded("matrices")
# It holds a character beyond ASCII, in a comment, and is short enough to mislead a guess at its encoding.
COMMENTED = "timeout: 60  # café\nmatrix:\n  - torch: [2.10, 2.5.1]\n    cuda: 12.4\n  - torch: 2.10\n"
COMMENTED_IDS = ["torch2.10-cu124", "torch2.5.1-cu124", "torch2.10-cpu"]
UNICODE = [name for name in ENCODINGS if name.startswith("utf")]


def matrix_of(blocks):
    return "matrix:\n" + "".join(f"  - {{{block}}}\n" for block in blocks)


def test_each_spelling_of_a_cell_keeps_its_normal_form():
    spellings = [spelling for cell in CELLS.values() for spelling in cell["written"]]
    # Names keep equal cells apart, so that one file can hold them all.
    named = [f"name: c{number}, {spelling}" for number, spelling in enumerate(spellings)]
    today = dict(zip(spellings, cells_of(matrix_of(named)).values(), strict=True))
    released = {spelling: cell["declared"] for cell in CELLS.values() for spelling in cell["written"]}
    assert today == released


def test_each_cell_keeps_its_id_however_it_is_spelt():
    spellings = [spelling for cell in CELLS.values() for spelling in cell["written"]]
    assert list(cells_of(matrix_of(spellings))) == list(CELLS)


@pytest.mark.parametrize("name", MATRICES)
def test_a_spelling_of_a_matrix_keeps_its_cells(name):
    case = MATRICES[name]
    assert list(cells_of(case["written"]).items()) == list(case["cells"].items())


@pytest.mark.parametrize("encoding", ENCODINGS)
@pytest.mark.parametrize("ending", ["LF", "CRLF"])
def test_a_matrix_is_read_in_each_encoding(encoding, ending):
    text = COMMENTED.replace("\n", LINE_ENDINGS[ending])
    assert list(cells_of(ENCODINGS[encoding](text))) == COMMENTED_IDS


@pytest.mark.parametrize("encoding", UNICODE)
def test_a_value_beyond_ascii_survives_each_unicode_encoding(encoding):
    data = ENCODINGS[encoding]("matrix: {env: {A: é, B: 模型}}")
    assert list(cells_of(data).values()) == [{"env.A": "é", "env.B": "模型"}]


@pytest.mark.parametrize("ending", LINE_ENDINGS)
def test_a_matrix_is_read_with_each_line_ending(ending):
    assert list(cells_of(COMMENTED.replace("\n", LINE_ENDINGS[ending]))) == COMMENTED_IDS
