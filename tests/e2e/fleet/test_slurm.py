"""`run --slurm` through a real Slurm. Torch is simulated, and so are the GPUs that Slurm hands out."""

import contextlib
import signal
import subprocess

import pytest
from support.mixed_repros import OUTCOMES, verdicts, write_mixed_repros
from support.slurm_cluster import CPUS, SlurmCluster
from support.user_project import Report, eventually, new_marker, processes_with

ONE_CELL = "matrix: {name: old, torch: 2.3.1}"
GATED = """
    import pathlib, time

    def test_first():
        with open("{folder}/first", "a") as runs:
            runs.write("x")

    def test_gated():
        pathlib.Path("{folder}/waiting").touch()
        while not pathlib.Path("{folder}/open").exists():
            time.sleep(0.05)

    def test_last():
        pass
"""


@pytest.fixture(scope="module")
def _cluster():
    with contextlib.closing(SlurmCluster()) as cluster:
        cluster.start()
        yield cluster


@pytest.fixture
def slurm(_cluster, project):
    project.environ |= _cluster.environ
    yield _cluster
    _cluster.drain()


@contextlib.contextmanager
def started(project, *arguments, **environ):
    with project.start("run", "--slurm", "--format", "json", *arguments, **environ) as process:
        try:
            yield process
        finally:
            process.kill()


@contextlib.contextmanager
def held_midway(project, folder, **environ):
    project.write("repro/test_gated.py", GATED.format(folder=folder))
    with started(project, **environ) as process:
        assert eventually(lambda: (folder / "waiting").exists() or process.poll() is not None, 90)
        assert process.poll() is None, process.communicate()
        yield process


def report_of(process, project):
    output, errors = process.communicate(timeout=120)
    assert output, errors
    return Report(subprocess.CompletedProcess([], process.returncode, output, errors), project.folder / "results")


def test_verdicts_equal_the_local_ones(project, slurm):
    write_mixed_repros(project)
    project.write("matrix.yaml", "timeout: 2\nmatrix: {torch: [2.3.1, 2.5.1]}")
    local = project.run(expect=1)
    (project.folder / "results/compatibility.md").unlink()
    queued = project.run("--slurm", expect=1)
    assert verdicts(queued) == verdicts(local)
    assert {outcome for outcome, _ in verdicts(queued).values()} == OUTCOMES
    assert [cell["stack"] for cell in queued.cells.values()] == [cell["stack"] for cell in local.cells.values()]
    assert queued.document["finished"]
    assert "test_aborts" in (project.folder / "results/compatibility.md").read_text().replace("\\", "")
    assert {f"repromatrix-{cell}" for cell in local.cells} <= set(slurm.jobs("completed"))


@pytest.mark.parametrize("ending", ["was cancelled", "was preempted", "ran out of time", "was lost"])
def test_a_job_that_is_ended_midway_keeps_what_it_had_finished(project, slurm, tmp_path, ending):
    project.write("matrix.yaml", ONE_CELL)
    with held_midway(project, tmp_path) as process:
        job = slurm.jobs()["repromatrix-old"]
        if ending == "was cancelled":
            slurm.call("scancel", job)
        elif ending == "was preempted":
            slurm.call("sbatch", "-p", "urgent", "-c", str(CPUS), "-o", "/dev/null", "--wrap", "true")
        elif ending == "ran out of time":
            slurm.call("scontrol", "update", f"JobId={job}", "EndTime=now+2")
        else:
            slurm.forget_every_job()
        cut = report_of(process, project)
    assert cut.exit_code == 1
    assert cut.cell["status"] == "error"
    assert cut.cell["reason"].startswith(f"Slurm job {job} {ending}")
    assert cut.outcomes() == {"test_first": "pass", "test_gated": "not-run", "test_last": "not-run"}
    assert cut.by_name("message")["test_gated"] == cut.cell["reason"]
    if ending == "was cancelled":
        (tmp_path / "open").touch()
        resumed = project.run("--slurm", "--resume", expect=0)
        assert resumed.outcomes() == {"test_first": "pass", "test_gated": "pass", "test_last": "pass"}
        assert (tmp_path / "first").read_text() == "x"


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupt_cancels_running_and_waiting_jobs(project, slurm, tmp_path, number):
    marker = new_marker()
    project.write("matrix.yaml", "passenv: [MARKER]\nmatrix: {torch: 2.3.1, env: {N: [1, 2, 3]}}")
    with held_midway(project, tmp_path, MARKER=marker) as process:
        assert eventually(lambda: len(slurm.jobs()) == 3, 30)
        scripts = [slurm.call("scontrol", "write", "batch_script", job, "-") for job in slurm.jobs().values()]
        assert all("--cells=" in script and marker not in script for script in scripts)
        process.send_signal(number)
        assert process.wait(30) == 130
    assert eventually(lambda: not slurm.jobs() and not processes_with(marker), 30)
    assert {result["outcome"] for result in project.report().results} == {"pass", "not-run"}


