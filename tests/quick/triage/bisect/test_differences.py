"""The search of `bisect --by`, over made-up histories: a letter for each version, and `?` for one that fails."""

import pytest

from repromatrix.incell.wire import By
from repromatrix.triage.bisect.differences import DifferenceSearch, Pair
from repromatrix.triage.bisect.differences_text import paragraph
from repromatrix.triage.compare.comparison import Judgement, Likeness, unclear


def search(history, differ=str.__ne__):
    def compare(before, after):
        letters = {version: history[int(version)] for version in (before, after)}
        if obstacles := {version: "it did not pass" for version, letter in letters.items() if letter == "?"}:
            return Pair(before, after, unclear("it did not pass"), obstacles)
        return Pair(before, after, Judgement(Likeness.DIFFERS if differ(*letters.values()) else Likeness.SAME))

    versions = [str(number) for number in range(len(history))]
    return DifferenceSearch(versions, compare, is_cached=lambda version: False, unavailable={}).run()


def changes(found):
    return [(change.pair.before, *change.unjudged, change.pair.after) for change in found.changes]


@pytest.mark.parametrize(
    ("history", "expected"),
    [
        ("aaaaabbb", [("4", "5")]),
        ("aabbbbcc", [("1", "2"), ("5", "6")]),
        ("?aa??bb?", [("2", "3", "4", "5")]),
        ("????", []),
    ],
)
def test_each_change_is_found(history, expected):
    assert changes(search(history)) == expected


def test_nothing_is_searched_unless_the_ends_differ():
    found = search("abbbba")
    assert [(pair.before, pair.after) for pair in found.tried] == [("0", "5")]
    assert "No change was found" in paragraph(found, "a.py", "torch", By.TIME)


def test_a_gradual_change_blames_no_single_version():
    assert changes(search("abc", lambda one, other: (one, other) == ("a", "c"))) == [("0", "1", "2")]


def test_a_difference_that_does_not_show_again_is_not_named():
    answers = iter([True, False])
    found = search("ab", lambda *_: next(answers))
    assert not found.changes
    assert "did not show again" in paragraph(found, "a.py", "torch", By.TIME)
