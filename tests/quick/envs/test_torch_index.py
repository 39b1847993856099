import contextlib
import platform
from types import SimpleNamespace

import pytest
from support.simulated.index import StandInIndex

from repromatrix.envs import download
from repromatrix.envs.torch_index import TorchFinder
from repromatrix.errors import CellError, CellUnavailable
from repromatrix.matrix.normalise import make_cell

SIMULATED_UV = SimpleNamespace(newest=lambda requirement, python: "2.5.1")
NIGHTLY = "2.11.0.dev20260101"


@pytest.fixture(scope="module")
def index():
    with contextlib.closing(StandInIndex()) as index, pytest.MonkeyPatch.context() as patch:
        patch.setenv("no_proxy", "127.0.0.1")
        patch.setattr(download, "_BACKOFF_SECONDS", 0)
        index.add_torch("2.5.1", tag="cpu")
        index.add_torch("2.5.0", tag="cu118")
        index.add_torch("2.5.1", tag="cu118")
        index.add_torch("2.6.0", tag="rocm6.2.4")
        index.add_torch(NIGHTLY, tag="cpu", channel="whl/nightly")
        index.faults["/broken"] = 500
        index.faults["/proxied"] = 403
        yield index


def offers(torch_index, declared):
    """Return the version of each offer, and its folder on the torch index."""
    finder = TorchFinder(SIMULATED_UV, torch_index)
    pairs = []
    for offer in finder.offers(make_cell(declared), "3.11", "python"):
        folder = offer.index.removeprefix(torch_index) if offer.index else None
        pairs.append((offer.version, folder))
    return pairs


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
def test_torch_is_offered_from_its_own_index_first(index, declared, expected):
    assert offers(f"{index.url}/whl", declared) == expected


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
        offers(None, declared)
    with pytest.raises(CellUnavailable, match=f"the torch index has no.*{why}"):
        offers(f"{index.url}/empty", declared)
    with pytest.raises(CellError, match=f"answered 500.*{why}"):
        offers(f"{index.url}/broken", declared)
    with pytest.raises(CellError, match=f"refused the request, with 403.*{why}"):
        offers(f"{index.url}/proxied", declared)


def test_a_broken_torch_index_falls_back_where_the_default_wheel_will_do(index):
    assert offers(f"{index.url}/broken", {"torch": "2.5.1", "cuda": "12.4"}) == [("2.5.1", None)]


def test_trouble_costs_only_the_cell_that_met_it(index):
    finder = TorchFinder(SIMULATED_UV, f"{index.url}/whl")
    cell = make_cell({"torch": "2.5.1"})
    index.faults["/whl/cpu"] = [503] * 4
    first = next(finder.offers(cell, "3.11", "python"))
    assert first.index is None
    assert "answered 503" in first.passed_over
    assert next(finder.offers(cell, "3.11", "python")).version == "2.5.1+cpu"


@pytest.mark.parametrize("declared", [{"cuda": "12.4"}, {"gpus": "1"}])
def test_on_aarch64_an_older_default_wheel_serves_no_gpu_cell(index, monkeypatch, declared):
    monkeypatch.setattr(platform, "machine", lambda: "aarch64")
    with pytest.raises(CellUnavailable, match=r"torch 2\.5\.1 has no CUDA on aarch64"):
        offers(f"{index.url}/whl", {"torch": "2.5.1", **declared})
    assert offers(None, {"torch": "2.11.0", "cuda": "13.0"}) == [("2.11.0", None)]


def test_the_ancient_wheel_in_every_folder_is_none_of_its_builds(index):
    finder = TorchFinder(SIMULATED_UV, f"{index.url}/whl")
    assert finder.versions_on(f"{index.url}/whl/cu118", "torchvision", "3.11") == []
