"""Where a cell's packages come from, and what the cache keeps."""

import json
import socket
import subprocess
import time
import venv
from pathlib import Path

import pytest
from support.installable import write_installable

from repromatrix.envs.pythons import RUNNING


@pytest.fixture
def project(cold_project):
    cold_project.write("repro/imports.py", "import torch")
    return cold_project


@pytest.fixture
def closed_port():
    """An address, "host:port", that refuses connections."""
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        _, port = unused.getsockname()
        yield f"127.0.0.1:{port}"


def observed_torch(report):
    return {cell_id: cell["observed"].get("torch") for cell_id, cell in report.cells.items()}


def statuses(report):
    return [cell["status"] for cell in report.cells.values()]


def make_interpreter(folder, torch):
    """Make a virtual environment with a simulated torch and no pytest, and return its Python."""
    venv.create(folder)
    [site_packages] = folder.glob("lib/*/site-packages")
    (site_packages / "torch.py").write_text(f"__version__ = {torch!r}")
    return folder / "bin" / "python"


def test_torch_comes_from_its_own_index_and_a_warm_run_asks_none(project, index):
    for version in ("2.5.0", "2.5.1", "2.6.0"):
        index.add_torch(version, tag="cpu")
        index.add_torch(version, cuda="12.4")
    index.add_torch("2.3.1", cuda="12.1")
    index.add_torch("2.17.0.dev20251201", tag="cpu", channel="whl/nightly")
    own_index = {"REPROMATRIX_TORCH_INDEX": f"{index.url}/whl"}
    report = project.run("--torch", "2.3.1,2.5,2.5.0,latest,nightly", expect=0, **own_index)
    assert observed_torch(report) == {
        "torch2.3.1-cpu": "2.3.1+cu121",  # only the default index has it
        "torch2.5-cpu": "2.5.1+cpu",
        "torch2.5.0-cpu": "2.5.0+cpu",
        "torch-latest-cpu": "2.6.0+cpu",
        "torch-nightly-cpu": "2.17.0.dev20251201+cpu",
    }
    assert "stale nightly, built on 2025-12-01" in report.cells["torch-nightly-cpu"]["warnings"][0]
    index.requests.clear()
    project.run("--torch", "2.5.0", expect=0, **own_index)
    assert index.requests == []


@pytest.mark.parametrize(
    ("path", "status", "reason"),
    [("/whl", 403, "refused the request, with 403"), ("/files", 403, "could not install torch 2.5.1+cpu")],
)
def test_a_fallback_is_announced_and_given_up_once_the_right_build_can_be_had(project, index, path, status, reason):
    index.add_torch("2.5.1", tag="cpu")
    index.add_torch("2.5.1", cuda="12.4")
    project.environ["REPROMATRIX_TORCH_INDEX"] = f"{index.url}/whl"
    index.faults[path] = status
    for _cold_then_warm in range(2):
        report = project.run("--torch", "2.5.1", expect=0)
        assert report.cell["observed"]["torch"] == "2.5.1+cu124"
        [warning] = report.cell["warnings"]
        assert "in place of PyTorch's cpu build" in warning
        assert reason in warning
        assert "in place of PyTorch's cpu build" in report.progress

    index.faults.clear()
    cell = project.run("--torch", "2.5.1", expect=0).cell
    assert cell["observed"]["torch"] == "2.5.1+cpu"
    assert cell["warnings"] == []


def test_a_cached_right_build_beats_a_fallback(project, index):
    index.add_torch("2.5.1", tag="cpu")
    index.add_torch("2.5.1", cuda="12.4")
    project.environ["REPROMATRIX_TORCH_INDEX"] = f"{index.url}/whl"
    project.run("--torch", "2.5", expect=0)
    index.faults["/whl"] = 403
    cell = project.run("--torch", "2.5", expect=0).cell
    assert cell["observed"]["torch"] == "2.5.1+cpu"
    assert "a newer release may exist" in cell["warnings"][0]


