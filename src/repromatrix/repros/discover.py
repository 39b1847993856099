"""Finds the files that a run was given. Which of a folder's files are repros is settled in each cell, with pytest."""

from __future__ import annotations

import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from repromatrix.errors import InputError, did_you_mean
from repromatrix.incell.wire import DEFAULT_NAMING, PYTEST_CONFIGURATIONS, fits_python_files
from repromatrix.repros.helpers import helpers_among
from repromatrix.repros.repro import Repro, id_of, read_repro

CONFTEST = "conftest.py"

_SUFFIXES = (".py", ".txt", "")  # of a file that is named
_NEVER_SCRIPTS = (CONFTEST, "noxfile.py", "setup.py")


@dataclass(frozen=True)
class Target:
    """A file or a folder, as it was named. pytest is started with this, so that it finds the same configuration."""

    id: str
    path: Path
    files: list[Repro]  # a folder's Python files, with its helpers and conftests
    is_folder: bool = False
    is_suite: bool = False  # only what pytest collects runs; of a folder's files, only the usual tests are known here

    def helpers(self, taken_by_name: Sequence[Repro]) -> set[str]:
        """Return the ids of the files that never run as scripts. A file that is named always may."""
        if not self.is_folder or self.is_suite:
            return set()
        conftests = [file for file in self.files if file.path.name == CONFTEST]
        never_scripts = {file.id for file in self.files if not _may_be_script(file.path.name)}
        return never_scripts | helpers_among(self.files, [*conftests, *taken_by_name])

    def likely_repros(self) -> list[Repro]:
        """Return the files that are repros if pytest has its default configuration."""
        tests = [file for file in self.files if fits_python_files(str(file.path), DEFAULT_NAMING["files"])]
        left_out = self.helpers(tests) - {file.id for file in tests}
        return [file for file in self.files if file.id not in left_out]


def discover(names: Sequence[str], root: Path, start: Path, suites: Sequence[Path] = ()) -> list[Target]:
    """`names` are files, folders or node ids, relative to `start` or else to `root`. One in `suites` is a suite."""
    cases: defaultdict[Path, list[str]] = defaultdict(list)  # "" stands for the whole file
    for name in names:
        written, separator, case = name.partition("::")
        path = _locate(written, root, start)
        if separator and path.is_dir():
            raise InputError(f"'{name}' names a test in a folder. Name its file.")
        cases[path].append(separator + case)

    targets = []
    for path in cases:
        is_suite = any(path.is_relative_to(suite) for suite in suites)
        if path.is_dir():
            targets.append(_folder(path, root, is_suite=is_suite))
        else:
            targets.append(_file(path, root, cases[path], is_suite=is_suite))
    if targets and not any(_may_hold_a_repro(target, root) for target in targets):
        raise InputError(f"there is no repro in {', '.join(names)}. A repro is a .py file: a script, or pytest tests.")
    return targets


def locate_suites(names: Sequence[str], root: Path, start: Path) -> list[Path]:
    """Return the path of each file, folder or node id."""
    paths = []
    for name in names:
        written = name.partition("::")[0]
        if not (start / written).exists() and not (root / written).exists():
            advice = _nearest(written, start) or " Name the folders or files that you would give pytest."
            raise InputError(f"there are no tests at '{written}'.{advice}")
        paths.append(_locate(written, root, start))
    return paths


def _may_hold_a_repro(target: Target, root: Path) -> bool:
    return target.is_suite or bool(target.likely_repros()) or _pytest_may_find_more(target.path, root)


def _locate(written: str, root: Path, start: Path) -> Path:
    for base in (start, root):
        if (base / written).exists():
            path = base / written
            # A link to a file keeps its own name, which is the one that the user knows.
            return path.parent.resolve() / path.name if path.is_symlink() and path.is_file() else path.resolve()
    advice = _nearest(written, start) or " Name a file or a folder of repros, or write some with `repromatrix init`."
    raise InputError(f"there is no repro '{written}'.{advice}")


def _nearest(written: str, start: Path) -> str:
    near = [str(Path(written).with_name(path.name)) for path in (start / written).parent.glob("*")]
    return did_you_mean(written, near)


def _file(path: Path, root: Path, cases: list[str], *, is_suite: bool) -> Target:
    if path.suffix not in _SUFFIXES and not is_suite:  # a plugin may collect any kind of file
        raise InputError("a repro is a Python file of at most 8 MiB.", file=id_of(path, root))
    repro = read_repro(path, root)
    if all(cases):
        repro = replace(repro, cases=tuple(repro.id + case for case in cases))
    return Target(repro.id, path, [repro], is_suite=is_suite)


def _folder(path: Path, root: Path, *, is_suite: bool) -> Target:
    paths = list(_python_files(path))
    if is_suite:
        paths = [file for file in paths if fits_python_files(str(file), DEFAULT_NAMING["files"])]
    files = [read_repro(file, root) for file in paths]
    return Target(id_of(path, root), path, files, is_folder=True, is_suite=is_suite)


def _python_files(top: Path) -> Iterator[Path]:
    for folder, files in _walk(top):
        for name in sorted(files):
            if name == CONFTEST or _may_be_script(name):
                yield folder / name


def _walk(top: Path) -> Iterator[tuple[Path, list[str]]]:
    """Yield each folder once, with its files' names. Links come last, so that a folder keeps its own name."""
    seen = set(top.parents)  # a link to one of these would bring in all that is beside `top`
    trees = [top]
    for tree in trees:
        for name, folders, files in os.walk(tree):
            folder = Path(name)
            if folder.resolve() in seen:
                folders.clear()
                continue
            seen.add(folder.resolve())
            folders[:] = sorted(inner for inner in folders if _may_hold_scripts(folder / inner))
            trees += [folder / inner for inner in folders if (folder / inner).is_symlink()]
            yield folder, files


def _may_be_script(name: str) -> bool:
    return name.endswith(".py") and not _is_private(name) and name not in _NEVER_SCRIPTS


def _may_hold_scripts(folder: Path) -> bool:
    return not _is_private(folder.name) and not (folder / "pyvenv.cfg").exists()


def _is_private(name: str) -> bool:
    return name.startswith((".", "_"))


def _pytest_may_find_more(folder: Path, root: Path) -> bool:
    """Whether a folder without a Python repro is still worth asking pytest about."""
    entries = [entry for entry in folder.iterdir() if not entry.name.startswith(".")]
    if any(entry.is_dir() or entry.match("test*.txt") or entry.match("*_test.py") for entry in entries):
        return True
    places = [place for place in (folder, *folder.parents) if place.is_relative_to(root)]
    return bool(entries) and any((place / name).exists() for place in places for name in PYTEST_CONFIGURATIONS)
