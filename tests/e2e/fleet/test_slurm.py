"""`run --slurm` through a real Slurm. Torch is simulated, and so are the GPUs that Slurm hands out."""

import contextlib
import signal
import time

import pytest
from support.mixed_repros import OUTCOMES, verdicts, write_mixed_repros
from support.slurm_cluster import CPUS, SlurmCluster
from support.slurm_runs import ONE_CELL, report_of, running_on_slurm, wait_for_news
from support.user_project import eventually, new_marker, processes_with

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
HAS_A_DEPENDENCY = """\
    # /// script
    # dependencies = ["extra"]
    # ///
    import extra, torch
    print(extra)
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
def paused_midway(project, folder, **environ):
    """Start a run of GATED, and yield its process once `test_gated` waits for the file `open` in the folder."""
    project.write("repro/test_gated.py", GATED.format(folder=folder))
    with running_on_slurm(project, **environ) as process:

        def has_ended():
            return process.poll() is not None

        def has_stored_a_pass():
            journals = project.folder.glob("results/runs/*/*.jsonl")
            return any(b'"outcome": "pass"' in journal.read_bytes() for journal in journals)

        assert eventually(lambda: (folder / "waiting").exists() or has_ended(), 90)
        assert not has_ended(), process.communicate()
        assert eventually(has_stored_a_pass, 30)  # the cell goes on while that of `test_first` is on its way
        yield process


def stacks_of(report):
    return [cell["stack"] for cell in report.cells.values()]


def end_job(slurm, job, ending):
    if ending == "was cancelled":
        slurm.call("scancel", job)
    elif ending == "was preempted":
        slurm.call("sbatch", "-p", "urgent", "-c", str(CPUS), "-o", "/dev/null", "--wrap", "true")
    elif ending == "ran out of time":
        slurm.call("scontrol", "update", f"JobId={job}", "EndTime=now+2")
    else:
        slurm.forget_every_job()


def test_verdicts_on_slurm_equal_the_local_ones(project, slurm):
    write_mixed_repros(project)
    project.write("matrix.yaml", "timeout: 2\nmatrix: {torch: [2.3.1, 2.5.1]}")
    local = project.run(expect=1)
    table_file = project.folder / "results/compatibility.md"
    table_file.unlink()

    queued = project.run("--slurm", expect=1)

    assert verdicts(queued) == verdicts(local)
    assert {result["outcome"] for result in queued.results} == OUTCOMES
    assert stacks_of(queued) == stacks_of(local)
    assert queued.document["finished"]
    assert "test_aborts" in table_file.read_text().replace("\\", "")
    completed_jobs = slurm.jobs("completed")
    for cell in local.cells:
        assert f"repromatrix-{cell}" in completed_jobs


@pytest.mark.parametrize("ending", ["was cancelled", "was preempted", "ran out of time", "was lost"])
def test_a_job_that_is_ended_midway_keeps_what_it_had_finished(project, slurm, tmp_path, ending):
    project.write("matrix.yaml", ONE_CELL)

    with paused_midway(project, tmp_path) as process:
        job = slurm.jobs()["repromatrix-old"]
        end_job(slurm, job, ending)
        report = report_of(process, project)

    assert report.exit_code == 1
    assert report.cell["status"] == "error"
    assert report.cell["reason"].startswith(f"Slurm job {job} {ending}")
    assert report.outcomes() == {"test_first": "pass", "test_gated": "not-run", "test_last": "not-run"}
    assert report.by_name("message")["test_gated"] == report.cell["reason"]

    if ending == "was cancelled":
        (tmp_path / "open").touch()
        resumed = project.run("--slurm", "--resume", expect=0)
        assert resumed.outcomes() == {"test_first": "pass", "test_gated": "pass", "test_last": "pass"}
        assert (tmp_path / "first").read_text() == "x"  # it ran once


@pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupt_cancels_running_and_waiting_jobs(project, slurm, tmp_path, signal_number):
    marker = new_marker()
    project.write("matrix.yaml", "passenv: [MARKER]\nmatrix: {torch: 2.3.1, env: {N: [1, 2, 3]}}")

    with paused_midway(project, tmp_path, MARKER=marker) as process:
        assert eventually(lambda: len(slurm.jobs()) == 3, 30)
        for job in slurm.jobs().values():
            script = slurm.call("scontrol", "write", "batch_script", job, "-")
            assert "--cells=" in script
            assert marker not in script
        process.send_signal(signal_number)
        assert process.wait(30) == 130

    assert eventually(lambda: not slurm.jobs() and not processes_with(marker), 30)
    assert {result["outcome"] for result in project.report().results} == {"pass", "not-run"}


def test_a_repeated_interrupt_leaves_no_job_behind(project, slurm):
    """`timeout` sends its signal twice, and so does a wrapper that passes on the terminal's."""
    project.write("repro/passes.py", "print(1)")
    project.write("matrix.yaml", ONE_CELL)
    blocker = slurm.occupy()

    with running_on_slurm(project) as process:
        wait_for_news(process, "is pending")
        while process.poll() is None:
            process.send_signal(signal.SIGTERM)
            time.sleep(1e-5)  # so that the run gets a core between two signals

    assert slurm.jobs() == {"wrap": blocker}