def test_a_run_asks_the_index_for_a_build_that_our_data_lacks_and_plan_never_asks(project, index):
    def planned():
        index.requests.clear()
        done = project.call("plan", "--torch", "2.5.7,2.5.8", "--format", "json", expect=0)
        assert index.requests == []
        return [cell["runnable"] for cell in json.loads(done.stdout)["cells"]]

    index.add_torch("2.5.7", tag="cpu")
    project.environ["REPROMATRIX_TORCH_INDEX"] = f"{index.url}/whl"
    assert planned() == [False, False]
    report = project.run("--torch", "2.5.7,2.5.8", expect=0)
    assert statuses(report) == ["ran", "not-run"]
    assert report.cells["torch2.5.8-cpu"]["reason"].startswith("there is no torch 2.5.8")
    assert planned() == [True, False]


def test_latest_follows_the_index_and_warns_when_it_cannot(project, index):
    def run_latest():
        return project.run("--torch", "latest", expect=0).cell

    index.add_torch("2.15.0")
    assert run_latest()["observed"]["torch"] == "2.15.0+cpu"
    index.add_torch("2.99.0")
    assert run_latest()["observed"]["torch"] == "2.99.0+cpu"
    index.faults["/"] = 500
    cell = run_latest()
    assert cell["observed"]["torch"] == "2.99.0+cpu"
    assert "a newer release may exist" in cell["warnings"][0]


@pytest.mark.parametrize("fault", ["closed", 500, "stall"])
def test_an_unreachable_torch_index_falls_back_at_once(project, index, closed_port, fault):
    for version in ("2.4.1", "2.5.1", "2.6.0"):
        index.add_torch(version, cuda="12.4")
    index.faults["/whl"] = fault
    server = f"http://{closed_port}" if fault == "closed" else index.url
    started = time.monotonic()
    report = project.run("--torch", "2.5.1,nightly", expect=1, REPROMATRIX_TORCH_INDEX=f"{server}/whl")
    assert time.monotonic() - started < 25
    assert observed_torch(report) == {"torch2.5.1-cpu": "2.5.1+cu124", "torch-nightly-cpu": None}
    assert "cannot be reached" in report.cells["torch-nightly-cpu"]["reason"]


@pytest.mark.parametrize("fault", [404, 500, "stall"])
def test_a_failed_install_costs_only_its_own_cell(project, index, fault):
    for version in ("2.5.1", "2.6.0"):
        index.add_torch(version)
    index.faults["/simple/torch/torch-2.6.0"] = fault
    report = project.run("--torch", "2.5.1,2.6.0", expect=1, UV_HTTP_TIMEOUT="2")
    failed = report.cells["torch2.6.0-cpu"]
    assert failed["status"] == "error"
    assert failed["stack"] is None
    assert failed["reason"].startswith("could not install torch 2.6.0")
    assert [(result["cell"], result["outcome"]) for result in report.results] == [("torch2.5.1-cpu", "pass")]
    index.faults.clear()
    report = project.run("--torch", "2.5.1,2.6.0", expect=0)
    assert len(report.results) == 2


def test_a_download_that_fails_once_is_retried(project, index):
    index.add_torch("2.5.1")
    faults_to_come = [500]
    index.faults["/simple/torch/torch-2.5.1"] = faults_to_come
    del project.environ["UV_HTTP_RETRIES"]
    assert project.run("--torch", "2.5.1", expect=0).outcomes() == {"imports.py": "pass"}
    assert faults_to_come == []


def test_a_package_axis_beats_torchs_pin(project, index):
    index.add_torch("2.5.1", requires=["helper==1.0"])
    for version in ("1.0", "2.0", "2.10"):
        index.add("helper", version)
    index.add("unrelated", "3.0")
    project.write("matrix.yaml", "matrix: {torch: 2.5.1, packages: {helper: [null, 2.0], unrelated: 3}}")
    report = project.run(expect=0)
    installed = [cell["observed"]["packages"] for cell in report.cells.values()]
    assert [packages["helper"] for packages in installed] == ["1.0", "2.0"]
    assert [packages["unrelated"] for packages in installed] == ["3.0", "3.0"]


@pytest.mark.parametrize(("code", "reason"), [("raise OSError('no libfoo')", "no libfoo"), ("os.abort()", "SIGABRT")])
def test_a_torch_that_cannot_be_imported_gives_no_results(project, index, code, reason):
    index.add_torch("2.5.1", code)
    report = project.run("--torch", "2.5.1", expect=1)
    assert report.cell["status"] == "error"
    assert report.results == []
    assert reason in report.cell["reason"]


