import threading
from types import SimpleNamespace

import pytest

from repromatrix.run.cell.client import Session
from repromatrix.util.threads import Slots

ENDED = {"began": {}, "code": 0, "stopped": None, "log": "", "forked": True, "used_gpu": True, "seconds": 1.0}
ENDINGS = {"passes": {}, "fails": {"code": 1}, "crashes": {"code": -11}, "hangs": {"stopped": "timeout"}}
WEDGED = {"observation": {"stack": {"unusable": "launch failure"}}}


class SimulatedLink:
    def __init__(self, probed):
        self.probed = probed
        self.kinds = []

    def run(self, job):
        self.kinds.append(job["kind"])
        return {**ENDED, **(self.probed if job["kind"] == "probe" else ENDINGS[job["tests"][0]])}

    def stream(self, job):
        for test in job["tests"]:
            yield {**ENDED, **ENDINGS[test], "test": test, "finding": {"outcome": "pass", "message": ""}}


def session_on(link, gpus=1):
    setup = {"jobs": {"gpus": gpus, "timeout": 5, "memory": 2**30}}
    return Session(link, SimpleNamespace(has_xdist=True), setup, Slots(2, threading.Event()), xdist=True)


def attempt(session, name):
    return session.attempt({"kind": "script", "tests": [name]})[0]


@pytest.mark.parametrize(("culprit", "outcome"), [("crashes", "crash"), ("hangs", "timeout")])
@pytest.mark.parametrize(("probed", "why"), [(WEDGED, "launch failure"), ({"code": -9}, "it no longer answers")])
def test_nothing_is_measured_on_a_wedged_gpu(culprit, outcome, probed, why):
    link = SimulatedLink(probed)
    session = session_on(link)
    assert attempt(session, culprit).outcome == outcome
    later = attempt(session, "passes")
    assert (later.outcome, later.message) == ("error", f"the GPU was left wedged by {culprit}: {why}")
    assert link.kinds == ["script", "probe"]


def test_nor_under_xdist():
    verdicts = session_on(SimulatedLink(WEDGED)).run_under_xdist([], ["crashes", "passes"])
    assert [verdict.outcome for _, verdict in verdicts] == ["crash", "error"]


@pytest.mark.parametrize(
    ("gpus", "probed", "first", "probes"),
    [(1, {"observation": {"stack": {}}}, "crashes", 1), (1, WEDGED, "fails", 0), (0, WEDGED, "crashes", 0)],
)
def test_otherwise_the_cell_goes_on(gpus, probed, first, probes):
    link = SimulatedLink(probed)
    session = session_on(link, gpus)
    attempt(session, first)
    assert attempt(session, "passes").outcome == "pass"
    assert link.kinds.count("probe") == probes
