# /// script
# requires-python = ">=3.10"
# dependencies = [
#   "click>=8.2", "docker>=7.2", "filelock>=3.13", "jinja2>=3.1", "nox>=2025.11.12", "nvidia-ml-py>=12.535",
#   "packaging>=24", "pytest>=8.3", "pytest-xdist>=3.6", "pyyaml>=6", "rich>=13", "tabulate>=0.9",
#   "tomli>=2; python_version < '3.11'", "uv>=0.11",
# ]
# ///
"""`nox -l` lists the sessions. nox installs the dependencies above by itself."""

import sys
from pathlib import Path

import nox

sys.path.insert(0, str(Path(__file__).parent / "src"))

import repromatrix.sessions

repromatrix.sessions.register("matrix.yaml")

nox.options.default_venv_backend = "uv|virtualenv"
nox.options.reuse_venv = "yes"
PROJECT = nox.project.load_toml("pyproject.toml")


def install(session: nox.Session, group: str) -> None:
    session.install("-e", ".", *nox.project.dependency_groups(PROJECT, group), env={"UV_SYSTEM_CERTS": "1"})


@nox.session(default=False)
def tests(session: nox.Session) -> None:
    """Run the tests; `-- tests/quick` runs those that need no torch, network or engine."""
    install(session, "test")
    session.run("pytest", *session.posargs)


@nox.session(default=False)
def lint(session: nox.Session) -> None:
    """Run ruff on all code, and mypy on the source."""
    install(session, "lint")
    session.run("ruff", "check")
    session.run("ruff", "format", "--check")
    session.run("mypy")
