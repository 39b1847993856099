"""Asks the cell's pytest which of the targets' files it ignores, and which it takes."""

from __future__ import annotations

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from repromatrix.errors import InputError
from repromatrix.incell.wire import DEFAULT_NAMING, FoundFile, Listing, Naming, fits_python_files
from repromatrix.repros.discover import Target
from repromatrix.repros.repro import Repro, id_of, read_repro
from repromatrix.run.measure.bench import Bench
from repromatrix.util.threads import start_workers

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class File:
    repro: Repro
    target: Target
    configuration: str | None  # pytest's ini file for the target
    naming: Naming
    by_name: bool  # pytest takes it by its name
    otherwise: bool  # pytest looks in it for doctests, or for a plugin's kind of test
    is_helper: bool  # it never runs as a script, and has results only if pytest finds tests in it

    @property
    def id(self) -> str:
        return self.repro.id

    @property
    def is_in_suite(self) -> bool:
        """Whether plain pytest, started with the target, would collect it without being made to."""
        return self.by_name or (self.otherwise and self.target.is_folder)


def find_files(bench: Bench, targets: Sequence[Target], root: Path) -> list[File]:
    listings: dict[str, Listing] = {}

    def list_files(target: Target) -> None:
        listings[target.id] = _listing(bench, target)

    start_workers(list_files, targets, bench.at_once).join()

    files: dict[str, File] = {}
    for target in targets:
        for file in _files_of(target, listings[target.id], root):
            earlier = files.get(file.id)
            if earlier is None or earlier.is_helper or earlier.repro.cases:
                files[file.id] = file
    selected = [_as_selected(file, bench) for file in files.values()]
    return [file for file in selected if file]


def _as_selected(file: File, bench: Bench) -> File | None:
    """Apply --failed to a file, and -k to its part as a script."""
    if not bench.selection.admits_part_of(bench.cell_id, file.id):
        return None
    if file.repro.cases or bench.selection.matches_script(file.id):
        return file
    return replace(file, is_helper=True) if file.is_in_suite else None


def _listing(bench: Bench, target: Target) -> Listing:
    listing = None
    if not bench.provisioned.why_no_pytest:
        listing = bench.client.list_files(target.path)
    if listing is None:
        log.debug("[%s] pytest cannot list %s", bench.cell_id, target.id)
        return Listing(files=[], failed=[str(target.path)], naming=DEFAULT_NAMING, configuration=None)
    return listing


def _files_of(target: Target, listing: Listing, root: Path) -> list[File]:
    found = _found_in(target, listing)
    repros = _not_ignored(target, found, root)
    taken_by_name = [repro for repro in repros if found[repro.path]["by_name"]]
    helpers = replace(target, files=repros).helpers(taken_by_name)

    files = []
    for repro in repros:
        file = File(
            repro=repro,
            target=target,
            configuration=listing["configuration"],
            naming=listing["naming"],
            by_name=found[repro.path]["by_name"] or (target.is_suite and not target.is_folder),
            otherwise=found[repro.path]["otherwise"],
            is_helper=target.is_suite or repro.id in helpers,
        )
        if file.is_in_suite or not file.is_helper:
            files.append(file)
    return files


def _found_in(target: Target, listing: Listing) -> dict[Path, FoundFile]:
    """Return what pytest said of each file. Where it could not look, the name decides, and collecting shows why."""
    found = {}
    for file in listing["files"]:
        path = Path(file["path"])
        if path.is_relative_to(target.path):
            found[path] = file
    for repro in target.files:
        is_unseen = any(repro.path.is_relative_to(folder) for folder in listing["failed"])
        if repro.path not in found and (is_unseen or not target.is_folder):
            by_name = fits_python_files(str(repro.path), listing["naming"]["files"])
            found[repro.path] = FoundFile(path=str(repro.path), by_name=by_name, otherwise=False)
    return found


def _not_ignored(target: Target, found: dict[Path, FoundFile], root: Path) -> list[Repro]:
    """Return the target's files that pytest's configuration does not ignore, and any further ones that it takes."""
    repros = {}
    for repro in target.files:
        if repro.path in found:
            repros[repro.path] = repro
        else:
            log.debug("pytest's configuration ignores %s", repro.id)
    for path, file in found.items():
        if path not in repros and (file["by_name"] or file["otherwise"]):
            repros[path] = read_if_possible(path, root)
    return list(repros.values())


def read_if_possible(path: Path, root: Path) -> Repro:
    """Read a file that pytest found. It is for pytest to say if that cannot be read."""
    try:
        return read_repro(path, root)
    except InputError:
        return Repro(id_of(path, root), path)
