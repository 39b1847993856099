import random

import pytest
from packaging.version import Version

from repromatrix.util.versions import parts, sort_key, starts_with


@pytest.mark.parametrize(
    ("text", "expected"),
    [("2.5.1+cu124", (2, 5, 1)), ("2.10", (2, 10)), ("v2.6.0.dev20241201", (2, 6, 0)), ("nightly", ()), ("", ())],
)
def test_parts(text, expected):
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
def test_starts_with(observed, declared, met):
    assert starts_with(observed, declared) is met


def test_latest_and_nightly_sort_above_every_number():
    ordered = ["2.9.1", "2.10.0rc1", "2.10.0", "99.0", "latest", "nightly"]
    assert sorted(ordered[3:] + ordered[2::-1], key=sort_key) == ordered


def test_releases_sort_as_packaging_sorts_them():
    rng = random.Random(1)
    releases = [".".join(str(rng.randrange(13)) for _ in range(3)) for _ in range(500)]
    assert sorted(releases, key=sort_key) == sorted(releases, key=Version)
