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

ASSETS = ("repromatrix.css", "repromatrix.js")  # the first also marks a folder as ours to replace
FOLDERS = ("repros", "stacks", "sources", "logs")
DOCUMENTS = ("index.html", "results.json", "compatibility.md", "badge.svg")


def write_site(run: Run, folder: Path) -> None:
    if run.header.simulated:
        raise InputError("this run is simulated, so it may not be published. Print it with `repromatrix report`.")
    grid = Grid(run)
    _make_room(folder)
    for asset in ASSETS:
        (folder / asset).write_bytes((files(__name__) / "assets" / asset).read_bytes())
    for name in FOLDERS:
        (folder / name).mkdir()
    _write(folder / "results.json", json_.render(run))
    _write(folder / "compatibility.md", markdown.render(run))
    _write(folder / "badge.svg", badge.render(grid))
    Pages(View(grid), folder).write()


def _make_room(folder: Path) -> None:
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file, and the site is a folder. Give -o another name.")
    in_the_way = [name for name in (*FOLDERS, *DOCUMENTS) if (folder / name).exists()]
    if in_the_way and not (folder / ASSETS[0]).is_file():
        raise InputError(
            f"{folder} already holds {', '.join(in_the_way)}, and is not a site of ours. Give -o another folder."
        )
    folder.mkdir(parents=True, exist_ok=True)
    for name in FOLDERS:
        if name in in_the_way:
            shutil.rmtree(folder / name)


def _write(path: Path, content: str) -> None:
    path.write_text(content, encoding="utf-8", errors="replace")
