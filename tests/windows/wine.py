"""Wine from Debian's packages, with conda-forge's Python for Windows and this checkout installed in it."""

import contextlib
import os
import shutil
import ssl
import subprocess
from pathlib import Path

from support.debian import Apt
from support.paths import REPOSITORY
from support.real_parts import program
from support.user_project import UserProject

SUITE = "trixie"  # bookworm's Wine 8 cannot run uv
PACKAGES = ("wine", "wine64", "libwine", "libz-mingw-w64", "libc6", "libgcc-s1", "libunwind8", "liblzma5")
FOR_ACCENTS = "libc-bin"  # it has the locale C.UTF-8
PYTHON = r"C:\venv\Scripts\python.exe"
HOLD = 'mount --bind "$0" /usr && echo ready && read _'
ENTER = 'exec nsenter --target "$0" --user --mount --preserve-credentials --wdns="$PWD" "$@"'
# These name this machine's folders, in a way that Windows' programs would misread.
LINUX_ONLY = ("SSL_CERT_DIR", "PIP_FIND_LINKS", "PYENV_ROOT", "VIRTUAL_ENV", "UV_PYTHON", "TMPDIR", "XDG_CACHE_HOME")
CERTIFICATE_VARIABLES = ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "PIP_CERT", "CURL_CA_BUNDLE")


class Wine:
    def __init__(self, folder):
        self.drive = folder / "prefix" / "drive_c"
        self._folder = folder
        self._root = folder / "root"
        self.wine = ()  # the start of a command, while it is running
        certificates = windows_path(Path(ssl.get_default_verify_paths().cafile).resolve())
        self.environ = {
            **{name: value for name, value in os.environ.items() if name not in LINUX_ONLY},
            **dict.fromkeys(CERTIFICATE_VARIABLES, certificates),
            "WINEPREFIX": str(folder / "prefix"),
            "WINESERVER": "/usr/lib/wine/wineserver64",
            "WINEDLLOVERRIDES": "mscoree,mshtml=",  # or it would download them
            "WINEDEBUG": "-all",
            "LANG": "C.UTF-8",
            "PYTHONDONTWRITEBYTECODE": "",
            "PYTHONPYCACHEPREFIX": r"C:\bytecode",
        }

    @contextlib.contextmanager
    def running(self):
        if not self._root.exists():
            self._unpack()
        (self._folder / "prefix").mkdir(exist_ok=True)
        # Its own /usr, in a mount namespace, gives it the newer C library that it needs.
        holder = [program("unshare"), "--map-root-user", "--mount", "sh", "-c", HOLD, self._root / "usr"]
        with subprocess.Popen(holder, env=self.environ, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
            assert process.stdout.readline()
            # All in that one namespace, or the server may not set a thread's affinity, and torch's OpenMP aborts.
            inside = ("sh", "-c", ENTER, str(process.pid))
            self.wine = (*inside, "/usr/lib/wine/wine64")
            try:
                self._call(*inside, self.environ["WINESERVER"], "--persistent")
                self._call(*self.wine, "wineboot")
                self._install()
                yield self
            finally:
                self._call(*inside, self.environ["WINESERVER"], "--kill")

    def project(self, name, **variables):
        """Return an empty project in the Windows user's own folder."""
        (user,) = (folder for folder in self.drive.glob("users/*") if folder.name != "Public")
        shutil.rmtree(user / name, ignore_errors=True)
        project = UserProject(user / name, **variables)
        project.environ = {name: value for name, value in project.environ.items() if name not in LINUX_ONLY}
        project.environ |= {name: value for name, value in self.environ.items() if value != os.environ.get(name)}
        del project.environ["REPROMATRIX_BACKEND"]
        project.program = (*self.wine, PYTHON, "-m", "repromatrix")
        return project

    def _unpack(self):
        draft = self._folder / "draft"
        shutil.rmtree(draft, ignore_errors=True)
        apt = Apt(draft / "apt", [SUITE])
        apt.download(*PACKAGES, FOR_ACCENTS)
        apt.unpack(draft / "root")
        # What libwine's postinst does: zlib is marked as one of Wine's own libraries.
        zlib = bytearray((draft / "root/usr/x86_64-w64-mingw32/lib/zlib1.dll").read_bytes())
        zlib[64:96] = b"Wine builtin DLL".ljust(32, b"\0")
        (draft / "root/usr/lib/x86_64-linux-gnu/wine/x86_64-windows/zlib1.dll").write_bytes(zlib)
        (draft / "root").rename(self._root)
        shutil.rmtree(draft)

    def _install(self):
        base = self.drive / "Python 311"
        if not (self.drive / "venv").exists():
            shutil.rmtree(base, ignore_errors=True)
            create = [program("micromamba"), "create", "--yes", "--quiet", "--platform=win-64", "--prefix", base]
            subprocess.run([*create, "--override-channels", "--channel=conda-forge", "python=3.11"], check=True)
            shutil.rmtree(base / "lib", ignore_errors=True)  # its pip, laid out for Linux, would hide Lib
            # numpy needs functions that Wine's C runtime lacks. Microsoft's own comes with this Python.
            shutil.copy(base / "ucrtbase.dll", self.drive / "windows" / "system32")
            self._call(
                *self.wine,
                "reg",
                "add",
                r"HKCU\Software\Wine\DllOverrides",
                "/v",
                "ucrtbase",
                "/d",
                "native,builtin",
                "/f",
            )
            self._call(*self.wine, base / "python.exe", "-m", "venv", r"C:\venv")
        self._call(*self.wine, PYTHON, "-m", "pip", "install", "--quiet", "uv")
        packages = ["--reinstall-package=repromatrix", windows_path(REPOSITORY), "hypothesis"]
        self._call(*self.wine, PYTHON, "-m", "uv", "pip", "install", "--quiet", *packages)

    def _call(self, *command):
        """The output goes to a file, since Wine's services would keep a pipe open."""
        log = self._folder / "set-up.log"
        with log.open("wb") as output:
            streams = {"stdin": subprocess.DEVNULL, "stdout": output, "stderr": output}
            done = subprocess.run(command, env=self.environ, cwd=self._folder, timeout=900, **streams)
        assert done.returncode == 0, log.read_text(errors="replace")


def windows_path(path):
    return "Z:" + str(path).replace("/", "\\")
