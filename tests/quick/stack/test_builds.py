import pytest

from repromatrix.matrix.normalise import make_cell
from repromatrix.stack import builds


@pytest.mark.parametrize(
    ("declared", "reason"),
    [
        ({"torch": "2.3.1", "cuda": "12.4"}, "torch 2.3.1 has no CUDA 12.4 build; it has 11.8 and 12.1"),
        ({"torch": "1.12.1", "cuda": "11.4"}, "torch 1.12.1 has no CUDA 11.4 build; it has 10.2, 11.3 and 11.6"),
        ({"torch": "2.10", "cuda": "12.1"}, "torch 2.10 has no CUDA 12.1 build; it has 12.6, 12.8, 12.9 and 13.0"),
        ({"torch": "2.9.1", "cuda": "12.9"}, None),
        ({"torch": "2.14.1", "rocm": "7.1"}, "torch 2.14.1 has no ROCm 7.1 build; it has 7.2 and 7.14"),
        ({"torch": "2.1.2", "python": "3.12.1"}, "torch 2.1.2 has no Python 3.12 build; it has 3.8 to 3.11"),
        ({"torch": "2.5.7"}, "there is no torch 2.5.7; 2.5 has 2.5.0 and 2.5.1"),
        ({"torch": "2.1", "cuda": "12.1", "python": "3.10"}, None),
        ({"torch": "2.6.0", "rocm": "6.2"}, None),
        ({"torch": "2.3.1", "cuda": "12.4", "interpreter": "/from/source"}, None),
        ({"torch": "2.3.1", "cuda": "12.4", "image": "from-source"}, None),
        ({"torch": "99.0.0", "cuda": "14.1", "python": "3.30"}, None),
        ({"torch": "nightly", "cuda": "14.1"}, None),
        ({"rocm": "6.0.3"}, None),
    ],
)
def test_a_build_that_does_not_exist_gets_its_reason(declared, reason):
    assert builds.why_no_build(make_cell(declared)) == reason


def test_a_patch_newer_than_the_data_is_tried():
    newest_minor, _, _ = builds.releases()[-1].rpartition(".")
    cell = make_cell({"torch": f"{newest_minor}.9"})
    assert builds.why_no_build(cell) is None


@pytest.mark.parametrize(
    ("declared", "tag"),
    [
        ({"torch": "2.5.1"}, "cpu"),
        ({"torch": "2.5.1", "gpus": "1"}, None),
        ({"torch": "2.5.1", "cuda": "12.4.1"}, "cu124"),
        ({"torch": "2.5.1", "cuda": "12"}, "cu124"),
        ({"torch": "2.5.1", "rocm": "6.2.0"}, "rocm6.2"),
        ({"torch": "2.6", "rocm": "6.2"}, "rocm6.2.4"),
        ({"torch": "latest", "rocm": "7.14"}, "rocm7.14"),
    ],
)
def test_the_build_tag_is_spelt_as_on_the_index(declared, tag):
    assert builds.build_tag(make_cell(declared)) == tag


def test_releases_are_sorted_by_number():
    releases = builds.releases()
    start = releases.index("2.9.0")
    assert releases[start : start + 3] == ["2.9.0", "2.9.1", "2.10.0"]


def test_the_pythons_of_a_release_are_known_unless_it_floats():
    assert builds.pythons_for("2.5") == ["3.9", "3.10", "3.11", "3.12", "3.13"]
    assert builds.pythons_for("latest") is None


@pytest.mark.parametrize(
    ("torch", "cuda"),
    [
        ("2.1", "12.1"),
        ("2.10.0", "12.8"),
        ("2.11.0", "13.0"),
        ("99.0", None),
    ],
)
def test_the_cuda_of_the_default_wheel_is_known_for_past_releases(torch, cuda):
    assert builds.default_index_cuda(torch) == cuda


@pytest.mark.parametrize(
    ("torch", "requirements"),
    [
        ("2.1.2", ["numpy<2", "setuptools<70"]),
        ("2.2.2", ["numpy<2", "setuptools"]),
        ("2.3", ["numpy", "setuptools"]),
        ("2.10.0+cpu", ["numpy", "setuptools"]),
    ],
)
def test_only_an_old_torch_needs_an_old_numpy_or_setuptools(torch, requirements):
    assert builds.undeclared_requirements(torch) == requirements


def test_each_default_wheel_is_a_listed_build_and_each_build_has_a_driver_floor():
    described = [release for release in builds.releases() if builds.builds_of(release, "cuda")]
    assert described
    for release in described:
        cuda_builds = builds.builds_of(release, "cuda")
        assert builds.default_index_cuda(release) in cuda_builds
        assert all(builds.driver_floor(cuda) for cuda in cuda_builds)
