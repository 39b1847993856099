"""A run as a static site, which needs neither a server nor JavaScript.

The index holds the table. Each repro and each stack has a page, so that the index stays light at any size.
"""

from __future__ import annotations

import shutil
from importlib.resources import files
from pathlib import Path

from repromatrix.errors import InputError
from repromatrix.report import json_, markdown, text
from repromatrix.report.grid import Grid
from repromatrix.report.headings import declared_in_words, in_words
from repromatrix.report.marks import STATES
from repromatrix.report.notes import cell_warnings
from repromatrix.report.site.badge import badge
from repromatrix.report.site.view import View, slug
from repromatrix.results.records import Run
from repromatrix.results.store import read_log, read_source

ASSETS = ("repromatrix.css", "repromatrix.js")  # the first also marks a folder as ours to replace
FOLDERS = ("repros", "stacks", "sources", "logs")
DOCUMENTS = ("index.html", "results.json", "compatibility.md", "badge.svg")
EXCERPT_LINES = 40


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
    _write(folder / "badge.svg", badge(grid))
    _write_pages(View(grid), folder)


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


def _write_pages(view: View, folder: Path) -> None:
    from jinja2 import Environment, PackageLoader, StrictUndefined

    run = view.grid.run

    def publish_log(log: str | None) -> tuple[str, str] | None:
        """Copies the log into the site. Returns its address there and its last lines."""
        content = read_log(run, log)
        if not log or not content or content.isspace():
            return None
        address = f"logs/{slug(log.rpartition('/')[2].removesuffix('.log'))}.txt"
        _write_plain(folder / address, content)
        return address, text.tail(content, EXCERPT_LINES)

    sources = {}
    for digest, file in {result.source: result.file for result in view.grid.results}.items():
        if (source := read_source(run, digest)) is not None:
            sources[digest] = (file, text.printable(source))

    templates = Environment(
        loader=PackageLoader(__name__), autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    templates.filters |= {"count": text.count, "moment": text.moment, "web_link": text.web_link, "slug": slug}
    templates.filters |= {"declared": declared_in_words, "in_words": in_words, "warnings": cell_warnings}
    templates.globals |= {"view": view, "grid": view.grid, "run": run, "STATES": STATES}
    templates.globals |= {"publish_log": publish_log, "sources": sources}

    def page(template: str, address: str, **values: object) -> None:
        _write(folder / address, text.printable(templates.get_template(template).render(values)))

    for digest, (file, source) in sources.items():
        page("source.html", f"sources/{slug(digest)}.html", file=file, source=source)
    for stack in view.stacks:
        page("stack.html", f"stacks/{stack.slug}.html", stack=stack)
    for row in view.cases:
        page("repro.html", row.page, row=row)
    page("index.html", "index.html")


def _write(path: Path, content: str) -> None:
    path.write_text(content, encoding="utf-8", errors="replace")


def _write_plain(path: Path, content: str) -> None:
    """A plain file cannot name its encoding but by a byte-order mark."""
    path.write_text(text.printable(content), encoding="utf-8-sig")