def test_an_edit_to_the_project_shows_in_the_next_run(project, index, backend):
    index.add_torch("2.5.1")
    index.add_torch("2.6.0")
    index.add("helper", "1.0", requires=["torch"])
    write_installable(project, "torch helper")
    project.write("matrix.yaml", f"{{install: [.], backend: {backend}, matrix: {{torch: 2.5.1}}}}")
    del project.environ["REPROMATRIX_BACKEND"]
    before = project.run(expect=1)
    assert before.outcomes()["answer.py"] == "fail"
    assert before.cell["observed"]["torch"] == "2.5.1+cpu"
    assert before.cell["observed"]["packages"]["helper"] == "1.0"

    project.write("src/mine.py", "ANSWER = 42")
    index.requests.clear()
    after = project.run("--resume", expect=0)
    assert after.outcomes()["answer.py"] == "pass"
    assert after.cell["stack"] != before.cell["stack"]
    assert index.requests == []

    project.write("repro/answer.py", "import mine\nassert mine.ANSWER == 43")
    assert "building" not in project.run(expect=1).progress


def test_the_project_cannot_change_the_cells_torch(project, index):
    index.add_torch("2.5.1")
    index.add_torch("2.6.0")
    write_installable(project, "torch>=2.6")
    project.write("matrix.yaml", "{install: [.], matrix: {torch: [2.5.1, 2.6.0]}}")
    report = project.run(expect=1)
    assert statuses(report) == ["error", "ran"]
    assert "beside torch 2.5.1" in report.cells["torch2.5.1-cpu"]["reason"]


def test_an_interpreter_is_checked_lent_pytest_and_never_modified(project, tmp_path):
    environment = tmp_path / "site"
    make_interpreter(environment, "2.4.1")
    write_installable(project, "")
    project.write("repro/test_it.py", "def test_it(device): assert device == 'cpu'")
    project.write("matrix.yaml", "{install: [.], matrix: {interpreter: '${SITE}/bin/python', torch: [2.4.1, 2.5.1]}}")
    before = sorted(environment.rglob("*"))
    for isolation in ("fork", "fresh", "xdist"):
        report = project.run("--isolation", isolation, expect=1, SITE=str(environment))
        right, wrong = report.cells.values()
        assert wrong["status"] == "error"
        assert wrong["reason"] == "declared torch 2.5.1, but found 2.4.1+cpu"
        assert {result["cell"] for result in report.results} == {right["id"]}
        assert report.outcomes() == {"answer.py": "fail", "imports.py": "pass", "test_it": "pass"}
        assert report.by_name("isolation")["test_it"] == isolation
    assert right["declared"]["interpreter"] == "${SITE}/bin/python"
    assert sorted(environment.rglob("*")) == before
    without_the_variable = project.run(expect=5)
    assert statuses(without_the_variable) == ["not-run", "not-run"]


def test_null_does_not_unset_the_list_that_keeps_a_cell_from_other_cells_gpus(project):
    project.write("repro/hidden.py", "import os\nassert os.environ['CUDA_VISIBLE_DEVICES'] == ''")
    project.write("matrix.yaml", "matrix: {env: {CUDA_VISIBLE_DEVICES: null}}")
    assert project.run("repro/hidden.py", expect=0).outcomes() == {"hidden.py": "pass"}


def test_an_interpreter_keeps_the_stacks_variables_unless_they_are_null(project, tmp_path):
    python = make_interpreter(tmp_path / "site", "2.4.1")
    project.write("matrix.yaml", f"matrix: {{interpreter: '{python}', env: {{NCCL_ALGO: [null, Ring]}}}}")
    names = ["NCCL_ALGO", "NCCL_DEBUG", "NVIDIA_API_KEY", "OTHER"]
    project.write("repro/imports.py", f"import os\nraise KeyError([os.environ.get(name) for name in {names}])")
    report = project.run(expect=1, **dict.fromkeys(names, "mine"))
    assert sorted(result["message"] for result in report.results) == [
        "KeyError: ['Ring', 'mine', None, None]",
        "KeyError: [None, 'mine', None, None]",
    ]
    assert [cell["observed"]["env"].get("NCCL_ALGO") for cell in report.cells.values()] == [None, "Ring"]


