"""`run --slurm` through two real clusters and their slurmdbd: `nox -s slurm`. Torch and the GPUs are simulated."""

import contextlib
import getpass
import itertools
import signal

import pytest
from support.slurm_accounting import SlurmAccounting
from support.slurm_cluster import SlurmCluster
from support.slurm_runs import ONE_CELL, report_of, running_on_slurm, wait_for_news
from support.user_project import eventually

USER = getpass.getuser()
UNUSED_IDS = itertools.count(1000, 1000)
PASSED = {"passes.py": "pass"}
LIMITS = {
    "many": "MinTRESPerJob=gres/gpu=2",
    "brief": "MaxWall=1",
    "single": "MaxTRESPerUser=gres/gpu=1,cpu=2",
    "none": "MaxTRESPerUser=gres/gpu=0",
    "poor": "GrpTRES=gres/gpu=0",
    "doomed": "Priority=1",
}
# The partition's settings, and the reason that Slurm gives to a job there.
HOPELESS_PARTITIONS = {
    "wide": ("Nodes=node MinNodes=2", "PartitionNodeLimit"),
    "empty": ("MinNodes=1", "PartitionConfig"),
    "small": ("Nodes=node MaxMemPerNode=100", "MaxMemPerLimit"),
    "private": ("Nodes=node AllowAccounts=lab", "Job's account not permitted"),
    "picky": ("Nodes=node AllowQos=brief", "Job's QOS not permitted"),
    "greedy": ("Nodes=node QOS=many", "QOSMinGRES"),
    "stingy": ("Nodes=node QOS=none", "QOSMaxGRESPerUser"),
    "crowded": ("Nodes=node QOS=poor", "QOSGrpGRES"),
    "hasty": ("Nodes=node QOS=brief", "QOSMaxWallDurationPerJobLimit"),
}


@pytest.fixture(scope="module")
def accounting():
    with contextlib.closing(SlurmAccounting()) as accounting:
        accounting.start()
        accounting.manage("add cluster home,away")
        accounting.manage("add account own,lab")
        accounting.manage(f"add user {USER} account=own,lab")
        accounting.manage(f"modify user {USER} set defaultaccount=own")
        yield accounting


@pytest.fixture(scope="module")
def _clusters(accounting):
    with contextlib.ExitStack() as stack:
        clusters = {}
        for name in ("home", "away"):
            clusters[name] = stack.enter_context(contextlib.closing(SlurmCluster(name, accounting)))
            clusters[name].start()
        for name, limit in LIMITS.items():  # only now does slurmdbd know of GPUs
            accounting.manage(f"add qos {name} set {limit}")
        accounting.manage(f"modify user {USER} set qos=normal,{','.join(LIMITS)}")
        yield clusters


@pytest.fixture
def home(_clusters, project):
    """The cluster of the login node."""
    project.environ |= _clusters["home"].environ
    project.write("repro/passes.py", "print(1)")
    project.write("matrix.yaml", ONE_CELL)
    yield _clusters["home"]
    _clusters["home"].drain()


@pytest.fixture
def away(_clusters):
    yield _clusters["away"]
    _clusters["away"].drain()


@pytest.fixture
def _federation(accounting, home, away):
    accounting.manage("add federation both clusters=home,away")
    for cluster in (home, away):
        assert eventually(lambda cluster=cluster: "Synced:Yes" in cluster.call("scontrol", "show", "federation"), 60)
    yield
    home.drain()
    away.drain()
    accounting.manage("delete federation both")
    assert eventually(lambda: not home.call("scontrol", "show", "federation"), 60)


def give_bystanders_the_same_ids(home, away):
    """Put held jobs on home, with the ids that the next few jobs on away will get. Return them."""
    unused_id = next(UNUSED_IDS)
    away.forget_every_job(next_id=unused_id)
    home.forget_every_job(next_id=unused_id)
    for number in range(5):
        home.occupy("--hold", f"--job-name=bystander{number}")
    return home.jobs()


@pytest.mark.parametrize("variable", ["SBATCH_CLUSTERS", "SLURM_CLUSTERS"])
def test_a_job_is_followed_on_the_cluster_that_took_it(project, home, away, variable):
    bystanders = give_bystanders_the_same_ids(home, away)

    report = project.run("--slurm", expect=0, **{variable: "away"})

    assert report.outcomes() == PASSED
    assert away.jobs("completed")["repromatrix-old"] in bystanders.values()
    assert home.jobs() == bystanders


@pytest.mark.parametrize("variable", ["SBATCH_CLUSTERS", "SLURM_CLUSTERS"])
def test_an_interrupt_cancels_only_on_the_one_of_several_clusters_that_took_the_job(project, home, away, variable):
    bystanders = give_bystanders_the_same_ids(home, away)
    away.call("scontrol", "create", "PartitionName=closed", "Nodes=node", "State=DOWN")

    with running_on_slurm(project, SBATCH_PARTITION="closed", **{variable: "home,away"}) as process:
        wait_for_news(process, "on away is pending (PartitionDown)")
        process.send_signal(signal.SIGINT)
        assert process.wait(60) == 130

    assert away.jobs("cancelled")["repromatrix-old"] in bystanders.values()
    assert home.jobs() == bystanders


