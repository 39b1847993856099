"""A run as a static site, which needs neither a server nor JavaScript.

The index holds the table. Each repro and each stack has a page, so that the index stays light at any size.
"""

from __future__ import annotations

import shutil
from importlib.resources import files
from pathlib import Path

from repromatrix.errors import InputError
from repromatrix.report.formats import json_, markdown
from repromatrix.report.grid import Grid
from repromatrix.report.site import badge
from repromatrix.report.site.pages import Pages
from repromatrix.report.site.view import View
from repromatrix.results.records import Run

STYLE_SHEET = "repromatrix.css"  # it also marks a folder as a site of ours, which may be replaced
ASSETS = (STYLE_SHEET, "repromatrix.js")
FOLDERS = ("repros", "stacks", "sources", "logs")
DOCUMENTS = ("index.html", "results.json", "compatibility.md", "badge.svg")


def write_site(run: Run, folder: Path) -> None:
    if run.header.simulated:
        raise InputError("this run is simulated, so it may not be published. Print it with `repromatrix report`.")
    grid = Grid(run)
    _check_destination(folder)
    _copy_assets(folder)
    _empty_subfolders(folder)
    _write(folder / "results.json", json_.render(run))
    _write(folder / "compatibility.md", markdown.render(run))
    _write(folder / "badge.svg", badge.render(grid))
    Pages(View(grid), folder).write()


def _check_destination(folder: Path) -> None:
    """Refuse a folder in which the site would replace someone else's files."""
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file, and the site is a folder. Give -o another name.")
    in_the_way = [name for name in FOLDERS + DOCUMENTS if (folder / name).exists()]
    is_ours = (folder / STYLE_SHEET).is_file()
    if in_the_way and not is_ours:
        raise InputError(
            f"{folder} already holds {', '.join(in_the_way)}, and is not a site of ours. Give -o another folder."
        )


def _copy_assets(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for name in ASSETS:
        asset = files(__name__) / "assets" / name
        (folder / name).write_bytes(asset.read_bytes())


def _empty_subfolders(folder: Path) -> None:
    for name in FOLDERS:
        subfolder = folder / name
        if subfolder.exists():
            shutil.rmtree(subfolder)
        subfolder.mkdir()


def _write(path: Path, text: str) -> None:
    path.write_text(text, encoding="utf-8", errors="replace")
