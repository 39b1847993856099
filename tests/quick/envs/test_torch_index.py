import contextlib
from types import SimpleNamespace

import pytest
from support.simulated.index import StandInIndex

from repromatrix.envs.torch_index import TorchFinder
from repromatrix.errors import CellError, CellUnavailable
from repromatrix.matrix.normalise import make_cell

SIMULATED_UV = SimpleNamespace(newest=lambda requirement, python: "2.5.1")
NIGHTLY = "2.11.0.dev20260101"


@pytest.fixture(scope="module")
def index():
    with contextlib.closing(StandInIndex()) as index, pytest.MonkeyPatch.context() as patch:
        patch.setenv("no_proxy", "127.0.0.1")
        for version, tag in [("2.5.1", "cpu"), ("2.5.0", "cu118"), ("2.5.1", "cu118"), ("2.6.0", "rocm6.2.4")]:
            index.add_torch(version, tag=tag)
        index.add_torch(NIGHTLY, tag="cpu", channel="whl/nightly")
        index.faults["/broken"] = 500
        yield index


def sources(torch_index, declared):
    found = TorchFinder(SIMULATED_UV, torch_index).offers(make_cell(declared), "3.11", "python")
    return [(one.version, one.index and one.index.removeprefix(torch_index)) for one in found]


@pytest.mark.parametrize(
    ("declared", "expected"),
    [
        ({"torch": "2.5.1"}, [("2.5.1+cpu", "/cpu"), ("2.5.1", None)]),
        ({"torch": "2.5.0", "cuda": "11.8"}, [("2.5.0+cu118", "/cu118")]),
        ({"torch": "2.5", "cuda": "11.8"}, [("2.5.1+cu118", "/cu118")]),
        ({"torch": "2.5.1", "cuda": "12.4"}, [("2.5.1", None)]),
        ({"torch": "2.6.0", "rocm": "6.2.4"}, [("2.6.0+rocm6.2.4", "/rocm6.2.4")]),
        ({"torch": "2.6.0", "rocm": "6.2"}, [("2.6.0+rocm6.2.4", "/rocm6.2.4")]),
        ({"torch": "nightly"}, [(f"{NIGHTLY}+cpu", "/nightly/cpu")]),
    ],
)
def test_where_torch_comes_from(index, declared, expected):
    assert sources(f"{index.url}/whl", declared) == expected


@pytest.mark.parametrize(
    ("declared", "why"),
    [
        ({"torch": "2.5.1", "cuda": "11.8"}, r"built for CUDA 12\.4, not 11\.8"),
        ({"torch": "latest", "cuda": "11.8"}, r"built for CUDA 12\.4, not 11\.8"),
        ({"torch": "2.6.0", "rocm": "6.2.4"}, "no ROCm builds"),
        ({"torch": "nightly"}, "no nightlies"),
    ],
)
def test_the_default_index_never_stands_in_for_another_build(index, declared, why):
    with pytest.raises(CellUnavailable, match=f"torch-index is none.*{why}"):
        sources(None, declared)
    with pytest.raises(CellUnavailable, match=f"the torch index has no.*{why}"):
        sources(f"{index.url}/empty", declared)
    with pytest.raises(CellError, match=f"answered 500.*{why}"):
        sources(f"{index.url}/broken", declared)


def test_a_broken_torch_index_falls_back_where_the_default_wheel_will_do(index):
    assert sources(f"{index.url}/broken", {"torch": "2.5.1", "cuda": "12.4"}) == [("2.5.1", None)]