def test_a_cluster_that_the_users_defaults_file_names_is_followed_too(project, home, away, tmp_path):
    bystanders = give_bystanders_the_same_ids(home, away)
    # As `clusters = away` in ~/.slurm/defaults does. Slurm finds that file by the password database, not by $HOME.
    sbatch = project.write(tmp_path / "bin/sbatch", '#!/bin/sh\nPATH=${PATH#*:} exec sbatch -M away "$@"\n')
    sbatch.chmod(0o755)
    path = f"{sbatch.parent}:{project.environ['PATH']}"

    report = project.run("--slurm", expect=1, PATH=path, SBATCH_TIMELIMIT="2-00:00:00")

    assert "on away could never start (PartitionTimeLimit)" in report.cell["reason"]
    assert away.jobs() == {}
    assert home.jobs() == bystanders


def test_the_time_limit_is_that_of_the_other_clusters_partition(project, home, away):
    away.call("scontrol", "create", "PartitionName=minute", "Nodes=node", "MaxTime=1")
    report = project.run("--slurm", expect=0, SBATCH_CLUSTERS="away", SBATCH_PARTITION="minute")
    assert report.outcomes() == PASSED


def test_an_unknown_cluster_is_named(project, home):
    report = project.run("--slurm", expect=1, SBATCH_CLUSTERS="nowhere")
    assert report.cell["reason"].startswith("sbatch refused the job: No cluster 'nowhere' known")


def test_a_job_that_breaks_a_rule_ends_with_slurms_reason(project, home):
    lines = ["memory: 1G", "runners:"]
    for name, (settings, _) in HOPELESS_PARTITIONS.items():
        home.call("scontrol", "create", f"PartitionName={name}", *settings.split())
        lines.append(f"  - {{name: {name}, partition: {name}, gpu: {name}}}")
    lines.append("matrix:")
    lines += [f"  - {{name: {name}, torch: 2.5.1, gpu: {name}}}" for name in HOPELESS_PARTITIONS]
    project.write("matrix.yaml", "\n".join(lines))

    report = project.run("--slurm", expect=1)

    for name, (_, reason) in HOPELESS_PARTITIONS.items():
        assert f"could never start ({reason}" in report.cells[name]["reason"]
    assert home.jobs() == {}


@pytest.mark.parametrize(
    ("variables", "deletion", "reason"),
    [
        ({"SBATCH_ACCOUNT": "lab"}, f"delete user {USER} account=lab", "InvalidAccount"),
        ({"SBATCH_QOS": "doomed"}, "delete qos doomed", "InvalidQOS"),
    ],
)
def test_a_job_whose_account_or_qos_is_deleted_ends(project, accounting, home, variables, deletion, reason):
    home.occupy()
    with running_on_slurm(project, **variables) as process:
        wait_for_news(process, "is pending")
        accounting.manage(deletion)
        report = report_of(process, project)
    assert f"could never start ({reason})" in report.cell["reason"]


def test_a_job_that_alone_exceeds_its_users_share_ends_on_another_cluster_too(project, home, away):
    project.write("matrix.yaml", "matrix: {torch: 2.5.1, gpus: 2}")
    report = project.run("--slurm", expect=1, SBATCH_QOS="single", SBATCH_CLUSTERS="away")
    assert "could never start (QOSMaxGRESPerUser)" in report.cell["reason"]
    assert away.jobs() == {}


def test_a_job_waits_for_a_limit_that_another_job_fills(project, home):
    blocker = home.occupy("--qos=single")
    with running_on_slurm(project, SBATCH_QOS="single") as process:
        wait_for_news(process, "is pending (QOSMaxCpuPerUserLimit)")
        home.call("scancel", blocker)
        report = report_of(process, project)
    assert report.outcomes() == PASSED


@pytest.mark.usefixtures("_federation")
@pytest.mark.parametrize("variables", [{}, {"SBATCH_CLUSTERS": "home,away"}], ids=["anywhere", "listed"])
def test_a_federated_job_is_followed_to_the_cluster_that_runs_it(project, home, away, variables):
    home.occupy("--clusters=home")
    report = project.run("--slurm", expect=0, **variables)
    assert report.outcomes() == PASSED
    assert "repromatrix-old" in away.jobs("completed")


@pytest.mark.usefixtures("_federation")
def test_a_federated_job_waits_while_any_cluster_could_run_it(project, home, away):
    away.call("scontrol", "update", "PartitionName=short", "MaxTime=60")
    blocker, _, _ = away.occupy("--clusters=away").partition(";")

    with running_on_slurm(project, SBATCH_PARTITION="short", SBATCH_TIMELIMIT="30") as process:
        wait_for_news(process, "is pending (Resources)")
        assert "PartitionTimeLimit" in home.call("squeue", "--local", "--format=%r")
        away.call("scancel", blocker)
        assert report_of(process, project).outcomes() == PASSED

    report = project.run("--slurm", expect=1, SBATCH_PARTITION="short", SBATCH_TIMELIMIT="90")
    assert "could never start (PartitionTimeLimit)" in report.cell["reason"]
    assert eventually(lambda: not home.jobs() and not away.jobs(), 60)


@pytest.mark.usefixtures("_federation")
def test_an_interrupt_cancels_a_federated_job_where_it_runs(project, home, away):
    project.write("repro/passes.py", "import time; time.sleep(50)")
    home.occupy("--clusters=home")

    with running_on_slurm(project) as process:
        wait_for_news(process, "is running")
        job = away.jobs()["repromatrix-old"]
        process.send_signal(signal.SIGINT)
        assert process.wait(60) == 130

    assert eventually(lambda: away.jobs("cancelled").get("repromatrix-old") == job, 60)
    assert list(home.jobs("running")) == ["wrap"]
