import pytest

from repromatrix.errors import InputError
from repromatrix.matrix.normalise import make_cell
from repromatrix.triage.bisect.candidates import values_to_search
from repromatrix.triage.bisect.held import choose_held_axes
from repromatrix.triage.bisect.question import read_question

RELEASES = ["2.8.0", "2.9.0", "2.9.1", "2.10.0", "2.10.1", "2.11.0"]


def candidates_for(torch=None, axis=None, bad=None, held_axes=None, offered=RELEASES):
    question = read_question(torch, axis, bad)
    return values_to_search(question, held_axes or {}, offered)


@pytest.mark.parametrize(
    ("span", "expected"),
    [
        ("2.9.1..2.10.1", RELEASES[2:5]),
        ("2.9..2.10", RELEASES[1:5]),
        ("v2.10.1 ... v2.9.1", RELEASES[2:5]),
        ("2.10.0..2.10", RELEASES[3:5]),
        ("2.10..", RELEASES[3:]),
        ("2.10..latest", RELEASES[3:]),
        ("2.11..nightly", ["2.11.0", "nightly"]),
        ("2.8.0,2.11.0", ["2.8.0", "2.11.0"]),
    ],
)
def test_a_range_of_torch_covers_the_releases_between_its_ends(span, expected):
    candidates = candidates_for(torch=span)
    assert candidates.values == expected
    assert candidates.bad is None


def test_bad_alone_searches_everything_and_a_minor_is_its_newest_patch():
    candidates = candidates_for(bad="2.9")
    assert candidates.values == RELEASES
    assert candidates.bad == "2.9.1"


@pytest.mark.parametrize(
    ("axis", "expected"),
    [
        ("NumPy=2.9..2.9", ["2.9.0", "2.9.1"]),
        ("packages.numpy=2.9..2.9", ["2.9.0", "2.9.1"]),
        ("python=3.9..3.11", ["3.9", "3.10", "3.11"]),
        ("gpus=1..3", ["1", "2", "3"]),
        ("cuda=cu118..12.6", ["11.8", "12.4", "12.6"]),
        ("env.THREADS=9..11", ["9", "10", "11"]),
        ("env.MODE=off,lazy,eager", ["off", "lazy", "eager"]),
    ],
)
def test_an_axis_other_than_torch_lists_its_own_values(axis, expected):
    candidates = candidates_for(axis=axis, held_axes={"torch": "2.6.0"})
    assert candidates.values == expected


def test_a_release_that_lacks_the_held_build_stays_in_the_range():
    candidates = candidates_for(torch="2.8..2.11", held_axes={"cuda": "12.9"}, offered=["2.8.0", "2.11.0"])
    assert "2.9.1" in candidates.values


@pytest.mark.parametrize(
    ("flags", "advice"),
    [
        ({}, "--torch A..B"),
        ({"torch": "2.9.1"}, "--bad"),
        ({"torch": "2.9.2..2.11"}, "nearest: 2.9.1 and 2.10.0"),
        ({"torch": "2.8..2.8"}, "nothing to search"),
        ({"torch": "2.9..2.10", "bad": "2.8.0"}, "no torch 2.8.0"),
        ({"torch": "2.8.0+cpu..2.9.0+cu128"}, "one build"),
        ({"torch": "2.8..2.9", "axis": "numpy=1..2"}, "one axis"),
        ({"axis": "driver=525..535"}, "merge"),
        ({"axis": "env.MODE=off..on"}, "no order"),
        ({"axis": "env.N=1..999999999"}, "over 10,000"),
        ({"axis": "nmupy=1.0..2.0", "offered": []}, "check the name"),
    ],
)
def test_bad_flags_are_refused_with_advice(flags, advice):
    with pytest.raises(InputError, match=advice):
        candidates_for(**flags)


CUDA_118 = make_cell({"torch": "2.5.1", "cuda": "11.8"})
CUDA_124 = make_cell({"torch": "2.5.1", "cuda": "12.4"})
CELLS = [
    make_cell({"torch": "2.5.1", "cuda": "cpu"}),
    CUDA_118,
    CUDA_124,
    make_cell({"torch": "2.6.0", "cuda": "cpu"}),
    make_cell({"torch": "2.6.0", "cuda": "11.8"}),
    make_cell({"torch": "2.6.0", "cuda": "12.4"}),
]


@pytest.mark.parametrize(
    ("cells", "selectors", "expected"),
    [
        ([], [], {}),
        (CELLS, [], {}),
        (CELLS, ["cuda=11.8"], {"cuda": "11.8", "gpus": "1"}),
        (CELLS, [CUDA_124.id], {"cuda": "12.4", "gpus": "1"}),
        (CELLS, ["cuda=12.6,python=3.12"], {"python": "3.12", "cuda": "12.6", "gpus": "1"}),
        ([], ["python=3.12"], {"python": "3.12"}),
        ([CUDA_118, CUDA_124, make_cell({"torch": "2.5.1", "python": "3.10"})], [], {"python": "3.10"}),
    ],
)
def test_the_held_axes_come_from_the_selected_or_the_plainest_cell(cells, selectors, expected):
    question = read_question(torch="2.5..2.6", axis=None, bad=None)
    assert choose_held_axes(question, cells, selectors) == expected


def test_a_build_tag_is_held():
    question = read_question(torch=None, axis=None, bad="2.5.1+cu118")
    assert choose_held_axes(question, cells=[], selectors=[]) == {"cuda": "cu118"}


def test_a_single_torch_beside_another_axis_is_held():
    question = read_question(torch="2.4.1", axis="numpy=1..2", bad=None)
    assert choose_held_axes(question, CELLS, selectors=[]) == {"torch": "2.4.1"}


@pytest.mark.parametrize(("axis", "selectors"), [("torch=2.5..2.6", ["cuda>=11"]), ("numpy=1..2", [])])
def test_cells_that_differ_in_more_than_the_bisected_axis_are_refused(axis, selectors):
    question = read_question(torch=None, axis=axis, bad=None)
    with pytest.raises(InputError, match="Say which to hold"):
        choose_held_axes(question, CELLS, selectors)
