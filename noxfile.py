# /// script
# requires-python = ">=3.10"
# dependencies = [
#   "charset-normalizer>=3.3", "click>=8.2", "docker>=7.2", "jinja2>=3.1", "markdown-it-py>=3", "nox>=2026.10.20",
#   "numpy>=1.24", "nvidia-ml-py>=12.535", "packaging>=24", "pysource-minimize>=0.8", "pytest>=8.3",
#   "pytest-xdist>=3.6", "pywin32>=306; sys_platform == 'win32'", "pyyaml>=6", "requests>=2.31", "rich>=13",
#   "safetensors>=0.4", "tabulate>=0.9", "tomli>=2; python_version < '3.11'", "urllib3>=2", "uv>=0.11",
# ]
# ///
"""`nox -l` lists the sessions. nox installs the dependencies above by itself."""

import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import nox

sys.path.insert(0, str(Path(__file__).parent / "src"))

import repromatrix.sessions

repromatrix.sessions.register("matrix.yaml")

nox.options.default_venv_backend = "uv|virtualenv"
nox.options.reuse_venv = "yes"
PROJECT = nox.project.load_toml("pyproject.toml")
# These use no daemon and no fixed port, so they can run beside the other tests.
SELF_CONTAINED = [
    "tests/quick",
    "tests/portable",
    "tests/e2e/differential",
    "tests/e2e/cli/test_bisect.py",
    "tests/e2e/cli/test_compare.py",
    "tests/e2e/cli/test_shrink.py",
]


def install(session: nox.Session, group: str) -> None:
    session.install("-e", ".", *nox.project.dependency_groups(PROJECT, group), env={"UV_SYSTEM_CERTS": "1"})


def pytest(session: nox.Session, *arguments: str) -> None:
    install(session, "test")
    session.run("pytest", *arguments)


@nox.session(default=False)
def tests(session: nox.Session) -> None:
    """Run the tests; `-- tests/quick` runs those that need no torch, network or engine."""
    if session.posargs:
        pytest(session, *session.posargs)
        return
    install(session, "test")
    with ThreadPoolExecutor() as pool:
        beside = pool.submit(session.run, "pytest", "-p", "no:cacheprovider", *SELF_CONTAINED, silent=True)
        session.run("pytest", *(f"--ignore={path}" for path in SELF_CONTAINED))
    print(beside.result())


@nox.session(default=False)
def lint(session: nox.Session) -> None:
    """Run ruff on all code, and mypy on the source."""
    install(session, "lint")
    session.run("ruff", "check")
    session.run("ruff", "format", "--check")
    session.run("mypy")
    for_windows = map(str, sorted(Path("src").glob("**/system/**/win*.py")))
    session.run("mypy", "--platform=win32", "--follow-imports=silent", "--cache-dir=.mypy_cache/win32", *for_windows)


@nox.session(default=False)
def differential(session: nox.Session) -> None:
    """Compare runs with plain python and pytest on generated projects; `-- 7 50` is 50 of them from the seed 7."""
    session.env["DIFFERENTIAL_SEED"] = session.posargs[0] if session.posargs else "2"
    session.env["DIFFERENTIAL_PROJECTS"] = session.posargs[1] if len(session.posargs) > 1 else "300"
    pytest(session, "--capture=no", "tests/e2e/differential")


@nox.session(default=False)
def wheels(session: nox.Session) -> None:
    """Bisect over real releases of torch, and use their companions. Takes half an hour and 40 GB."""
    pytest(session, *(session.posargs or map(str, sorted(Path("tests/wheels").glob("*.py")))))


@nox.session(default=False)
def issues(session: nox.Session) -> None:
    """Triage the sample reports on three releases of torch, and shrink a buried bug. Needs Docker."""
    pytest(session, "--capture=no", "tests/issues", *session.posargs)


@nox.session(default=False)
def windows(session: nox.Session) -> None:
    """Run real cells under Wine, which it sets up from Debian's packages and conda-forge's Python. Takes 6 GB."""
    pytest(session, *(session.posargs or ["tests/windows"]))


@nox.session(default=False)
def libraries(session: nox.Session) -> None:
    """Compare three real libraries' suites with plain pytest, on two releases of torch. Needs a C++ compiler."""
    session.install("pip", "setuptools", env={"UV_SYSTEM_CERTS": "1"})  # to download source packages
    pytest(session, "--capture=no", "tests/libraries", *session.posargs)


@nox.session(default=False)
def rocblas(session: nox.Session) -> None:
    """Run cells on two of Debian's releases of ROCm, over a simulated kernel driver. Needs apt and 7 GB."""
    pytest(session, *(session.posargs or ["tests/rocblas"]))


@nox.session(default=False)
def dockerfiles(session: nox.Session) -> None:
    """Build the Dockerfiles of images/ with no registry, and run a cell in each. Needs Docker, mmdebstrap and 15 GB."""
    pytest(session, "--capture=no", "tests/dockerfiles/check_builds.py", *session.posargs)


@nox.session(default=False)
def slurm(session: nox.Session) -> None:
    """Run jobs on two real Slurm clusters with limits and a federation. Needs `.ci/install-fleet --accounting`."""
    pytest(session, "tests/e2e/fleet/check_slurm_accounting.py", *session.posargs)


@nox.session(default=False)
def bench(session: nox.Session) -> None:
    """Run the benchmarks that need no GPU; `-- scale` runs that one."""
    install(session, "test")
    session.install("pip", "setuptools", env={"UV_SYSTEM_CERTS": "1"})  # to download a source package
    session.run("python", "-m", "compileall", "-q", "src")  # as an installed copy would be
    for name in session.posargs or [
        "scale",
        "large_file",
        "suite",
        "real_suite",
        "cpu_matrix",
        "new_cell",
        "false_alarms",
    ]:
        session.run("python", f"benchmarks/{name}.py")
