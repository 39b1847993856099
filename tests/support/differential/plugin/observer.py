"""A pytest plugin that writes down what plain pytest does, one JSON line at a time, since the process may die."""

import json
import os
from pathlib import Path

import pytest

PROJECT = Path.cwd()
LEFT_OUT = json.loads(os.environ["OBSERVER_LEFT_OUT"])
ONLY = os.environ["OBSERVER_ONLY"]

_ids = {}
_broken_files = set()


def _write(event, name, **details):
    with Path(os.environ["OBSERVER_LOG"]).open("a", encoding="utf-8") as log:
        print(json.dumps({"event": event, "name": name, **details}), file=log)


def _id_of(node):
    _, separator, name = node.nodeid.partition("::")
    return os.path.relpath(node.path, PROJECT) + separator + name


def pytest_collect_file(file_path):
    _write("offered", os.path.relpath(file_path, PROJECT))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report(collector):
    report = yield
    if type(collector) is pytest.Module:
        _write("taken", _id_of(collector))
    if report.failed:
        _broken_files.add(collector.path)
    if not report.passed:
        _write("uncollected", os.path.relpath(collector.path, PROJECT), outcome=report.outcome)
    return report


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(items):
    _ids.update({item.nodeid: _id_of(item) for item in items})
    items[:] = filter(_is_wanted, items)


def _is_wanted(item):
    if item.path in _broken_files:  # pytest would have stopped, had it not been told to go on to the other files
        return False
    return _id_of(item) not in LEFT_OUT and ONLY in ("", _id_of(item))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_protocol(item):
    _write("started", _id_of(item))
    result = yield
    _write("finished", _id_of(item))
    return result


def pytest_runtest_logreport(report):
    if report.nodeid not in _ids:  # this is xdist's controller, and the worker has written it down
        return
    outcome = report.outcome
    if report.skipped and hasattr(report, "wasxfail"):
        outcome = "xfailed"
    elif report.skipped and isinstance(report, pytest.SubtestReport):
        outcome = "passed"
    _write("reported", _ids[report.nodeid], outcome=outcome, text=report.longreprtext)
