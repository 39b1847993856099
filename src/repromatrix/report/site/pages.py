"""Writes the site's pages from the templates."""

from __future__ import annotations

import html
from collections.abc import Callable
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from repromatrix.report.comparisons import Shown
from repromatrix.report.grid import Grid
from repromatrix.report.headings import declared_in_words, in_words
from repromatrix.report.marks import LEGEND, State, mark_of
from repromatrix.report.site.addresses import log_file, repro_page, slug
from repromatrix.report.site.plot import Plot
from repromatrix.report.site.templating import load_templates
from repromatrix.report.site.view import View
from repromatrix.results.store import read_log, read_source
from repromatrix.triage.compare.stored import comparisons_around
from repromatrix.util.text import count, moment, printable, tail, web_link

EXCERPT_LINES = 40
FILTERS: dict[str, Callable[..., object]] = {
    "count": count,
    "declared_in_words": declared_in_words,
    "escaped": html.escape,  # for the text of each result; quicker than `e`, which makes a Markup
    "in_words": in_words,
    "mark": mark_of,
    "moment": moment,
    "repro_page": repro_page,
    "slug": slug,
    "web_link": web_link,
}
# A large run repeats these macros of parts.html 100,000 times, with few distinct arguments. Each is also a filter that
# remembers what it rendered, and the templates' two long loops use those.
CACHED_MACROS = ("about", "history", "log", "observed", "place", "place_class", "result_heading", "verdict")
CACHE_SIZE = 1024


class Source(NamedTuple):
    file: str
    text: str


class PublishedLog(NamedTuple):
    address: str
    excerpt: str


class Pages:
    def __init__(self, view: View, folder: Path) -> None:
        self.view = view
        self.folder = folder
        self.run = view.grid.run
        self.sources = _read_sources(view.grid)

        self.templates = load_templates()
        self.templates.filters.update(FILTERS)
        self.templates.filters.update(rerun=view.grid.rerun, strip=view.history.strip)
        self.templates.globals.update(
            LEGEND=LEGEND,
            Plot=Plot,
            State=State,
            grid=view.grid,
            publish_log=self._publish_log,
            run=self.run,
            sources=self.sources,
            view=view,
        )
        for name in CACHED_MACROS:
            self.templates.filters[name] = self._cached_macro(name)

    def write(self) -> None:
        for digest, source in self.sources.items():
            self._write_page("source.html", f"sources/{slug(digest)}.html", source=source)
        for stack in self.view.stacks:
            self._write_page("stack.html", f"stacks/{stack.slug}.html", stack=stack)
        for file in self.view.files:
            if file.groups:
                self._write_page("file.html", file.page, file=file)
            for case in file.cases:
                self._write_page("repro.html", case.page, case=case)
        self._write_page("index.html", "index.html", comparisons=list(map(Shown, comparisons_around(self.run))))

    def _write_page(self, template: str, address: str, **values: object) -> None:
        page = self.templates.get_template(template).render(values)
        (self.folder / address).write_text(printable(page), encoding="utf-8")

    def _cached_macro(self, name: str) -> Callable[..., str]:
        macro = getattr(self.templates.get_template("parts.html").module, name)

        # Every page goes through all the stacks in turn, so a cache smaller than that would never hit.
        @lru_cache(maxsize=CACHE_SIZE + len(self.view.stacks))
        def render(*arguments: object) -> str:
            return str(macro(*arguments))

        return render

    def _publish_log(self, log: str | None) -> PublishedLog | None:
        """Copy a log into the site, unless it is missing or blank."""
        text = read_log(self.run, log)
        if not log or not text or text.isspace():
            return None
        address = log_file(log)
        # A plain file can name its encoding only by a byte-order mark.
        (self.folder / address).write_text(printable(text), encoding="utf-8-sig")
        return PublishedLog(address, tail(text, EXCERPT_LINES))


def _read_sources(grid: Grid) -> dict[str, Source]:
    """Return those of the repros' sources that the run stored, by digest."""
    one_for_each_source = {result.source: result for result in grid.results}
    sources = {}
    for digest, result in one_for_each_source.items():
        text = read_source(grid.run, digest)
        if text is not None:
            sources[digest] = Source(result.file, text)
    return sources
