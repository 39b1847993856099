"""The search, on histories with one letter for each of the releases 2.0.0, 2.1.0 and so on."""

import logging
import math
from itertools import pairwise

import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from support.planted_runs import cell, result

from repromatrix.results.records import CellRecord, Status
from repromatrix.triage.bisect.search import Search
from repromatrix.triage.bisect.text import paragraph
from repromatrix.triage.bisect.trials import Trial
from repromatrix.util.patterns import Pattern

NOT_INSTALLABLE = "?"
OUTCOMES = {
    ".": ("pass", ""),
    "x": ("fail", "exit status 2"),
    "o": ("fail", "AttributeError: no such function"),
    "l": ("fail", "a" * 50),
    "f": ("flaky", "exit status 2"),
    "e": ("error", "ModuleNotFoundError: no einops"),
    "s": ("skip", "needs cuda"),
}
HOLES = "?s"  # letters that cannot be judged


def search(history, *, cached=(), match=None, unavailable=None):
    letters = {f"2.{minor}.0": letter for minor, letter in enumerate(history)}
    cached_versions = {f"2.{minor}.0" for minor in cached}

    def run(version):
        letter = letters[version]
        if letter == NOT_INSTALLABLE:
            return Trial(version, CellRecord(version, {}, Status.ERROR, f"no wheel for torch {version}"))
        outcome, message = OUTCOMES[letter]
        record = cell(torch=version)
        return Trial(version, record, [result(record, outcome, message)])

    return Search(
        list(letters),
        run,
        is_cached=lambda version: version in cached_versions,
        match=Pattern(match, "--match", "it gets no verdict") if match else None,
        unavailable=unavailable,
    )


def minor(step):
    return int(step.version.split(".")[1])


def tried(bisection):
    return [minor(step) for step in bisection.tried]


def edges(bisection):
    return [(minor(boundary.before), minor(boundary.after)) for boundary in bisection.boundaries]


def text_of(bisection):
    return paragraph(bisection, "bug.py", "torch")


# Between two ends.


def test_a_break_is_found_from_both_ends_and_described_with_a_link():
    bisection = search("...xx").between_ends()
    assert tried(bisection)[:2] == [0, 4]
    assert bisection.as_json()["changes"] == [
        {"before": "2.2.0", "after": "2.3.0", "from": "pass", "to": "fail", "unjudged": []}
    ]
    assert "Broke: it passes with torch 2.2.0 and fails with torch 2.3.0 (`exit status 2`)." in text_of(bisection)
    assert "https://github.com/pytorch/pytorch/compare/v2.2.0...v2.3.0" in text_of(bisection)


