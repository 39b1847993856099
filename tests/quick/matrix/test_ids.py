import itertools
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from repromatrix.matrix.ids import identity
from repromatrix.matrix.normalise import make_cell

SAFE_ID = re.compile(r"[A-Za-z0-9][A-Za-z0-9._-]{0,79}")
LOOKALIKES = {
    "torch": ["2.1", "2.10", "2.1.0", "latest", "2.1.0a0", "2.1.0a0+x", "2.1.0a0+X.y", "2.1.0a0+x-y"],
    "python": ["3.10", "3.10.1"],
    "cuda": ["12.4", "12.10", "12", "12.4.1"],
    "driver": ["535", ">=535", ">535", "<535", "!=535", "535|550", ">=535,<550", ">535,<550"],
    "gpu": ["A100", "A 100", "A1|00", "cu124", "py3", "sm_90", "sm 90", "drv535", "numpy1", "cuda12"],
    "gpus": ["1", "2"],
    "packages.a": ["100"],
    "packages.cuda": ["12"],
    "packages.numpy": ["1", "1.2", "12"],
    "packages.numpy1": ["2"],
    "env.A": ["1", "1_2", "", "a", "A", "a b", "$(x)", "é", "x" * 300],
    "env.A_1": ["2"],
    "env.a": ["1"],
    "image": ["a/b", "a:b"],
    "modules": ["a b", "b a", "b", "a/1", "a1"],
}


@pytest.mark.parametrize(
    ("declared", "expected"),
    [
        ({"gpus": "2", "driver": ">=535", "cuda": "12.4", "torch": "2.5.1"}, "torch2.5.1-cu124-drv535up-2gpu"),
        ({"torch": "2.10", "python": "3.10"}, "torch2.10-py3.10-cpu"),
        ({"torch": "nightly", "gpus": "1"}, "torch-nightly-1gpu"),
        ({"rocm": "6.2.4", "gpu": "gfx90a"}, "rocm6.2.4-gfx90a"),
        ({"torch": "2.5", "packages.numpy": "1.26", "env.MODE": "1"}, "torch2.5-cpu-numpy1.26-MODE_1"),
        ({"rocm": "6.0.2", "gpu": "gfx90a", "image": "images/rocm.Dockerfile"}, "rocm6.0.2-gfx90a-image-ghw3mgvv"),
    ],
)
def test_ids_stay_the_same_from_release_to_release(declared, expected):
    assert make_cell(declared).id == expected


def test_an_id_shows_no_path():
    cell = make_cell({"interpreter": "/home/ada/bin/python", "env.A": "/home/ada", "modules": "/home/ada/module"})
    assert "ada" not in cell.id


def assert_distinct_and_safe(declarations):
    identities = {}
    for declared in declarations:
        cell = make_cell(declared)
        assert SAFE_ID.fullmatch(cell.id)
        assert identities.setdefault(cell.id, identity(cell.declared)) == identity(cell.declared)
        backwards = dict(reversed(cell.declared.items()))
        assert make_cell(backwards) == cell


def test_all_cells_of_one_or_two_axes_have_distinct_safe_ids():
    settings = [(axis, value) for axis, values in LOOKALIKES.items() for value in values]
    pairs = itertools.combinations_with_replacement(settings, 2)
    assert_distinct_and_safe(map(dict, pairs))


@st.composite
def declarations(draw):
    size = draw(st.sampled_from([3, 12]))
    axes = draw(st.permutations(sorted(LOOKALIKES)))
    return {axis: draw(st.sampled_from(LOOKALIKES[axis])) for axis in axes[:size]}


@given(declarations())
def test_a_larger_cell_and_those_that_differ_in_one_value_have_distinct_safe_ids(declared):
    neighbours = []
    for axis in declared:
        neighbours += [declared | {axis: value} for value in LOOKALIKES[axis]]
    assert_distinct_and_safe(neighbours)
