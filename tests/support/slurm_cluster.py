"""A real one-node Slurm on loopback, with its own configuration, munge key and ports."""

import contextlib
import getpass
import os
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
ClusterName=test
SlurmctldHost={host}(127.0.0.1)
SlurmctldPort={ports[0]}
SlurmdPort={ports[1]}
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmUser={user}
SlurmdUser={user}
AuthType=auth/munge
AuthInfo=socket={folder}/munge.socket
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
GresTypes=gpu
NodeName=node NodeHostname={host} NodeAddr=127.0.0.1 CPUs={cpus} RealMemory=8000 Gres=gpu:2 Features=ampere
PartitionName=batch Nodes=node Default=YES MaxTime=1-00:00:00
PartitionName=short Nodes=node MaxTime=5
PartitionName=urgent Nodes=node PriorityTier=9
"""
SIMULATED_GPUS = "Name=gpu File=/dev/zero\nName=gpu File=/dev/full\n"  # Slurm hands them out; no cell can use them


class SlurmCluster:
    def __init__(self):
        self._programs = {name: program(name) for name in ("munged", "slurmctld", "slurmd", "sbatch")}
        self.folder = Path(tempfile.mkdtemp(prefix="slurm-"))  # short: sockets live in it
        self.environ = {"SLURM_CONF": str(self.folder / "slurm.conf")}
        self._daemons = {}

    def start(self):
        folder, host = self.folder, socket.gethostname().partition(".")[0]
        about = {"host": host, "ports": _free_ports(2), "user": getpass.getuser(), "folder": folder, "cpus": CPUS}
        (folder / "slurm.conf").write_text(CONFIGURATION.format(**about))
        (folder / "gres.conf").write_text(SIMULATED_GPUS)
        (folder / "munge.key").touch(0o600)
        (folder / "munge.key").write_bytes(secrets.token_bytes(128))
        for name in ("state", "spool"):
            (folder / name).mkdir()
        files = {"socket": "socket", "key-file": "key", "pid-file": "pid", "seed-file": "seed"}
        self._start("munged", "--foreground", "--force", *(f"--{one}={folder}/munge.{files[one]}" for one in files))
        assert eventually((folder / "munge.socket").exists, 20), self._logs()
        self._start("slurmctld", "-D")
        self._start("slurmd", "-D", "-N", "node")
        self._wait_for_the_node()

    def forget_every_job(self):
        """As a controller does that has lost its state."""
        self._stop("slurmctld")
        self._start("slurmctld", "-D", "-c")
        self._wait_for_the_node()

    def call(self, *command):
        done = subprocess.run(command, env={**os.environ, **self.environ}, capture_output=True, text=True, timeout=60)
        return done.stdout.strip()

    def jobs(self, states="pending,running,completing"):
        """Their ids by name; of several with one name, the last."""
        listed = self.call("squeue", "--noheader", f"--states={states}", "--sort=i", "--format=%j %i")
        return dict(line.split() for line in listed.splitlines())

    def drain(self):
        self.call("scancel", f"--user={os.getuid()}")
        assert eventually(lambda: not self.jobs(), 60)

    def close(self):
        for name in reversed(list(self._daemons)):
            self._stop(name)
        shutil.rmtree(self.folder)

    def _wait_for_the_node(self):
        assert eventually(lambda: self.call("sinfo", "-h", "-p", "batch", "-o", "%T") == "idle", 60), self._logs()

    def _start(self, name, *arguments):
        with (self.folder / f"{name}.log").open("a") as log:
            command, environ = [self._programs[name], *arguments], {"PATH": os.environ["PATH"], **self.environ}
            self._daemons[name] = subprocess.Popen(command, env=environ, stdout=log, stderr=log, cwd=self.folder)

    def _stop(self, name):
        with self._daemons.pop(name) as daemon:
            daemon.terminate()
            with contextlib.suppress(subprocess.TimeoutExpired):
                daemon.wait(15)
            daemon.kill()

    def _logs(self):
        return "\n".join(log.read_text() for log in self.folder.glob("*.log"))


def _free_ports(count):
    with contextlib.ExitStack() as held:
        return [held.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(count)]
