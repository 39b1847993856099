import json
import queue
import threading

import pytest

from repromatrix.errors import Cancelled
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

    def lines(self):
        return iter(self._lines.get, None)


def test_a_signal_to_the_whole_job_is_not_the_repros_crash():
    cancelled = threading.Event()
    with pytest.raises(Cancelled):
        Link(SignalledCell(cancelled.set), {}, cancelled).run({})


def test_a_signal_to_the_repro_alone_is_reported_as_its_ending():
    link = Link(SignalledCell(lambda: None), {}, threading.Event())
    assert link.run({})["code"] == -15
