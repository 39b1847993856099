import json
import queue
import threading

import pytest

from repromatrix.errors import BackendFailed, Cancelled
from repromatrix.run.cell import link
from repromatrix.run.cell.link import Link


class SignalledCell:
    """Its repro dies of SIGTERM, and `then` is called just after."""

    def __init__(self, then):
        self._then = then
        self._lines = queue.SimpleQueue()

    def send(self, data):
        if "id" in json.loads(data):
            self._lines.put(json.dumps({"job": 0, "ended": True, "code": -15, "stopped": None}).encode())
            self._lines.put(None)
            threading.Timer(0.05, self._then).start()

    def errors(self):
        return ""

    def lines(self):
        return iter(self._lines.get, None)


def test_a_signal_to_the_whole_job_is_not_the_repros_crash():
    cancelled = threading.Event()
    with pytest.raises(Cancelled):
        Link(SignalledCell(cancelled.set), {}, cancelled).run({})


def test_a_signal_to_the_repro_alone_is_reported_as_its_ending():
    assert Link(SignalledCell(lambda: None), {}, threading.Event()).run({})["code"] == -15


def test_a_cell_that_stays_silent_is_not_awaited_for_ever(monkeypatch):
    monkeypatch.setattr(link, "LONGEST_START_SECONDS", 0)
    with pytest.raises(BackendFailed, match="did not start in docker: it gave no answer"):
        Link(SignalledCell(lambda: None), {}, threading.Event()).wait_until_ready("docker")
