"""A real slurmdbd with its MariaDB, on loopback. Limits, `--clusters` and federations all need it."""

import getpass
import os
import subprocess

from support.real_parts import program
from support.slurm_cluster import HOST, Daemons, two_free_ports
from support.user_project import eventually

CONFIGURATION = """\
DbdHost={host}
DbdAddr=127.0.0.1
DbdPort={port}
CommunicationParameters=NoInAddrAny
SlurmUser={user}
AuthType=auth/munge
AuthInfo=socket={munge_socket}
PidFile={folder}/slurmdbd.pid
StorageType=accounting_storage/mysql
StorageHost=127.0.0.1
StoragePort={database_port}
StorageUser={user}
"""
CLUSTER_SETTINGS = """\
AccountingStorageType=accounting_storage/slurmdbd
AccountingStorageHost=127.0.0.1
AccountingStoragePort={port}
AccountingStoragePass={munge_socket}
AccountingStorageEnforce=associations,limits,qos
AccountingStorageTRES=gres/gpu
"""


class SlurmAccounting(Daemons):
    def start(self):
        self.munge_socket = self._start_munge()
        port, database_port = two_free_ports()
        self._start_database(database_port)
        self.cluster_settings = CLUSTER_SETTINGS.format(port=port, munge_socket=self.munge_socket)

        configuration = CONFIGURATION.format(
            host=HOST,
            port=port,
            user=getpass.getuser(),
            munge_socket=self.munge_socket,
            folder=self.folder,
            database_port=database_port,
        )
        file = self.folder / "slurmdbd.conf"
        file.touch(0o600)
        file.write_text(configuration)
        # sacctmgr reads this one.
        (self.folder / "slurm.conf").write_text(f"ClusterName=none\nSlurmctldHost=localhost\n{self.cluster_settings}")
        self._start("slurmdbd", "-D")
        assert eventually(lambda: "normal" in self.call("sacctmgr", "show", "qos"), 60), self._logs()

    def manage(self, words):
        """Change something with sacctmgr."""
        command = ["sacctmgr", "--immediate", *words.split()]
        done = subprocess.run(command, env=os.environ | self.environ, capture_output=True, text=True, timeout=60)
        assert done.returncode == 0, done.stdout + done.stderr

    def _start_database(self, port):
        options = ["--no-defaults", f"--datadir={self.folder}/database", f"--user={getpass.getuser()}"]
        subprocess.run([program("mariadb-install-db"), *options], check=True, capture_output=True)
        socket_file = self.folder / "database.socket"
        self._start(
            "mariadbd",
            *options,
            "--skip-grant-tables",
            "--bind-address=127.0.0.1",
            f"--port={port}",
            f"--socket={socket_file}",
        )
        assert eventually(socket_file.exists, 60), self._logs()
