import logging
import re
from concurrent.futures import ThreadPoolExecutor

import pytest

from repromatrix.util import patterns
from repromatrix.util.patterns import Pattern

SENTENCE = "Expected all tensors to be on the same device but found at least two devices!"


@pytest.fixture(autouse=True)
def _small_reserve(monkeypatch):
    monkeypatch.setattr(patterns, "SECONDS_IN_RESERVE", 0.05)
    monkeypatch.setattr(logging.getLogger("repromatrix"), "propagate", True)  # any earlier command has turned it off


def pattern_of(expression):
    return Pattern(expression, "the pattern", "it is not found")


@pytest.mark.parametrize(
    ("expression", "text"),
    [
        (r"(\w+ ?)+ out of memory", SENTENCE),
        (r"(a+)+$", "a" * 60 + "!"),
        (r"(a|aa)+$", "a" * 90 + "!"),
        (r"(a*)*\1b", "a" * 60),
        (r"(?=(a+)+b)", "a" * 60),
        (r".*.*.*.*.*.*x", "a" * 2000),
        (r"\s*x", " " * 1_000_000),
        ("(|)" * 60 + "(?!)", ""),
    ],
    ids=["words", "nested", "overlapping", "reference", "lookahead", "polynomial", "long text", "empty text"],
)
def test_a_catastrophic_search_is_stopped_in_a_worker_thread(expression, text, caplog):
    pattern = pattern_of(expression)
    with ThreadPoolExecutor() as pool:
        assert pool.submit(pattern.found_in, text).result() is False
    assert pattern.too_slow_for(text)
    assert "the pattern takes too long on a message, so it is not found" in caplog.text


def test_patterns_mean_what_re_says_from_many_threads():
    expressions = [r"(?i)straße", r"^b$", r"(?m)^b$", r"(?<=a)\n", r"(\w)\1", "x{e<=1}", r"\udcff", r"\d", r"(?a)\d"]
    texts = ["STRAßE", "a\nb\n", "oo", "x{e<=1}", "y", "\udcff", "٣", "\0", ""]

    def answers(expression):
        pattern = pattern_of(expression)
        return [pattern.found_in(text) for text in texts]

    with ThreadPoolExecutor(4) as pool:
        for expression, given in zip(expressions, pool.map(answers, expressions), strict=True):
            assert given == [bool(re.search(expression, text)) for text in texts]


def test_a_pattern_that_was_stopped_is_still_found_where_it_is_quick():
    pattern = pattern_of(r"(\w+ ?)+ out of memory")
    assert not pattern.found_in(SENTENCE)
    assert pattern.found_in("CUDA out of memory")


def test_thousands_of_slow_messages_cost_a_few_short_searches(monkeypatch, caplog):
    limits = []

    def never_ends(expression, text, seconds):
        limits.append(seconds)

    monkeypatch.setattr(patterns._searcher, "search", never_ends)
    pattern = pattern_of("a")
    assert not any(pattern.found_in(str(number)) for number in range(5000))
    assert limits[1:] == [patterns.SECONDS_FOR_EACH] * (patterns.MOST_OVERRUNS - 1)
    assert len(set(caplog.messages)) == 2


def test_searches_that_end_just_in_time_use_up_the_reserve(monkeypatch):
    limits = []

    def ends_just_in_time(expression, text, seconds):
        limits.append(seconds)
        return patterns._Reply(True, seconds)

    monkeypatch.setattr(patterns._searcher, "search", ends_just_in_time)
    pattern = pattern_of("a")
    assert pattern.found_in("first")
    assert pattern.found_in("second")
    assert limits[1] == pytest.approx(patterns.SECONDS_FOR_EACH)
