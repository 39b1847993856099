import threading

import pytest

from repromatrix.incell.wire import JobKind
from repromatrix.run.cell.client import CellClient
from repromatrix.util.threads import Slots

ENDED = {"began": True, "code": 0, "stopped": None, "log": "", "forked": True, "used_gpu": True, "seconds": 1.0}
ENDINGS = {
    "passes": {},
    "fails": {"code": 1},
    "crashes": {"code": -11},
    "hangs": {"stopped": "timeout"},
    "passes with a port": {"ports": [29500]},
    "fails with a port": {"code": 1, "ports": [29500]},
    "cannot bind": {"code": 1, "log": "errno: 98 - Address already in use"},
}
WEDGED = {"observation": {"stack": {"unusable": "launch failure"}}}


class SimulatedLink:
    can_fork = True

    def __init__(self, probed):
        self.probed = probed
        self.kinds = []

    def run(self, job):
        self.kinds.append(job["kind"])
        return {**ENDED, **self.probed}

    def stream(self, job):
        self.kinds.append(job["kind"])
        if job["kind"] is JobKind.SCRIPT:
            yield {**ENDED, **ENDINGS[job["paths"][0]]}
            return
        for test in job["tests"]:
            yield {**ENDED, **ENDINGS[test], "test": test, "finding": {"outcome": "pass", "message": ""}}


def client_on(link, gpus=1, slots=2):
    setup = {
        "environ": {},
        "jobs": {"gpus": gpus, "timeout": 5, "memory": 2**30, "pytest_args": [], "compared_by": None},
    }
    return CellClient(link, setup, Slots(slots, threading.Event()), threading.Event())


def attempt(client, name):
    (ending,) = client.run({"kind": JobKind.SCRIPT, "paths": [name]}, name)
    return ending.verdict


@pytest.mark.parametrize(("culprit", "outcome"), [("crashes", "crash"), ("hangs", "timeout")])
@pytest.mark.parametrize(("probed", "why"), [(WEDGED, "launch failure"), ({"code": -9}, "it no longer answers")])
def test_nothing_is_measured_on_a_wedged_gpu(culprit, outcome, probed, why):
    link = SimulatedLink(probed)
    client = client_on(link)
    assert attempt(client, culprit).outcome == outcome
    later = attempt(client, "passes")
    assert (later.outcome, later.message) == ("error", f"the GPU was left wedged by {culprit}: {why}")
    assert link.kinds == ["script", "probe"]


def test_a_test_after_the_gpu_was_wedged_is_an_error_under_xdist():
    endings = client_on(SimulatedLink(WEDGED)).stream({"kind": JobKind.XDIST, "tests": ["crashes", "passes"]}, "suite")
    assert [ending.verdict.outcome for ending in endings] == ["crash", "error"]


@pytest.mark.parametrize(
    ("gpus", "probed", "first", "probes"),
    [(1, {"observation": {"stack": {}}}, "crashes", 1), (1, WEDGED, "fails", 0), (0, WEDGED, "crashes", 0)],
)
def test_a_cell_whose_gpu_is_not_wedged_goes_on(gpus, probed, first, probes):
    link = SimulatedLink(probed)
    client = client_on(link, gpus)
    attempt(client, first)
    assert attempt(client, "passes").outcome == "pass"
    assert link.kinds.count("probe") == probes


@pytest.mark.parametrize(
    ("name", "slots", "jobs"),
    [
        ("fails with a port", 2, 2),
        ("cannot bind", 2, 2),
        ("cannot bind", 1, 1),
        ("passes with a port", 2, 1),
        ("fails", 2, 1),
    ],
)
def test_only_a_repro_that_may_have_lost_its_port_runs_again(name, slots, jobs):
    link = SimulatedLink({})
    verdict = attempt(client_on(link, gpus=0, slots=slots), name)
    assert len(link.kinds) == jobs
    assert ("run again alone" in verdict.log) == (jobs == 2)
