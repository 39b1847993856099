import pytest
from hypothesis import given
from hypothesis import strategies as st
from packaging.version import Version

from repromatrix.util.versions import parts, sort_key, starts_with


@pytest.mark.parametrize(
    ("text", "expected"),
    [("2.5.1+cu124", (2, 5, 1)), ("2.10", (2, 10)), ("v2.6.0.dev20241201", (2, 6, 0)), ("nightly", ()), ("", ())],
)
def test_parts_are_the_leading_numbers(text, expected):
    assert parts(text) == expected


@pytest.mark.parametrize(
    ("observed", "declared", "met"),
    [
        ("2.5.1+cu124", "2.5", True),
        ("2.10.0", "2.1", False),
        ("12.4", "12.4.1", False),
        ("535.104.05", "535.104.5", True),
        ("2.6.0", "2.6.0rc1", False),
        ("2.6.0rc10", "2.6.0rc1", False),
        ("2.6.0rc1+cpu", "2.6.0rc1", True),
        ("2.6.0a0+df5bbc0", "2.6.0", True),
        ("2.6.0", "latest", False),
    ],
)
def test_a_declared_version_is_met_as_far_as_it_is_written(observed, declared, met):
    assert starts_with(observed, declared) is met


def test_latest_and_nightly_sort_above_every_number():
    ordered = ["2.9.1", "2.10.0rc1", "2.10.0", "99.0", "latest", "nightly"]
    shuffled = ["99.0", "latest", "nightly", "2.10.0", "2.10.0rc1", "2.9.1"]
    assert sorted(shuffled, key=sort_key) == ordered


PART = st.integers(0, 12)
RELEASE = st.builds("{}.{}.{}".format, PART, PART, PART)


@given(st.lists(RELEASE, min_size=5))
def test_releases_sort_as_packaging_sorts_them(releases):
    assert sorted(releases, key=sort_key) == sorted(releases, key=Version)
