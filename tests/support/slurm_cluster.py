"""Real one-node Slurm clusters on loopback, with their own configuration, munge key and ports."""

import getpass
import os
import re
import secrets
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path

from support.real_parts import program
from support.user_project import eventually

CPUS = 2
CONFIGURATION = """\
ClusterName={name}
SlurmctldHost={host}(127.0.0.1)
SlurmctldPort={controller_port}
SlurmdPort={node_port}
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmUser={user}
SlurmdUser={user}
AuthType=auth/munge
AuthInfo=socket={munge_socket}
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
MailProg=/bin/true
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=batch_sched_delay=0,sched_interval=1
PreemptType=preempt/partition_prio
PreemptMode=CANCEL
SlurmdParameters=config_overrides
ReturnToService=2
KillWait=5
FirstJobId=1
GresTypes=gpu
NodeName=node NodeHostname={host} NodeAddr=127.0.0.1 CPUs={cpus} RealMemory=8000 Gres=gpu:2 Features=ampere
PartitionName=batch Nodes=node Default=YES MaxTime=1-00:00:00
PartitionName=short Nodes=node MaxTime=5
PartitionName=urgent Nodes=node PriorityTier=9
"""
SIMULATED_GPUS = "Name=gpu File=/dev/zero\nName=gpu File=/dev/full\n"  # Slurm hands them out; no cell can use them
HOST = socket.gethostname().partition(".")[0]


class Daemons:
    """Daemons that share a temporary folder, which holds their configuration and logs."""

    def __init__(self):
        self.folder = Path(tempfile.mkdtemp(prefix="slurm-"))  # a short path, since sockets live in it
        self.environ = {"SLURM_CONF": str(self.folder / "slurm.conf")}
        self._daemons = {}

    def call(self, *command):
        """Run one of Slurm's commands, and return its output."""
        environ = {**os.environ, **self.environ}
        done = subprocess.run(command, env=environ, capture_output=True, text=True, timeout=60)
        return done.stdout.strip()

    def close(self):
        for name in reversed(list(self._daemons)):
            self._stop(name)
        shutil.rmtree(self.folder)

    def _start_munge(self):
        """Return its socket."""
        key_file = self.folder / "munge.key"
        key_file.touch(0o600)
        key_file.write_bytes(secrets.token_bytes(128))
        socket_file = self.folder / "munge.socket"
        self._start(
            "munged",
            "--foreground",
            "--force",
            f"--socket={socket_file}",
            f"--key-file={key_file}",
            f"--pid-file={self.folder}/munge.pid",
            f"--seed-file={self.folder}/munge.seed",
        )
        assert eventually(socket_file.exists, 20), self._logs()
        return socket_file

    def _start(self, name, *arguments):
        command = [program(name), *arguments]
        environ = {"PATH": os.environ["PATH"], **self.environ}
        with (self.folder / f"{name}.log").open("a") as log:
            self._daemons[name] = subprocess.Popen(command, env=environ, stdout=log, stderr=log, cwd=self.folder)

    def _stop(self, name):
        with self._daemons.pop(name) as daemon:
            daemon.kill()  # an orderly end takes seconds, and nothing of its state is kept

    def _logs(self):
        return "\n".join(log.read_text() for log in self.folder.glob("*.log"))


class SlurmCluster(Daemons):
    """Clusters that are given the same `accounting`, a started SlurmAccounting, can reach each other."""

    def __init__(self, name="test", accounting=None):
        super().__init__()
        self.name = name
        self._accounting = accounting

    def start(self):
        program("sbatch")
        self._write_configuration(self._accounting.munge_socket if self._accounting else self._start_munge())
        self._start("slurmctld", "-D")
        self._start("slurmd", "-D", "-N", "node")
        self._wait_for_the_node()

    def forget_every_job(self, next_id=1):
        """Restart the controller as if it had lost its state."""
        self._stop("slurmctld")
        for saved_jobs in self.folder.glob("state/job_state*"):  # even `-c` would read the last id there
            saved_jobs.unlink()
        file = self.folder / "slurm.conf"
        file.write_text(re.sub(r"FirstJobId=\d+", f"FirstJobId={next_id}", file.read_text()))
        self._start("slurmctld", "-D", "-c")
        self._wait_for_the_node()

    def jobs(self, states="pending,running,completing"):
        """Return the jobs' ids by name. Of several with one name, the last is kept."""
        listing = self.call("squeue", "--noheader", f"--states={states}", "--sort=i", "--format=%j %i")
        return dict(line.split() for line in listing.splitlines())

    def occupy(self, *options):
        """Submit a job behind which all others wait, and return its id."""
        return self.call("sbatch", "--parsable", "-c", str(CPUS), "-o", "/dev/null", *options, "--wrap", "sleep 600")

    def drain(self):
        """Cancel every job, and wait until they are gone."""
        self.call("scancel", f"--user={os.getuid()}")
        assert eventually(lambda: not self.jobs(), 60)

    def _write_configuration(self, munge_socket):
        controller_port, node_port = two_free_ports()
        configuration = CONFIGURATION.format(
            name=self.name,
            host=HOST,
            controller_port=controller_port,
            node_port=node_port,
            user=getpass.getuser(),
            munge_socket=munge_socket,
            folder=self.folder,
            cpus=CPUS,
        )
        if self._accounting:
            configuration += self._accounting.cluster_settings
        (self.folder / "slurm.conf").write_text(configuration)
        (self.folder / "gres.conf").write_text(SIMULATED_GPUS)
        (self.folder / "state").mkdir()
        (self.folder / "spool").mkdir()

    def _wait_for_the_node(self):
        def is_idle():
            return self.call("sinfo", "-h", "-p", "batch", "-o", "%T") == "idle"

        assert eventually(is_idle, 60), self._logs()


def two_free_ports():
    any_port = ("127.0.0.1", 0)
    # Both are open at once, so that they differ.
    with socket.create_server(any_port) as first, socket.create_server(any_port) as second:
        return _port_of(first), _port_of(second)


def _port_of(server):
    _, port = server.getsockname()
    return port
