import pytest

from repromatrix.errors import InputError
from repromatrix.matrix.normalise import make_cell
from repromatrix.triage.bisect.question import held_axes, read_question, values_to_search

RELEASES = ["2.8.0", "2.9.0", "2.9.1", "2.10.0", "2.10.1", "2.11.0"]


def searched(torch=None, axis=None, bad=None, held=None, offered=RELEASES):
    return values_to_search(read_question(torch, axis, bad), held or {}, offered)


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
def test_torch_ranges(span, expected):
    assert searched(span) == (expected, None)


def test_bad_alone_searches_everything_and_a_minor_is_its_newest_patch():
    assert searched(bad="2.9") == (RELEASES, "2.9.1")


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
def test_other_axes(axis, expected):
    assert searched(axis=axis, held={"torch": "2.6.0"})[0] == expected


def test_a_release_that_lacks_the_held_build_stays_in_the_range():
    assert "2.9.1" in searched("2.8..2.11", held={"cuda": "12.9"}, offered=["2.8.0", "2.11.0"])[0]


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
def test_bad_flags(flags, advice):
    with pytest.raises(InputError, match=advice):
        searched(**flags)


CELLS = [make_cell({"torch": torch, "cuda": cuda}) for torch in ("2.5.1", "2.6.0") for cuda in ("cpu", "11.8", "12.4")]


@pytest.mark.parametrize(
    ("cells", "selectors", "expected"),
    [
        ([], [], {}),
        (CELLS, [], {}),
        (CELLS, ["cuda=11.8"], {"cuda": "11.8", "gpus": "1"}),
        (CELLS, [CELLS[2].id], {"cuda": "12.4", "gpus": "1"}),
        (CELLS, ["cuda=12.6,python=3.12"], {"python": "3.12", "cuda": "12.6", "gpus": "1"}),
        ([], ["python=3.12"], {"python": "3.12"}),
        ([*CELLS[1:3], make_cell({"torch": "2.5.1", "python": "3.10"})], [], {"python": "3.10"}),
    ],
)
def test_what_is_held(cells, selectors, expected):
    assert held_axes(read_question("2.5..2.6", None, None), cells, selectors) == expected


def test_a_build_tag_and_a_single_torch_are_held():
    assert held_axes(read_question(None, None, "2.5.1+cu118"), [], []) == {"cuda": "cu118"}
    assert held_axes(read_question("2.4.1", "numpy=1..2", None), CELLS, []) == {"torch": "2.4.1"}


@pytest.mark.parametrize(("axis", "selectors"), [("torch=2.5..2.6", ["cuda>=11"]), ("numpy=1..2", [])])
def test_it_asks_when_the_cells_differ_in_more(axis, selectors):
    with pytest.raises(InputError, match="Say which to hold"):
        held_axes(read_question(None, axis, None), CELLS, selectors)