def test_an_image_that_holds_torch_is_checked_and_one_without_gets_it(project, index, engine):
    index.add_torch("2.6.0")
    project.write(
        "images/holds.Dockerfile",
        f"""\
        FROM repromatrix-base:py{RUNNING}
        ARG TORCH
        RUN mkdir /site && echo "__version__ = '$TORCH'" | sed s/2.5.1/2.4.1/ > /site/torch.py
        ENV PYTHONPATH=/site""",
    )
    project.write("images/bare.Dockerfile", f"FROM repromatrix-base:py{RUNNING}\nENV FROM_IMAGE=1")
    project.write("repro/test_it.py", "def test_it(): pass")
    project.write(
        "matrix.yaml",
        """
        matrix:
          - {image: images/holds.Dockerfile, torch: [2.3.1, 2.5.1]}
          - {image: images/bare.Dockerfile, torch: 2.6.0}
          - {image: 'absent:1'}
        """,
    )
    report = project.run("--backend", "auto", expect=1)
    built_images = {cell["observed"]["image"] for cell in report.cells.values() if cell["observed"]}
    for image in built_images:
        engine.images.remove(image, force=True)
    assert statuses(report) == ["ran", "error", "ran", "not-run"]
    assert list(observed_torch(report).values()) == ["2.3.1+cpu", "2.4.1+cpu", "2.6.0+cpu", None]
    assert [result["outcome"] for result in report.results] == ["pass"] * 4


def test_auto_says_which_backend_and_why(project, index, engine, closed_port):
    index.add_torch("2.5.1")
    report = project.run("--torch", "2.5.1", "--backend", "auto", expect=0)
    assert report.cell["observed"]["backend"] == "docker"
    nowhere = f"tcp://{closed_port}"
    report = project.run("--torch", "2.5.1", "--backend", "auto", expect=0, DOCKER_HOST=nowhere)
    assert "backend local, because no Docker engine answers" in report.progress
    cell = project.run("--torch", "2.5.1", "--backend", "docker", expect=5, DOCKER_HOST=nowhere).cell
    assert cell["status"] == "not-run"
    assert cell["reason"] == "no Docker engine answers"


def test_a_registry_that_cannot_be_reached_costs_only_its_cell(project, index, engine, closed_port):
    index.add_torch("2.5.1")
    project.write("matrix.yaml", f"matrix: [{{torch: 2.5.1}}, {{image: '{closed_port}/absent:1'}}]")
    report = project.run("--backend", "auto", expect=1, REPROMATRIX_PULL="missing")
    assert statuses(report) == ["ran", "error"]
    _, failed = report.cells.values()
    assert failed["reason"].startswith("could not pull")


def test_shell_has_the_cells_torch_and_variables(project, index, backend):
    index.add_torch("2.5.1")
    project.write("matrix.yaml", "matrix: {torch: 2.5.1, env: {CHOICE: [a, b]}}")
    typed = "python -c 'import torch; print(torch.__version__)'; echo $CHOICE $SECRET; ls; exit 7\n"
    done = project.call("shell", "env.CHOICE=b", "--backend", backend, stdin=typed, expect=7, SECRET="hidden")
    assert done.stdout.split() == ["2.5.1", "b", "matrix.yaml", "repro"]
    assert "matches 2 cells" in project.call("shell", "torch=2.5.1", expect=2).stderr


def megabytes(folder):
    size, *_ = subprocess.check_output(["du", "-sm", folder]).split()
    return int(size)


def test_the_cache_stays_under_its_limit_and_keeps_what_is_in_use(project, index, tmp_path):
    releases = [f"2.{minor}.0" for minor in range(20, 40)]
    for version in ["2.5.1", *releases]:
        index.add_torch(version, megabytes=12)
    cache = Path(project.environ["REPROMATRIX_CACHE"])
    project.environ["REPROMATRIX_CACHE_LIMIT"] = "80M"
    waits = "\n".join(["print(flush=True)", "input()", "import torch", "assert torch.__version__ == '2.5.1'"])
    with project.start("shell", "cpu", "--torch", "2.5.1", "--", "python", "-c", waits) as holder:
        holder.stdout.readline()
        for batch in (releases[:10], releases[10:]):
            report = project.run("--torch", ",".join(batch), expect=0)
            assert statuses(report) == ["ran"] * 10
            assert megabytes(cache) <= 80
        assert "in use" in project.call("clean", expect=0).stdout
        holder.communicate("\n")
    assert holder.returncode == 0
    project.call("clean", expect=0)
    assert megabytes(cache) <= 1
