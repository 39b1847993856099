"""Each released setting has the same effect on a cell, from the file and from its variable."""

import re

import pytest
from support.released import recorded

CELL = "matrix: {torch: 2.5.1}\n"
VARIABLES = """
    import os
    assert os.environ["REPROMATRIX_CELL"] == "torch2.5.1-cpu"
    assert os.environ["REPROMATRIX_DEVICE"] == "cpu"
    assert os.environ["PASSED"] == "yes-please"
    assert "WITHHELD" not in os.environ
"""


@pytest.fixture(params=["file", "variable"])
def run_with(request):
    """A function that runs a project with these settings, which are written alike in both places."""

    def run(project, settings, matrix=CELL, **variables):
        for name, value in settings.items():
            variable = "REPROMATRIX_" + name.upper().replace("-", "_")
            project.environ.pop(variable, None)
            if request.param == "file":
                matrix += f"{name}: {value}\n"
            else:
                variables[variable] = str(value)
        project.write("matrix.yaml", matrix)
        return project.run(**variables)

    return run


def test_repros_install_passenv_and_pytest_args(cold_project, index, run_with, request):
    project = cold_project
    index.add_torch("2.5.1")
    index.add("helper", "1.0")
    project.write("repro/not_listed.py", "assert False")
    project.write("checks/installed.py", "import helper")
    project.write("checks/variables.py", VARIABLES)
    project.write("checks/test_some.py", "def test_kept(): pass\ndef test_dropped(): assert False")
    settings = {"repros": "checks", "install": "helper", "passenv": "PASSED", "pytest-args": "-k 'not dropped'"}
    report = run_with(project, settings, PASSED="yes-please", WITHHELD="no-thanks")
    expected = {"installed.py": "pass", "variables.py": "pass", "test_kept": "pass"}
    if request.node.callspec.params["run_with"] == "variable":  # the run is partial, and names what it left out
        expected["test_dropped"] = "not-run"
    assert report.outcomes() == expected
    assert report.exit_code == 0


@pytest.mark.parametrize("isolation", ["fork", "fresh", "xdist"])
def test_isolation_is_how_a_test_is_run(project, run_with, isolation):
    project.write("repro/test_one.py", "def test_one(): pass")
    assert run_with(project, {"isolation": isolation}).by_name("isolation") == {"test_one": isolation}


def seconds_until_stopped(project, run_with, timeout):
    project.write("repro/slow.py", "import time\ntime.sleep(100)")
    report = run_with(project, {"timeout": timeout})
    assert report.outcomes() == {"slow.py": "timeout"}
    return float(re.search(r"[\d.]+", report.by_name("message")["slow.py"])[0])


def test_each_spelling_of_a_timeout_stops_a_repro_after_the_same_time(project, run_with):
    for timeout, seconds in recorded("settings")["timeouts"].items():
        assert seconds_until_stopped(project, run_with, timeout) == seconds


def test_memory_stops_a_repro_that_takes_more(project, run_with):
    project.write("repro/greedy.py", "import time\nballast = b'x' * 300 * 2**20\ntime.sleep(30)")
    assert run_with(project, {"memory": "100M"}).outcomes() == {"greedy.py": "crash"}


def test_torch_index_and_cache_say_where_torch_comes_from_and_goes(cold_project, index, run_with, tmp_path):
    index.add_torch("2.5.1")
    index.add_torch("2.5.1", tag="cpu")
    cold_project.write("repro/check.py", "import torch")
    caches = tmp_path / "cache"
    own_build = run_with(cold_project, {"torch-index": f"{index.url}/whl", "cache": caches / "own"})
    default_build = run_with(cold_project, {"torch-index": "none", "cache": caches / "default"})
    assert own_build.cell["observed"]["packages"]["torch"] == "2.5.1+cpu"
    assert default_build.cell["observed"]["packages"]["torch"] == "2.5.1"
    assert {cache.name for cache in caches.iterdir()} == {"own", "default"}


def test_backend_is_what_a_cell_runs_in(project, run_with, backend):
    project.write("repro/check.py", "import torch")
    assert run_with(project, {"backend": backend}).cell["observed"]["backend"] == backend


@pytest.mark.usefixtures("engine")
@pytest.mark.parametrize(("network", "online"), [("true", "pass"), ("false", "fail")])
def test_mounts_and_network_are_what_a_container_sees(project, run_with, tmp_path, network, online):
    (tmp_path / "data").mkdir()
    (tmp_path / "data" / "file").write_text("mounted")
    project.write("repro/mounted.py", "assert open('/data/file').read() == 'mounted'")
    project.write("repro/online.py", "import socket\nassert 'eth0' in dict(socket.if_nameindex()).values()")
    report = run_with(project, {"backend": "docker", "mounts": f"{tmp_path}/data:/data", "network": network})
    assert report.outcomes() == {"mounted.py": "pass", "online.py": online}


@pytest.mark.usefixtures("engine")
def test_pull_never_leaves_an_absent_image_alone(project, index, run_with):
    registry = index.url.removeprefix("http://")  # so that even a wrong pull stays on this machine
    project.write("repro/check.py", "print(1)")
    report = run_with(project, {"backend": "docker", "pull": "never"}, f"matrix: {{image: '{registry}/absent:1'}}\n")
    assert report.cell["status"] == "not-run"
    assert "never" in report.cell["reason"]
    assert index.requests == []
