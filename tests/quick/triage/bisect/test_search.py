import math
import random
import re
from itertools import pairwise

import pytest
from support.planted_runs import cell, result

from repromatrix.results.records import CellRecord
from repromatrix.triage.bisect.search import Search
from repromatrix.triage.bisect.text import paragraph
from repromatrix.triage.bisect.trials import Trial

SAYS = {
    ".": ("pass", ""),
    "x": ("fail", "exit status 2"),
    "o": ("fail", "AttributeError: no such function"),
    "f": ("flaky", "exit status 2"),
    "e": ("error", "ModuleNotFoundError: no einops"),
    "s": ("skip", "needs cuda"),
}


def search(history, *, cached=(), match=None, **more):
    """One letter for each of the releases 2.0.0, 2.1.0 and so on; `?` cannot be installed."""

    def run(version):
        letter = history[int(version.split(".")[1])]
        if letter == "?":
            return Trial(version, CellRecord(version, {}, "error", f"no wheel for torch {version}"))
        record = cell(torch=version)
        return Trial(version, record, [result(record, *SAYS[letter])])

    versions = [f"2.{minor}.0" for minor in range(len(history))]
    is_cached = {versions[index] for index in cached}.__contains__
    return Search(versions, run, is_cached=is_cached, match=re.compile(match) if match else None, **more)


def minor(step):
    return int(step.version.split(".")[1])


def edges(found):
    return [(minor(change.before), minor(change.after)) for change in found.changes]


def text(found):
    return paragraph(found, "bug.py", "torch")


def test_a_break_with_its_paragraph():
    found = search("...xx").between_ends()
    assert [minor(step) for step in found.tried[:2]] == [0, 4]
    assert found.as_json()["changes"] == [
        {"before": "2.2.0", "after": "2.3.0", "from": "pass", "to": "fail", "unjudged": []}
    ]
    assert "Broke: it passes with torch 2.2.0 and fails with torch 2.3.0 (`exit status 2`)." in text(found)
    assert "https://github.com/pytorch/pytorch/compare/v2.2.0...v2.3.0" in text(found)