def test_jobs_finish_the_run_after_kill_9(project, slurm, tmp_path):
    project.write("matrix.yaml", ONE_CELL)
    with paused_midway(project, tmp_path) as process:
        process.kill()

    (tmp_path / "open").touch()

    assert eventually(lambda: not slurm.jobs(), 30)
    assert set(project.report().outcomes().values()) == {"pass"}


def test_environments_are_built_before_submission_and_outlast_a_clean(cold_project, index, slurm):
    project = cold_project
    project.environ |= slurm.environ
    index.add_torch("2.5.1")
    index.add("extra", "1.0")
    project.write("matrix.yaml", "matrix: [{name: kept, torch: '2.5'}, {name: dropped, torch: '2.5', env: {N: 1}}]")
    project.write("repro/uses.py", HAS_A_DEPENDENCY)
    blocker = slurm.occupy()

    with running_on_slurm(project) as process:
        assert eventually(lambda: len(slurm.jobs()) == 3, 90)
        project.call("clean", expect=0)
        earlier_requests = len(index.requests)
        slurm.call("scancel", slurm.jobs()["repromatrix-dropped"], blocker)
        report = report_of(process, project)

    assert index.requests[earlier_requests:] == []
    assert report.outcomes("kept") == {"uses.py": "pass"}
    assert report.cells["dropped"]["status"] == "not-run"
    assert report.cells["dropped"]["reason"].endswith("was cancelled")
    assert report.exit_code == 0


def test_a_job_asks_for_the_partition_and_gpus_of_its_runner(project, slurm):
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

    job = slurm.jobs("completed")["repromatrix-two"]
    job_fields = slurm.call("scontrol", "show", "job", job).split()
    for field in ("Partition=short", "Features=ampere", "TimeLimit=00:05:00", "MinMemoryNode=3G", "Requeue=0"):
        assert field in job_fields
    assert any(field.startswith("TresPerNode=") and field.endswith("gpu:2") for field in job_fields)

    endings = {cell["id"]: f"{cell['status']}: {cell['reason']}" for cell in report.cells.values()}
    assert endings["two"].startswith("not-run: needs 2 NVIDIA GPUs")  # the node has the last word
    assert endings["four"].startswith("not-run: Slurm has no node for it")
    assert endings["hopper"].startswith("not-run: no runner can take it: needs GPU H100, old has V100")
    assert endings["volta"].startswith("error: sbatch refused the job: invalid partition")
    assert report.results == []


def test_a_job_that_could_never_start_is_withdrawn(project, slurm):
    project.write("repro/passes.py", "print(1)")
    project.write("matrix.yaml", ONE_CELL)

    report = project.run("--slurm", expect=1, SBATCH_TIMELIMIT="2-00:00:00")

    assert "could never start (PartitionTimeLimit)" in report.cell["reason"]
    assert not slurm.jobs()


def test_a_job_waits_out_maintenance_though_another_of_its_partitions_is_too_short(project, slurm):
    project.write("repro/passes.py", "print(1)")
    project.write("matrix.yaml", ONE_CELL)
    slurm.call("scontrol", "update", "NodeName=node", "State=DRAIN", "Reason=test")
    slurm.call("scontrol", "update", "PartitionName=batch", "State=DOWN")

    with running_on_slurm(project, SBATCH_PARTITION="batch,short", SBATCH_TIMELIMIT="10") as process:
        try:
            wait_for_news(process, "is pending (PartitionTimeLimit)")
        finally:
            slurm.call("scontrol", "update", "NodeName=node", "State=RESUME")
            slurm.call("scontrol", "update", "PartitionName=batch", "State=UP")
        report = report_of(process, project)

    assert report.outcomes() == {"passes.py": "pass"}


def test_a_job_that_has_been_given_the_id_of_a_lost_one_is_left_alone(project, slurm):
    project.write("repro/passes.py", "print(1)")
    project.write("matrix.yaml", ONE_CELL)
    slurm.call("scontrol", "update", "PartitionName=short", "State=DOWN")  # until the controller restarts

    with running_on_slurm(project, SBATCH_PARTITION="short", SBATCH_TIMELIMIT="1") as process:
        wait_for_news(process, "is pending (PartitionDown)")
        job = slurm.jobs()["repromatrix-old"]
        process.send_signal(signal.SIGSTOP)
        slurm.forget_every_job(next_id=job)
        assert slurm.occupy() == job
        process.send_signal(signal.SIGCONT)
        report = report_of(process, project)

    assert report.cell["reason"] == f"Slurm job {job} was lost"
    assert slurm.jobs() == {"wrap": job}


def test_a_job_that_fails_says_why(project, slurm):
    project.write("repro/passes.py", "print(1)")
    matrix_file = project.write("matrix.yaml", ONE_CELL)
    blocker = slurm.occupy()

    with running_on_slurm(project) as process:
        assert eventually(lambda: len(slurm.jobs()) == 2, 60)
        matrix_file.unlink()
        slurm.call("scancel", blocker)
        report = report_of(process, project)

    assert report.exit_code == 1
    assert report.cell["status"] == "error"
    assert "failed: repromatrix:" in report.cell["reason"]
    assert "matrix.yaml" in report.cell["reason"]


def test_without_slurm_nothing_is_stored(project):
    project.write("repro/passes.py", "print(1)")
    project.write("matrix.yaml", ONE_CELL)

    done = project.call("run", "--slurm", expect=2, PATH="/nowhere")

    assert "--slurm needs sbatch" in done.stderr
    assert not (project.folder / "results").exists()
