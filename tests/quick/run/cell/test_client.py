import threading

import pytest

from repromatrix.incell.wire import JobKind
from repromatrix.run.cell.client import CellClient
from repromatrix.util.threads import Slots

ENDED = {"began": True, "code": 0, "stopped": None, "log": "", "forked": True, "used_gpu": True, "seconds": 1.0}
ENDINGS = {"passes": {}, "fails": {"code": 1}, "crashes": {"code": -11}, "hangs": {"stopped": "timeout"}}
WEDGED = {"observation": {"stack": {"unusable": "launch failure"}}}


class SimulatedLink:
    def __init__(self, probed):
        self.probed = probed
        self.kinds = []

    def run(self, job):
        self.kinds.append(job["kind"])
        if job["kind"] is JobKind.PROBE:
            return {**ENDED, **self.probed}
        return {**ENDED, **ENDINGS[job["tests"][0]]}

    def stream(self, job):
        for test in job["tests"]:
            yield {**ENDED, **ENDINGS[test], "test": test, "finding": {"outcome": "pass", "message": ""}}


def client_on(link, gpus=1):
    defaults = {"gpus": gpus, "timeout": 5, "memory": 2**30}
    return CellClient(link, defaults, Slots(2, threading.Event()))


def attempt(client, name):
    verdict, _ = client.attempt({"kind": JobKind.SCRIPT, "tests": [name]})
    return verdict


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
    verdicts = client_on(SimulatedLink(WEDGED)).run_under_xdist([], ["crashes", "passes"])
    assert [verdict.outcome for _, verdict in verdicts] == ["crash", "error"]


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
