"""The planner, against a loopback index that knows better than our data."""

import contextlib
import threading

import pytest
from support.simulated.index import StandInIndex

from repromatrix.fleet.github import make_shards
from repromatrix.fleet.runners import HOSTED
from repromatrix.matrix.normalise import make_cell
from repromatrix.run.inputs import read_inputs
from repromatrix.run.planner import Planner
from repromatrix.run.tools import make_tools

UNKNOWN_TO_OUR_DATA = {"torch": "2.5.1", "cuda": "12.6"}


@pytest.fixture(scope="module")
def index():
    with contextlib.closing(StandInIndex()) as index:
        index.add_torch("2.5.1", tag="cu126", python="3.12")
        index.add_torch("2.5.1", tag="rocm6.2", python="3.9")
        yield index


@pytest.fixture
def new_planner(index, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setenv("REPROMATRIX_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("REPROMATRIX_TORCH_INDEX", f"{index.url}/whl")
    (tmp_path / "matrix.yaml").write_text("matrix: {torch: 2.5.1}")
    inputs = read_inputs(None, {}, blocks=None, needs_repros=False)
    index.faults.clear()
    return lambda **options: Planner(inputs.settings, make_tools(inputs, threading.Event()), **options)


@pytest.mark.parametrize(
    ("declared", "exists"),
    [
        (UNKNOWN_TO_OUR_DATA, True),
        ({**UNKNOWN_TO_OUR_DATA, "python": "3.12"}, True),
        ({**UNKNOWN_TO_OUR_DATA, "python": "3.11"}, False),
        ({"torch": "2.5.1", "cuda": "12.8"}, False),
    ],
)
def test_the_index_says_which_builds_exist(new_planner, declared, exists):
    reason = new_planner().published.why_no_build(make_cell(declared))
    assert (reason is None) == exists


def test_without_an_answer_our_data_explains(new_planner, index):
    index.faults["/"] = 403
    reason = new_planner().published.why_no_build(make_cell(UNKNOWN_TO_OUR_DATA))
    assert reason == "torch 2.5.1 has no CUDA 12.6 build; it has 11.8, 12.1 and 12.4"


def test_an_answer_serves_a_node_that_may_not_ask(new_planner, index):
    cell = make_cell(UNKNOWN_TO_OUR_DATA)
    assert new_planner(offline=True).published.why_no_build(cell)
    new_planner().published.why_no_build(cell)
    index.requests.clear()
    assert new_planner(offline=True).published.why_no_build(cell) is None
    assert index.requests == []


def test_the_default_python_is_one_that_the_build_has(new_planner):
    cell = make_cell({"torch": "2.5.1", "rocm": "6.2"})
    assert new_planner().place(cell, "local").python_version == "3.9"


def test_no_shard_takes_a_build_that_does_not_exist(new_planner):
    cell = make_cell({"torch": "2.5.7"})
    shards, unrouted = make_shards([cell], HOSTED, new_planner().published.why_no_build)
    assert shards == []
    assert unrouted[cell.id].startswith("there is no torch 2.5.7")
