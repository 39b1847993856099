"""Renders the site's pages.

A big run repeats a few pieces 100,000 times. Those are macros in parts.html, each rendered once and joined here; all
that is joined has been escaped by them, or is a slug or a number.
"""

from __future__ import annotations

import html
from collections.abc import Callable, Iterable
from functools import lru_cache
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from repromatrix.report.headings import declared_in_words, in_words
from repromatrix.report.marks import STATES, Mark, mark_of
from repromatrix.report.notes import cell_warnings
from repromatrix.report.site.view import Case, Stack, View, slug
from repromatrix.results.records import Result
from repromatrix.results.store import read_log, read_source
from repromatrix.util import text

EXCERPT_LINES = 40


class Pages:
    def __init__(self, view: View, folder: Path) -> None:
        self.view, self.folder, self.run = view, folder, view.grid.run
        files = {result.source: result.file for result in view.grid.results}
        texts = {digest: read_source(self.run, digest) for digest in files}
        self.sources = {digest: (files[digest], source) for digest, source in texts.items() if source is not None}
        self.templates = Environment(
            loader=PackageLoader("repromatrix.report.site"),
            autoescape=True,
            undefined=StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
            auto_reload=False,
        )
        self.templates.filters |= {"count": text.count, "moment": text.moment, "web_link": text.web_link, "slug": slug}
        self.templates.filters |= {"declared": declared_in_words, "in_words": in_words, "warnings": cell_warnings}
        self.templates.globals |= {"pages": self, "view": view, "grid": view.grid, "run": self.run, "STATES": STATES}
        self._chip, self._cell, self._about, self._verdict, self._history = map(
            self._once, ("mark_chip", "cell", "about", "verdict", "history")
        )
        self._log, observed = self._once("log"), self._once("observed")
        self._stacks = {stack.slug: (html.escape(stack.short), observed(stack)) for stack in view.stacks}

    def write(self) -> None:
        for digest, (file, source) in self.sources.items():
            self._page("source.html", f"sources/{slug(digest)}.html", file=file, source=source)
        for stack in self.view.stacks:
            self._page("stack.html", f"stacks/{stack.slug}.html", stack=stack)
        for case in self.view.cases:
            self._page("repro.html", case.page, case=case)
        self._page("index.html", "index.html")

    def cells(self, row: Iterable[tuple[Mark, str, bool]]) -> Markup:
        cells = []
        for mark, address, changed in row:
            said = self._cell(mark, changed)
            inside = f'<a href="{address}">{said}</a>' if address else f"<span>{said}</span>"
            cells.append(f'<td class="{mark.state}{" changed" * changed}">{inside}</td>')
        return Markup("\n".join(cells))

    def panels(self, case: Case) -> Markup:
        found = ((stack, stack.column.results.get(case.repro)) for stack in self.view.stacks)
        return Markup("".join(self._panel(stack, result) for stack, result in found if result))

    def publish_log(self, log: str | None) -> tuple[str, str] | None:
        """Copies a log into the site. Returns its address there and its last lines."""
        content = read_log(self.run, log)
        if not log or not content or content.isspace():
            return None
        address = f"logs/{slug(log.rpartition('/')[2].removesuffix('.log'))}.txt"
        # A plain file can name its encoding only by a byte-order mark.
        (self.folder / address).write_text(text.printable(content), encoding="utf-8-sig")
        return address, text.tail(content, EXCERPT_LINES)

    def _panel(self, stack: Stack, result: Result) -> str:
        mark, history = mark_of(result), self.view.history
        heading, observed = self._stacks[stack.slug]
        how = f" ({html.escape(result.isolation)})" if result.isolation else ""
        rows = [
            self._about(result.repro, result.source),
            self._verdict(mark, result.message, result.known, result.looks_like, result.not_reproduced),
            observed,
            f"<dt>Runs</dt><dd>{result.passes:d} of {result.runs:d} passed, in {result.seconds:.1f} s{how}</dd>"
            if result.runs
            else "",
            self._history(history.strip(stack.column, result.repro)) if history.times else "",
            self._log(result.log, "../") if result.log else "",
        ]
        command = html.escape(self.view.grid.rerun(result.cell, result.repro))
        return (
            f'<section class="result" id="{stack.slug}">'
            f'<h2><a href="#{stack.slug}">{self._chip(mark)} {heading}</a></h2>'
            f'<dl>{"".join(rows)}<dt>Rerun</dt><dd><pre class="command">{command}</pre></dd></dl></section>\n'
        )

    def _once(self, name: str) -> Callable[..., str]:
        macro = getattr(self.templates.get_template("parts.html").module, name)
        return lru_cache(maxsize=1024)(lambda *arguments: str(macro(*arguments)))

    def _page(self, template: str, address: str, **values: object) -> None:
        page = self.templates.get_template(template).render(values)
        (self.folder / address).write_text(text.printable(page), encoding="utf-8")
