import itertools
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.matrix_text import ids, load

from repromatrix.errors import InputError
from repromatrix.matrix.file.load import matrix_from_blocks


@pytest.mark.parametrize(
    ("matrix", "expected"),
    [
        ("{torch: [2.1, 2.10, 2.0]}", "torch2.1-cpu torch2.10-cpu torch2.0-cpu"),
        ("{torch: 1.12..2.1}", "torch1.12-cpu torch1.13-cpu torch2.0-cpu torch2.1-cpu"),
        ("{python: 3.9..3.10}", "py3.9-cpu py3.10-cpu"),
        ("{cuda: [cpu, 12.4], gpus: [1, 2]}", "cpu cu124 cu124-2gpu"),
        ("[{cuda: 12.4}, {cuda: cu124, gpus: 1}]", "cu124"),
        ("[{gpu: Tesla T4, name: t4}, {gpu: tesla t4}]", "t4"),
        ("[{cuda: 12.4}, {cuda: 12.4, name: a}, {cuda: 12.4, name: b}]", "a b"),
        ("{env: {A: [null, 1, true]}}", "cpu cpu-A_1 cpu-A_true"),
        ("{cuda: [11.8, 12.4], gpus: [1, 2], exclude: [{cuda: '<12', gpus: 2}]}", "cu118 cu124 cu124-2gpu"),
        ("{cuda: ['', 12.4], exclude: [cpu]}", "cu124"),
        ("{cuda: [cpu, 12.4], exclude: [gpus=1]}", "cpu"),
        ("{torch: [2.5+cu118, 2.5+cu124], exclude: [{cuda: 118}]}", "torch2.5-cu124"),
        ("{driver: [525, '>=535'], exclude: [{driver: '>=535'}]}", "drv525"),
        ("{env: {A: [null, 1]}, exclude: [{env: {A: null}}]}", "cpu-A_1"),
        (
            "{torch: [2.4, 2.5], exclude: [torch=2.5], include: [{torch: 2.5, cuda: 118}]}",
            "torch2.4-cpu torch2.5-cu118",
        ),
        ("{cuda: [11.8.0, 12.4.1], include: [{cuda: cu118, torch: 2.4}]}", "torch2.4-cu118 cuda12.4.1"),
        ("{torch: [2.4, 2.5], include: [{torch: 2.5, name: new}]}", "torch2.4-cpu new"),
        ("{include: [{torch: 2.4}, {cuda: 12.4}]}", "torch2.4-cpu cu124"),
    ],
)
def test_a_matrix_gives_these_cells_in_this_order(tmp_path, matrix, expected):
    assert ids(tmp_path, f"matrix: {matrix}") == expected.split()


@pytest.mark.parametrize(
    ("pasted", "clean"),
    [
        (
            """
            torch-version: ["2.9.1", "2.10.0"]
            cuda-version: ["12.9.1", "13.0.2"]
            exclude: [{torch-version: "2.9.1", cuda-version: "13.0.2"}]
            """,
            "[{torch: 2.9.1, cuda: 12.9}, {torch: 2.10.0, cuda: [12.9, 13.0]}]",
        ),
        (
            """
            include:
              - {cuda: "128", cuda_version: 12.8.1, python_version: "3.11", pytorch: 2.10.0}
              - {cuda: '', rocm: '6.0', pyver: '3.10', torch: '2.3.1'}
              - {toolkit_type: rocm, toolkit_short_version: '6.1', suffix: rocm6.1, torch_version: 2.5.1}
              - {toolkit_type: cuda, toolkit_short_version: '118', torch_version: 2.5.1}
            """,
            "[{torch: 2.10.0, cuda: 12.8, python: 3.11}, {torch: 2.3.1, rocm: 6.0, python: 3.10},"
            " {torch: 2.5.1, rocm: 6.1}, {torch: 2.5.1, cuda: 11.8}]",
        ),
        (
            """
            cuda_version: ["11.8.0", "12.6.3"]
            gpu: [T4]
            include: [{cuda_version: "11.8.0", torch_version: 2.3.1}, {cuda_version: "12.6.3", torch_version: 2.7.1}]
            """,
            "[{torch: 2.3.1, cuda: 11.8, gpu: T4}, {torch: 2.7.1, cuda: 12.6, gpu: T4}]",
        ),
    ],
)
def test_a_pasted_matrix_means_the_same_as_the_clean_one(tmp_path, pasted, clean):
    expected = load(tmp_path, f"matrix: {clean}").cells
    assert load(tmp_path, f"matrix:{pasted}").cells == expected


def test_modules_in_an_inner_list_load_together(tmp_path):
    cells = load(tmp_path, "matrix: {modules: [[gcc, rocm/6.0], rocm/6.2]}").cells
    assert [cell.modules for cell in cells] == [["gcc", "rocm/6.0"], ["rocm/6.2"]]


def product_of(axes):
    if not axes:
        return []
    return [dict(zip(axes, values, strict=True)) for values in itertools.product(*axes.values())]


def fits(row, original, axes):
    """Whether a row of `include` would overwrite none of a cell's original values."""
    return all(original[axis] == row[axis] for axis in row if axis in axes)


def by_githubs_rules(axes, exclude, include):
    """Expand a block by the rules as GitHub words them, with no care for speed."""
    originals = []
    for row in product_of(axes):
        if not any(rule.items() <= row.items() for rule in exclude):
            originals.append(row)
    extra = []
    for row in include:
        fitting = [original for original in originals if fits(row, original, axes)]
        for original in fitting:
            original.update(row)
        if not fitting:
            extra.append(row)
    cells = [frozenset(row.items()) for row in originals + extra]
    return list(dict.fromkeys(cells))


VALUES = {
    "torch": ["2.1.0", "2.10.0", "2.5.1"],
    "python": ["3.9", "3.10", "3.11"],
    "env.A": ["x", "y", "z"],
    "packages.numpy": ["1.26", "2.0", "2.1"],
}


def some_of(choices, **sizes):
    return st.lists(st.sampled_from(list(choices)), unique=True, **sizes)


@st.composite
def any_row(draw, axes):
    row = {}
    for axis in draw(some_of(axes, min_size=1)):
        row[axis] = draw(st.sampled_from(VALUES[axis]))
    return row


@st.composite
def any_block(draw):
    """Return a block's axes, `exclude` and `include`."""
    axes = {}
    for axis in draw(some_of(VALUES, max_size=3)):
        axes[axis] = draw(some_of(VALUES[axis], min_size=1))
    if not axes:
        return axes, [], draw(st.lists(any_row(VALUES), min_size=1, max_size=4))
    exclude = draw(st.lists(any_row(axes), max_size=4))
    include = draw(st.lists(any_row(VALUES), max_size=4))
    return axes, exclude, include


@settings(max_examples=400)
@given(any_block())
def test_any_block_expands_by_githubs_rules(drawn):
    axes, exclude, include = drawn
    block = {**axes, "exclude": exclude, "include": include}
    expected = by_githubs_rules(axes, exclude, include)
    if expected:
        cells = matrix_from_blocks([block], Path(), flags={}, environ={}).cells
        assert [frozenset(cell.declared.items()) for cell in cells] == expected
    else:
        with pytest.raises(InputError, match="removes every cell"):
            matrix_from_blocks([block], Path(), flags={}, environ={})


def test_ten_thousand_cells_keep_their_own_ids(tmp_path):
    paths = ", ".join(f"/opt/{number}" for number in range(1000))
    cell_ids = ids(tmp_path, f"matrix: {{torch: 2.0..2.9, env: {{A: [{paths}]}}}}")
    assert len(set(cell_ids)) == 10_000
