import pytest

from repromatrix.triage.issue.patterns import PATTERNS


@pytest.mark.parametrize("pattern", PATTERNS, ids=lambda pattern: pattern.example)
def test_a_pattern_is_the_first_for_its_field_to_fit_its_example(pattern):
    rivals = [rival for rival in PATTERNS if rival.field is pattern.field]
    fitting = [rival for rival in rivals if rival.regex.search(pattern.example)]
    assert fitting[:1] == [pattern]
