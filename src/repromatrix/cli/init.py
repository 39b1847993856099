"""`repromatrix init`."""

from __future__ import annotations

import importlib.metadata
import json
import logging
import os
from pathlib import Path
from urllib.parse import unquote, urlsplit

import click

from repromatrix.bundled import PACKAGE, bundled_root
from repromatrix.cli.library_matrix import matrix_text
from repromatrix.errors import ExitCode, InputError
from repromatrix.fleet.github_setup import DEADLINE, NIGHTLY, PULL_REQUESTS, TRIAGE, setup_advice
from repromatrix.matrix.file.default import DEFAULT_MATRIX
from repromatrix.matrix.library import is_library, read_library

log = logging.getLogger(__name__)

COPIED = ("matrix.yaml", "known-issues.yaml", "images/*.Dockerfile", "repro/*.py")
NOXFILE = Path("noxfile.py")
GITIGNORE = Path(".gitignore")

OWN_SOURCE_LINE = '  SOURCE: "."\n'  # the line by which our own workflows install their checkout
IGNORED = "/.nox/\n/site/\n/results/*\n!/results/recorded/\n"
REGISTRATION = 'import repromatrix.sessions\n\nrepromatrix.sessions.register("matrix.yaml")\n'
NOXFILE_DOCSTRING = '"""`nox -s matrix` runs matrix.yaml; `nox -l` lists a session for each cell."""\n\n'
SELF_INSTALLING = """\
# nox installs this when it lacks it. For other machines, name a copy of repromatrix that they can reach.
# /// script
# dependencies = ["nox", {requirement}]
# ///
"""


@click.command("init")
@click.argument("folder", type=click.Path(path_type=Path, file_okay=False), default=".")
@click.option("--library", is_flag=True, help="A matrix for the library in FOLDER and its tests, with no repros.")
@click.option("--nightly", is_flag=True, help=f"Also write {NIGHTLY}, which runs the matrix and publishes the table.")
@click.option("--pull-requests", is_flag=True, help=f"Also write {PULL_REQUESTS}, which compares each with its base.")
@click.option("--triage", is_flag=True, help=f"Also write {TRIAGE}, which triages each issue that is labelled.")
def command(folder: Path, library: bool, nightly: bool, pull_requests: bool, triage: bool) -> ExitCode:
    """Write a matrix, known issues, a noxfile, images/ and the bundled repros. Overwrites nothing."""
    files = {DEFAULT_MATRIX: matrix_text(read_library(folder)).encode()} if library else _bundled_files()
    files[NOXFILE] = _noxfile_text().encode()
    files[GITIGNORE] = IGNORED.encode()

    wanted = {NIGHTLY: nightly, PULL_REQUESTS: pull_requests, TRIAGE: triage}
    workflows = [workflow for workflow, is_wanted in wanted.items() if is_wanted]
    requirement = _requirement_for_runners(folder) if workflows else ""
    for workflow in workflows:
        files[workflow] = _workflow_text(workflow, requirement).encode()
    if nightly and not os.path.lexists(folder / NIGHTLY):  # it cancels that one's runs, which only ours is ready for
        files[DEADLINE] = (bundled_root() / DEADLINE).read_bytes()

    written = _write_missing(files, folder)

    if NOXFILE not in written and b"repromatrix" not in (folder / NOXFILE).read_bytes():
        click.echo(f"\nAdd to your noxfile:\n\n{REGISTRATION}", nl=False)
    if set(workflows) & set(written):
        click.echo("\n" + "\n".join(setup_advice(requirement, folder, has_nightly=NIGHTLY in written)))
    if TRIAGE in written:
        click.echo('- Create the label "repromatrix". Giving it to an issue starts the triage.')
    if not library and DEFAULT_MATRIX in written and is_library(folder):
        click.echo("\nTo test this project instead, delete matrix.yaml and run `repromatrix init --library`.")
    click.echo("\nNext: `repromatrix plan` lists the cells, and `nox -s matrix` runs them.")
    return ExitCode.OK


def _bundled_files() -> dict[Path, bytes]:
    root = bundled_root()
    log.debug("copying from %s", root)
    files = {}
    for pattern in COPIED:
        for path in sorted(root.glob(pattern)):
            files[path.relative_to(root)] = path.read_bytes()
    return files


def _write_missing(files: dict[Path, bytes], folder: Path) -> list[Path]:
    """Write the files that the folder lacks, and return their names."""
    written = []
    for name, content in files.items():
        path = folder / name
        if os.path.lexists(path):
            click.echo(f"kept  {path}")
        else:
            _write_new(path, content)
            written.append(name)
            click.echo(f"wrote {path}")
    return written


def _write_new(path: Path, content: bytes) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("xb") as file:
            file.write(content)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}.") from error


def _noxfile_text() -> str:
    text = NOXFILE_DOCSTRING + REGISTRATION
    origin = installed_from()
    if not origin:
        log.debug("the noxfile will not install repromatrix, since this copy's origin is unknown")
        return text
    log.debug("the noxfile will install repromatrix from %s", origin)
    requirement = json.dumps(f"repromatrix @ {origin}")
    return SELF_INSTALLING.format(requirement=requirement) + text


def _workflow_text(workflow: Path, requirement: str) -> str:
    text = (bundled_root() / workflow).read_text(encoding="utf-8")
    before, after = text.split(OWN_SOURCE_LINE)
    quoted = json.dumps(requirement, ensure_ascii=False)
    return f"{before}  SOURCE: {quoted}\n{after}"


def _requirement_for_runners(folder: Path) -> str:
    """Return what pip is to install in a workflow. It is empty, which stops the workflow, if that is unknown."""
    origin = installed_from() or _checkout_url()
    if not origin:
        return ""
    if origin.startswith("file:") and "#" not in origin:
        path = _path_in(origin).resolve()
        project = folder.resolve()
        if path.is_relative_to(project):
            log.debug("this copy of repromatrix is inside the project, so the runners will have it too")
            return f"./{path.relative_to(project).as_posix()}"
    return f"repromatrix @ {origin}"


def _checkout_url() -> str | None:
    root = bundled_root()
    return root.as_uri() if (root / "pyproject.toml").is_file() else None


def installed_from() -> str | None:
    """Return the URL that this copy came from (PEP 610). The bare name would fetch a stranger's package."""
    try:
        distribution = importlib.metadata.distribution("repromatrix")
    except importlib.metadata.PackageNotFoundError:
        return None
    installed_package = Path(str(distribution.locate_file("repromatrix")))
    if installed_package.resolve() != PACKAGE:  # the metadata is another copy's, or an editable install's
        return None

    record = json.loads(distribution.read_text("direct_url.json") or "{}")
    url: str = record.get("url", "")
    scheme = urlsplit(url).scheme
    if not scheme or (scheme == "file" and not _path_in(url).exists()):
        return None
    if vcs := record.get("vcs_info"):
        url = f"{vcs['vcs']}+{url}@{vcs['commit_id']}"
    if "subdirectory" in record:
        url += f"#subdirectory={record['subdirectory']}"
    return url


def _path_in(url: str) -> Path:
    return Path(unquote(urlsplit(url).path))
