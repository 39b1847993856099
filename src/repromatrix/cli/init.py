"""`repromatrix init`."""

from __future__ import annotations

import contextlib
import importlib.metadata
import json
import os
from pathlib import Path
from urllib.parse import unquote, urlsplit

import click

from repromatrix.bundled import PACKAGE, bundled_root
from repromatrix.errors import InputError

COPIED = ("matrix.yaml", "known-issues.yaml", "conftest.py", "images/*.Dockerfile", "repro/*.py")
NIGHTLY = Path(".github/workflows/nightly.yml")
OWN_SOURCE = '  SOURCE: "."\n'  # the line by which our own nightly installs its checkout
GITIGNORE = "/.nox/\n/site/\n/results/*\n!/results/recorded/\n"
REGISTRATION = 'import repromatrix.sessions\n\nrepromatrix.sessions.register("matrix.yaml")\n'
NOXFILE = f'"""`nox -s matrix` runs matrix.yaml; `nox -l` lists a session for each cell."""\n\n{REGISTRATION}'
SELF_INSTALLING = """\
# nox installs this when it lacks it. For other machines, name a copy of repromatrix that they can reach.
# /// script
# dependencies = ["nox", {requirement}]
# ///
"""


@click.command("init")
@click.argument("folder", type=click.Path(path_type=Path, file_okay=False), default=".")
@click.option("--nightly", is_flag=True, help=f"Also write {NIGHTLY}, which runs the matrix and publishes the table.")
def command(folder: Path, nightly: bool) -> int:
    """Write a matrix, known issues, a noxfile, conftest.py, images/ and the bundled repros. Overwrites nothing."""
    bundled = bundled_root()
    files = {path.relative_to(bundled): path.read_bytes() for one in COPIED for path in sorted(bundled.glob(one))}
    files |= {Path("noxfile.py"): _noxfile().encode(), Path(".gitignore"): GITIGNORE.encode()}
    source = _source_for_runners(folder) if nightly else ""
    if nightly:
        files[NIGHTLY] = _nightly(source).encode()
    kept = [name for name in files if os.path.lexists(folder / name)]
    for name, content in files.items():
        if name not in kept:
            _write(folder / name, content)
        click.echo(f"{'kept ' if name in kept else 'wrote'} {folder / name}")
    if Path("noxfile.py") in kept and b"repromatrix" not in (folder / "noxfile.py").read_bytes():
        click.echo(f"\nAdd to your noxfile:\n\n{REGISTRATION}", nl=False)
    if nightly and NIGHTLY not in kept:
        if not source or "file:" in source:
            click.echo(f"\nGitHub cannot reach this copy of repromatrix. In {NIGHTLY}, set SOURCE to one that it can.")
        click.echo("\nFor the nightly, list your `runners` in matrix.yaml, and set Pages' source to GitHub Actions.")
    click.echo("\nNext: `repromatrix plan` lists the cells, and `nox -s matrix` runs them.")
    return 0


def _write(path: Path, content: bytes) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("xb") as file:
            file.write(content)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}.") from error


def _noxfile() -> str:
    origin = installed_from()
    return (SELF_INSTALLING.format(requirement=json.dumps(f"repromatrix @ {origin}")) if origin else "") + NOXFILE


def _nightly(source: str) -> str:
    before, after = (bundled_root() / NIGHTLY).read_text(encoding="utf-8").split(OWN_SOURCE)
    return f"{before}  SOURCE: {json.dumps(source, ensure_ascii=False)}\n{after}"


def _source_for_runners(folder: Path) -> str:
    """What pip is to install in the nightly. Empty, which stops the workflow, if this copy's origin is unknown."""
    checkout = bundled_root()
    origin = installed_from() or (checkout.as_uri() if (checkout / "pyproject.toml").is_file() else "")
    path = Path(unquote(urlsplit(origin).path)).resolve()
    if origin.startswith("file:") and "#" not in origin and path.is_relative_to(folder.resolve()):
        return f"./{path.relative_to(folder.resolve())}"
    return origin and f"repromatrix @ {origin}"


def installed_from() -> str | None:
    """The URL that this copy came from (PEP 610). The bare name would fetch a stranger's package."""
    with contextlib.suppress(importlib.metadata.PackageNotFoundError):
        distribution = importlib.metadata.distribution("repromatrix")
        origin = json.loads(distribution.read_text("direct_url.json") or "{}")
        is_this_copy = Path(str(distribution.locate_file("repromatrix"))).resolve() == PACKAGE
        url = urlsplit(origin.get("url", ""))
        if is_this_copy and url.scheme and (url.scheme != "file" or Path(unquote(url.path)).exists()):
            vcs = origin.get("vcs_info")
            address = f"{vcs['vcs']}+{origin['url']}@{vcs['commit_id']}" if vcs else origin["url"]
            return address + (f"#subdirectory={origin['subdirectory']}" if "subdirectory" in origin else "")
    return None