@pytest.mark.parametrize("size", [2, 3, 4, 5, 8, 9, 16, 17, 33])
@settings(max_examples=3)
@given(data=st.data())
def test_one_change_either_way_stays_within_its_budget_whatever_is_cached(size, data):
    cached = data.draw(st.sets(st.integers(0, size - 1), max_size=size // 3))
    budget = math.ceil(math.log2(size)) + 2
    for change_at in range(1, size):
        for older, newer in (".x", "x."):
            history = older * change_at + newer * (size - change_at)
            bisection = search(history, cached=cached).between_ends()
            assert edges(bisection) == [(change_at - 1, change_at)]
            built = set(tried(bisection)) - cached
            assert len(built) <= budget


def test_cached_versions_are_tried_before_any_is_built():
    bisection = search("..." + "x" * 20, cached=[2, 3]).between_ends()
    assert sorted(tried(bisection)) == [0, 2, 3, 22]


def test_equal_ends_build_nothing_more_and_claim_nothing_between():
    bisection = search("..xx..").between_ends()
    assert edges(bisection) == []
    assert len(bisection.tried) == 2
    assert "passes with torch 2.0.0 and 2.5.0. Tried 2.0.0 and 2.5.0; no other version was run." in text_of(bisection)


def test_two_failures_are_kept_apart():
    bisection = search("oooxxxx..").between_ends()
    assert edges(bisection) == [(2, 3), (6, 7)]
    assert "fails differently with torch 2.3.0" in text_of(bisection)


@pytest.mark.parametrize(
    ("history", "match", "expected"),
    [
        ("oooxxxx..", "Attribute", [(2, 3)]),
        ("oooxxxx..", "status 2", [(2, 3), (6, 7)]),
        ("....o..xx", "status 2", [(6, 7)]),
        ("oooo.....", "status 2", []),
    ],
)
def test_only_the_edges_of_the_matching_failure_are_reported(history, match, expected):
    bisection = search(history, match=match).between_ends()
    assert edges(bisection) == expected
    says_none_matched = "No failure matched" in text_of(bisection)
    assert says_none_matched == (expected == [])


def test_a_flaky_version_has_the_bug():
    assert edges(search("..fxfx").between_ends()) == [(1, 2)]


def test_versions_without_a_verdict_widen_the_answer():
    bisection = search("...?sxx", unavailable={"2.2.0": "no cu118 build"}).between_ends()
    assert edges(bisection) == [(1, 5)]
    assert 2 not in tried(bisection)
    assert "So the change came in 2.2.0, 2.3.0, 2.4.0 or 2.5.0." in text_of(bisection)
    assert "no cu118 build" in text_of(bisection)


def test_reasons_that_differ_only_in_the_version_are_given_once():
    bisection = search(".??x").between_ends()
    assert "No verdict for torch 2.1.0 and 2.2.0 (`no wheel for torch 2.1.0`)." in text_of(bisection)


def test_a_repro_that_cannot_be_judged_does_not_build_every_release():
    bisection = search("e" * 30).between_ends()
    assert len(bisection.tried) == 3
    assert "could not be judged" in text_of(bisection)
    assert "no einops" in text_of(bisection)


def test_the_log_says_why_each_version_is_tried_and_names_no_value(caplog, monkeypatch):
    logger = logging.getLogger("repromatrix.triage.bisect")
    monkeypatch.setattr(logger, "handlers", [caplog.handler])
    monkeypatch.setattr(logger, "propagate", False)
    with caplog.at_level(logging.DEBUG, logger.name):
        search(".xx", cached=[1]).between_ends()
    assert caplog.messages == [
        "3 of the 3 versions can be tried",
        "trying version 1 of 3: it is the outermost that is left",
        "trying version 3 of 3: it is the outermost that is left",
        "choosing version 2, whose environment is cached",
        "trying version 2 of 3: it lies between two that behave differently",
    ]


# Outward from a version that fails.


def test_outward_stops_at_a_cached_version_that_settles_it():
    bisection = search(".xxx....", cached=[4]).outward_from("2.1.0")
    assert sorted(tried(bisection)) == [0, 1, 2, 3, 4]


def test_outward_says_where_an_edge_is_open():
    bisection = search("???xxxx..").outward_from("2.5.0")
    assert edges(bisection) == [(6, 7)]
    assert "already fails with torch 2.3.0, the oldest judged" in text_of(bisection)


def test_outward_does_not_take_an_older_failure_for_the_bug():
    bisection = search("..oooxxx..").outward_from("2.6.0")
    assert edges(bisection) == [(4, 5), (7, 8)]
    assert "2.4.0 is not the same bug" in text_of(bisection)


@pytest.mark.parametrize("letter", ".?e")
def test_outward_stops_when_the_bad_version_is_not_bad(letter):
    bisection = search(f"x{letter}x").outward_from("2.1.0")
    assert edges(bisection) == []
    assert len(bisection.tried) == 1


# Planted edges.


@st.composite
def histories(draw):
    """Draw three stretches of releases that behave alike, with holes among them."""
    history = []
    for letter in draw(st.sampled_from([".xx", "xx.", "ox.", ".x."])):
        length = draw(st.integers(1, 9))
        history += letter * length
    for hole in draw(st.text(HOLES, max_size=len(history) // 2)):
        place = draw(st.integers(0, len(history) - 1))
        history[place] = hole
    return "".join(history)


def true_edges(history):
    judged = [index for index, letter in enumerate(history) if letter not in HOLES]
    return [(low, high) for low, high in pairwise(judged) if history[low] != history[high]]


@settings(max_examples=180)
@given(history=histories())
def test_between_ends_that_differ_every_edge_is_found_as_closely_as_the_holes_allow(history):
    judged_span = history.strip(HOLES)
    assume(judged_span and judged_span[0] != judged_span[-1])
    assert edges(search(history).between_ends()) == true_edges(history)


@settings(max_examples=240)
@given(history=histories(), data=st.data())
def test_outward_misses_an_edge_of_the_bug_only_behind_an_end_that_cannot_be_judged(history, data):
    with_bug = [index for index, letter in enumerate(history) if letter == "x"]
    assume(with_bug)
    bad = data.draw(st.sampled_from(with_bug))
    cached = data.draw(st.sets(st.integers(0, len(history) - 1), max_size=2))
    bisection = search(history, cached=cached).outward_from(f"2.{bad}.0")

    assert set(edges(bisection)) <= set(true_edges(history))
    missed = set(true_edges(history)) - set(edges(bisection))
    for low, high in missed:
        if low in with_bug or high in with_bug:
            end_on_that_side = history[0] if high <= bad else history[-1]
            assert end_on_that_side in HOLES
            assert "No verdict" in text_of(bisection)


# Which trials count.


def bisect_trials(*trials):
    by_version = {trial.version: trial for trial in trials}
    return Search(list(by_version), by_version.get).between_ends()


def test_a_version_that_skips_the_failing_case_does_not_pass():
    def suite(version, outcome):
        record = cell(torch=version)
        results = [result(record, "pass", repro="t.py::a"), result(record, outcome, repro="t.py::b")]
        return Trial(version, record, results)

    bisection = bisect_trials(suite("a", "skip"), suite("b", "pass"), suite("c", "skip"), suite("d", "fail"))
    (boundary,) = bisection.boundaries
    assert boundary.before.version == "b"
    assert boundary.after.version == "d"


def test_a_pass_that_did_not_open_the_gpu_is_no_good_end():
    gpu_cell = cell(driver="535.1")
    idle = Trial("a", gpu_cell, [result(gpu_cell, "pass", used_gpu=False)])
    failing = Trial("b", gpu_cell, [result(gpu_cell, "fail")])
    assert bisect_trials(idle, failing).boundaries == []


def test_another_flavour_is_stepped_around_and_a_moving_build_is_named():
    def built(version, build, outcome):
        record = cell(build=build)
        return Trial(version, record, [result(record, outcome)])

    bisection = bisect_trials(built("a", "cu121", "pass"), built("b", "cpu", "pass"), built("c", "cu124", "fail"))
    assert [step.version for step in bisection.boundaries[0].unjudged] == ["b"]
    assert "Build (cu121 to cu124) changed at the same step" in text_of(bisection)


def test_a_version_on_whose_message_the_match_takes_too_long_gets_no_verdict(monkeypatch):
    monkeypatch.setattr("repromatrix.util.patterns.SECONDS_IN_RESERVE", 0.05)
    bisection = search(".lx", match=r"(a+)+b|status 2").between_ends()
    assert edges(bisection) == [(0, 2)]
    assert "--match takes too long" in text_of(bisection)


# Confirming.


def confirmed(history, second_history):
    searcher = search(history)
    return searcher.confirm(searcher.between_ends(), search(second_history)._run)


def test_only_the_two_sides_of_a_change_are_run_again():
    bisection = confirmed("...xx", "??.x?")
    assert edges(bisection) == [(2, 3)]
    assert bisection.retractions == []


@pytest.mark.parametrize(
    ("second_history", "words"),
    [
        ("..", "fails with torch 2.1.0 (`exit status 2`), but alone and in fresh processes it passes."),
        ("xx", "passes with torch 2.0.0, but alone and in fresh processes it fails (`exit status 2`)."),
        (".o", "it fails (`AttributeError"),
        (".s", "it has no verdict (`needs cuda`)."),
    ],
)
def test_a_change_that_does_not_come_again_is_not_named(second_history, words):
    bisection = confirmed(".x", second_history)
    assert bisection.boundaries == []
    assert words in text_of(bisection)
    assert "No change was found" not in text_of(bisection)


def test_a_confirmed_change_stands_beside_one_that_is_not():
    bisection = confirmed(".xo", ".x.")
    assert edges(bisection) == [(0, 1)]
    assert "Another change was seen, but not confirmed." in text_of(bisection)
