"""The search of `shrink`, with candidates that run in this process."""

from repromatrix.triage.shrink import Shrinker, normalised

BURIED = normalised("""
import json, math

def unrelated(count):
    return [math.sqrt(number) for number in range(count)]

table = {"roots": unrelated(4)}
sizes = [3, 0]
text = json.dumps(table)
for size in sizes:
    len(text)
    share = 12 / size
""")


def divides_by_zero(code):
    try:
        exec(code, {})
    except Exception as error:
        return isinstance(error, ZeroDivisionError)
    return False


def test_only_the_bug_is_left_in_its_authors_words():
    shrinker = Shrinker(BURIED, divides_by_zero)
    shrinker.run(60)
    assert shrinker.is_finished
    assert shrinker.accepted[-1] == "sizes = [0]\nfor size in sizes:\n    12 / size"


def test_a_line_that_must_stay_does():
    shrinker = Shrinker(BURIED, divides_by_zero, kept_lines=frozenset({"share = 12 / size"}))
    shrinker.run(60)
    assert shrinker.accepted[-1].endswith("share = 12 / size")


def test_out_of_time_the_start_is_the_best():
    shrinker = Shrinker(BURIED, divides_by_zero)
    shrinker.run(-1)
    assert (shrinker.accepted, shrinker.is_finished) == ([BURIED], False)
