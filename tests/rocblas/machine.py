"""A simulated machine: Debian's real ROCm, over the simulated driver of driver/ and the cards of cards.py.

bubblewrap gives each command a /dev and a /sys of its own, so nothing outside it ever sees those cards.
"""

import json
import subprocess
import sysconfig
from pathlib import Path

from rocblas.cards import SETTINGS, describe, render_node
from support.paths import REPOSITORY
from support.user_project import OFFLINE, UserProject
from uv import find_uv_bin

DRIVER_SOURCE = Path(__file__).parent / "driver"
DRIVER = "/etc/simulated-amdgpu.so"
GEMM_KERNELS = "Cijk_"  # how the name of each starts
PYTHON = "/usr/bin/python3"
CERTIFICATES = "/etc/ssl/certs/ca-certificates.crt"  # uv asks no index without some, even over plain HTTP


class System:
    """One release's software, with the driver built for it. `root` has the packages, and `etc` is made here."""

    def __init__(self, root, etc):
        self.root = root
        self.etc = etc
        options = ["-shared", "-fPIC", "-O1", "-g", "-fvisibility=hidden", "-Wall"]
        self._configure("gcc", *options, "-o", DRIVER, *sorted(DRIVER_SOURCE.glob("*.c")))
        self._configure("/sbin/ldconfig", "-X")  # ctypes finds libraries through its cache
        (etc / "ld.so.preload").write_text(f"{DRIVER}\n")  # not LD_PRELOAD, which counts as part of a cell's stack

    def sandbox(self):
        """Return the start of a command that runs in this system. Python may write its bytecode there."""
        libraries = self.root / "usr/lib/x86_64-linux-gnu"
        loader = [libraries / "ld-linux-x86-64.so.2", "--library-path", libraries]  # its bwrap needs its own libc
        return [
            *[*loader, self.root / "usr/bin/bwrap"],
            *["--die-with-parent", "--unshare-pid", "--cap-drop", "ALL"],
            *["--dev", "/dev", "--proc", "/proc", "--tmpfs", "/tmp"],
            *["--bind", self.root / "usr", "/usr"],
            *["--symlink", "usr/bin", "/bin"],
            *["--symlink", "usr/sbin", "/sbin"],
            *["--symlink", "usr/lib", "/lib"],
            *["--symlink", "usr/lib64", "/lib64"],
            *["--bind", self.etc, "/etc"],
            *["--ro-bind", CERTIFICATES, CERTIFICATES],
            # Debian's Python borrows repromatrix and its dependencies from the one that runs these tests.
            *["--bind", REPOSITORY, REPOSITORY],
            *["--bind", sysconfig.get_path("purelib"), "/usr/lib/python3/dist-packages"],
            *["--tmpfs", "/usr/local", "--ro-bind", find_uv_bin(), "/usr/local/bin/uv"],
        ]

    def _configure(self, *command):
        subprocess.run([*self.sandbox(), *command], check=True, env={"PATH": "/usr/bin"})


class Machine(UserProject):
    """A user's project on a machine with these cards. Every command that it starts runs on that machine."""

    def __init__(self, folder, system, cards, **environ):
        super().__init__(folder / "project")
        self.environ = {
            "PATH": "/usr/bin",
            "HOME": str(folder),
            "REPROMATRIX_BACKEND": "local",
            "REPROMATRIX_SIMULATED": "true",
            **OFFLINE,
            **environ,
        }
        self._root = system.root
        self._hardware = folder / "hardware"
        describe(cards, self._hardware)
        self._sandbox = [
            *system.sandbox(),
            *["--bind", folder, folder],
            *["--ro-bind", self._hardware / "sys", "/sys"],
            *["--ro-bind", self._hardware / "run", "/run"],
        ]
        self._devices = {"/dev/kfd": "/dev/zero"}  # a device file, and the real file that stands in for it
        for index in range(len(cards)):
            self._devices[f"/dev/dri/{render_node(index)}"] = "/dev/zero"

    def remove(self, device):
        """Take a device file away, as a container that was not given it."""
        del self._devices[device]

    def forbid(self, device):
        """Make a device file one that this user may not open."""
        forbidden = self._hardware / "forbidden"
        forbidden.touch(mode=0)
        self._devices[device] = forbidden

    def break_kernels(self, start):
        """Make every kernel whose name starts like this have a page fault."""
        (self._hardware / SETTINGS / "broken_kernels").write_text(start)

    def hide_names_from_rocm(self):
        """Move libdrm's list of names to where this libdrm does not look, which is how ROCm's wheels find a host."""
        self._sandbox += ["--ro-bind", self._root / "usr/share/libdrm", "/opt/amdgpu/share/libdrm"]
        self._sandbox += ["--tmpfs", "/usr/share/libdrm"]

    def start(self, *arguments, program=(PYTHON, "-m", "repromatrix"), **environ):
        command = list(self._sandbox)
        for device, stand_in in self._devices.items():
            command += ["--dev-bind", stand_in, device]
        return super().start(*arguments, program=[*command, *program], **environ)

    def python(self, code, **options):
        """Run Python code, which can import the repros' bindings, and return its finished process."""
        return self.call("-c", code, program=[PYTHON], PYTHONPATH=str(REPOSITORY / "repro"), **options)

    def ask(self, code, **options):
        """Run Python code that prints JSON, and return the value."""
        return json.loads(self.python(code, expect=0, **options).stdout)