def test_jobs_finish_the_run_after_kill_9(project, slurm, tmp_path):
    project.write("matrix.yaml", ONE_CELL)
    with held_midway(project, tmp_path) as process:
        process.kill()
    (tmp_path / "open").touch()
    assert eventually(lambda: not slurm.jobs(), 30)
    assert set(project.report().outcomes().values()) == {"pass"}


def test_all_is_built_before_submission_and_outlasts_a_clean(cold_project, index, slurm):
    project = cold_project
    project.environ |= slurm.environ
    index.add_torch("2.5.1")
    index.add("extra", "1.0")
    project.write("matrix.yaml", "matrix: [{name: kept, torch: '2.5'}, {name: dropped, torch: '2.5', env: {N: 1}}]")
    project.write("repro/uses.py", '# /// script\n# dependencies = ["extra"]\n# ///\nimport extra, torch\nprint(extra)')
    blocker = slurm.call("sbatch", "--parsable", "-c", str(CPUS), "-o", "/dev/null", "--wrap", "sleep 600")
    with started(project) as process:
        assert eventually(lambda: len(slurm.jobs()) == 3, 90)
        project.call("clean", expect=0)
        asked = len(index.requests)
        slurm.call("scancel", slurm.jobs()["repromatrix-dropped"], blocker)
        report = report_of(process, project)
    assert index.requests[asked:] == []
    assert report.outcomes("kept") == {"uses.py": "pass"}
    assert report.cells["dropped"]["status"] == "not-run"
    assert report.cells["dropped"]["reason"].endswith("was cancelled")
    assert report.exit_code == 0


def test_requests_come_from_the_runners(project, slurm):
    project.write("repro/passes.py", "print(1)")
    project.write(
        "matrix.yaml",
        """
        memory: 1G
        runners:
          - {name: old, partition: nowhere, gpu: V100}
          - {name: a100, partition: short, constraint: ampere, gpu: A100, driver: 535, gpus: 4}
        matrix:
          - {name: two, torch: 2.5.1, gpu: A100, gpus: 2}
          - {name: four, torch: 2.5.1, gpu: A100, gpus: 4}
          - {name: hopper, torch: 2.5.1, gpu: H100}
          - {name: volta, torch: 2.5.1, gpu: V100}
        """,
    )
    report = project.run("--slurm", expect=1)
    request = slurm.call("scontrol", "show", "job", slurm.jobs("completed")["repromatrix-two"]).split()
    assert {"Partition=short", "Features=ampere", "TimeLimit=00:05:00", "MinMemoryNode=3G", "Requeue=0"} <= set(request)
    assert any(word.startswith("TresPerNode=") and word.endswith("gpu:2") for word in request)
    said = {cell["id"]: f"{cell['status']}: {cell['reason']}" for cell in report.cells.values()}
    assert said["two"].startswith("not-run: needs 2 NVIDIA GPUs")  # the node has the last word
    assert said["four"].startswith("not-run: Slurm has no node for it")
    assert said["hopper"].startswith("not-run: no runner can take it: needs GPU H100, old has V100")
    assert said["volta"].startswith("error: sbatch refused the job: invalid partition")
    assert report.results == []


def test_a_job_that_could_never_start_is_withdrawn(project, slurm):
    project.write("repro/passes.py", "print(1)")
    project.write("matrix.yaml", ONE_CELL)
    report = project.run("--slurm", expect=1, SBATCH_TIMELIMIT="2-00:00:00")
    assert "could never start (PartitionTimeLimit)" in report.cell["reason"]
    assert not slurm.jobs()


def test_a_job_that_fails_says_why(project, slurm):
    project.write("repro/passes.py", "print(1)")
    project.write("matrix.yaml", ONE_CELL)
    blocker = slurm.call("sbatch", "--parsable", "-c", str(CPUS), "-o", "/dev/null", "--wrap", "sleep 600")
    with started(project) as process:
        assert eventually(lambda: len(slurm.jobs()) == 2, 60)
        (project.folder / "matrix.yaml").unlink()
        slurm.call("scancel", blocker)
        report = report_of(process, project)
    assert (report.exit_code, report.cell["status"]) == (1, "error")
    assert "failed: repromatrix:" in report.cell["reason"]
    assert "matrix.yaml" in report.cell["reason"]


def test_without_slurm_nothing_is_stored(project):
    project.write("repro/passes.py", "print(1)")
    project.write("matrix.yaml", ONE_CELL)
    assert "--slurm needs sbatch" in project.call("run", "--slurm", expect=2, PATH="/nowhere").stderr
    assert not (project.folder / "results").exists()