@pytest.mark.parametrize("size", [2, 3, 4, 5, 8, 9, 16, 17, 33])
def test_one_change_either_way_stays_within_its_budget_whatever_is_cached(size):
    chance = random.Random(size)
    for at in range(1, size):
        for old, new in (".x", "x."):
            cached = chance.sample(range(size), chance.choice([0, size // 3]))
            found = search(old * at + new * (size - at), cached=cached).between_ends()
            assert edges(found) == [(at - 1, at)]
            assert sum(minor(step) not in cached for step in found.tried) <= math.ceil(math.log2(size)) + 2


def test_cached_versions_are_tried_before_any_is_built():
    found = search("..." + "x" * 20, cached=[2, 3]).between_ends()
    assert sorted(map(minor, found.tried)) == [0, 2, 3, 22]


def test_outward_stops_at_a_cached_version_that_settles_it():
    found = search(".xxx....", cached=[4]).outward_from("2.1.0")
    assert sorted(map(minor, found.tried)) == [0, 1, 2, 3, 4]


def test_equal_ends_build_nothing_more_and_claim_nothing_between():
    found = search("..xx..").between_ends()
    assert (edges(found), len(found.tried)) == ([], 2)
    assert "passes with torch 2.0.0 and 2.5.0. Tried 2.0.0 and 2.5.0; no other version was run." in text(found)


def test_two_failures_are_kept_apart():
    found = search("oooxxxx..").between_ends()
    assert edges(found) == [(2, 3), (6, 7)]
    assert "fails differently with torch 2.3.0" in text(found)


@pytest.mark.parametrize(
    ("history", "match", "expected"),
    [
        ("oooxxxx..", "Attribute", [(2, 3)]),
        ("oooxxxx..", "status 2", [(2, 3), (6, 7)]),
        ("....o..xx", "status 2", [(6, 7)]),
        ("oooo.....", "status 2", []),
    ],
)
def test_match_names_the_bug(history, match, expected):
    found = search(history, match=match).between_ends()
    assert edges(found) == expected
    assert ("No failure matched" in text(found)) == (not expected)


def test_a_flaky_version_has_the_bug():
    assert edges(search("..fxfx").between_ends()) == [(1, 2)]


def test_versions_without_a_verdict_widen_the_answer():
    found = search("...?sxx", unavailable={"2.2.0": "no cu118 build"}).between_ends()
    assert edges(found) == [(1, 5)]
    assert "2.2.0" not in [step.version for step in found.tried]
    assert "So the change came in 2.2.0, 2.3.0, 2.4.0 or 2.5.0." in text(found)
    assert "no cu118 build" in text(found)


def test_a_repro_that_cannot_be_judged_does_not_build_every_release():
    found = search("e" * 30).between_ends()
    assert len(found.tried) == 3
    assert "could not be judged" in text(found) and "no einops" in text(found)


def test_outward_says_where_an_edge_is_open():
    found = search("???xxxx..").outward_from("2.5.0")
    assert edges(found) == [(6, 7)]
    assert "already fails with torch 2.3.0, the oldest judged" in text(found)


def test_outward_does_not_take_an_older_failure_for_the_bug():
    found = search("..oooxxx..").outward_from("2.6.0")
    assert edges(found) == [(4, 5), (7, 8)]
    assert "2.4.0 is not the same bug" in text(found)


@pytest.mark.parametrize("letter", ".?e")
def test_outward_stops_when_the_bad_version_is_not_bad(letter):
    found = search(f"x{letter}x").outward_from("2.1.0")
    assert (edges(found), len(found.tried)) == ([], 1)


@pytest.mark.parametrize("seed", range(4))
def test_planted_edges_are_found_as_closely_as_the_holes_allow(seed):
    chance = random.Random(seed)
    for _ in range(60):
        lengths = [chance.randint(1, 9) for _ in range(3)]
        letters = chance.choice([".xx", "xx.", "ox.", ".x."])
        whole = "".join(letter * length for letter, length in zip(letters, lengths, strict=True))
        history = "".join(chance.choice("?s") if chance.random() < 0.25 else letter for letter in whole)
        judged = [index for index, letter in enumerate(history) if letter not in "?s"]
        true = [(low, high) for low, high in pairwise(judged) if history[low] != history[high]]
        if judged and history[judged[0]] != history[judged[-1]]:
            assert edges(search(history).between_ends()) == true, history
        if "x" in history:
            bad = chance.choice([index for index in judged if history[index] == "x"])
            found = search(history, cached=chance.sample(range(len(history)), 2)).outward_from(f"2.{bad}.0")
            assert set(edges(found)) <= set(true), history
            for low, high in set(true) - set(edges(found)):  # missed only behind an end that cannot be judged
                if "x" in (history[low], history[high]):
                    assert history[0 if high <= bad else -1] in "?s", history
                    assert "No verdict" in text(found)


def trials(**by_version):
    return Search(list(by_version), lambda version: Trial(version, *by_version[version])).between_ends()


def test_a_version_that_skips_the_failing_case_does_not_pass():
    def suite(outcome):
        record = cell(torch=outcome)
        return record, [result(record, "pass", repro="t.py::a"), result(record, outcome, repro="t.py::b")]

    (change,) = trials(a=suite("skip"), b=suite("pass"), c=suite("skip"), d=suite("fail")).changes
    assert (change.before.version, change.after.version) == ("b", "d")


def test_a_pass_that_did_not_open_the_gpu_is_no_good_end():
    gpu = cell(driver="535.1")
    assert not trials(a=(gpu, [result(gpu, "pass", used_gpu=False)]), b=(gpu, [result(gpu, "fail")])).changes


def test_another_flavour_is_stepped_around_and_a_moving_build_is_named():
    def built(build, outcome):
        record = cell(build=build)
        return record, [result(record, outcome)]

    found = trials(a=built("cu121", "pass"), b=built("cpu", "pass"), c=built("cu124", "fail"))
    assert [step.version for step in found.changes[0].unjudged] == ["b"]
    assert "Build (cu121 to cu124) changed at the same step" in text(found)
