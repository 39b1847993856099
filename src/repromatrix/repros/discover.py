"""Finds the repros that a run was given."""

from __future__ import annotations

import hashlib
import importlib.util
import os
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from repromatrix.errors import InputError, did_you_mean
from repromatrix.repros import analyse

LARGEST_REPRO = 8 * 2**20
LIBRARIES = sys.stdlib_module_names | {"numpy", "pytest", "torch", "triton"}


@dataclass(frozen=True)
class Repro:
    """One file."""

    id: str  # its path from the project's root
    path: Path
    source: str  # a digest
    text: str
    shape: analyse.Shape
    cases: tuple[str, ...] = ()  # the node ids that were asked for; none means all

    def selects(self, test: str) -> bool:
        return not self.cases or any(covers(case, test) for case in self.cases)


def covers(case: str, test: str) -> bool:
    return test == case or test.startswith((case + "::", case + "["))


def discover(names: Sequence[str], root: Path, start: Path) -> list[Repro]:
    """`names` are files, folders or node ids, relative to `start` or else to `root`."""
    found: dict[str, Repro] = {}
    for name in names:
        written, separator, case = name.partition("::")
        path = _locate(written, root, start)
        if separator and path.is_dir():
            raise InputError(f"'{name}' names a test in a folder. Name its file.")
        for repro in _in_folder(path, root) if path.is_dir() else [_read(path, root)]:
            if separator and not repro.shape.has_tests:
                raise InputError(f"{repro.id} is a script, so it has no test '{case}'.")
            earlier = found.get(repro.id)
            whole = not separator or (earlier is not None and not earlier.cases)
            cases = () if whole else (*(earlier.cases if earlier else ()), f"{repro.id}::{case}")
            found[repro.id] = replace(repro, cases=cases)
    if not found:
        raise InputError(f"there is no repro in {', '.join(names)}. A repro is a .py file: a script, or pytest tests.")
    return list(found.values())


def support_digest(repros: Sequence[Repro], root: Path, pytest_args: Sequence[str]) -> str:
    """Of the conftests and helpers around the repros."""
    files = set()
    for folder in {repro.path.parent for repro in repros}:
        files |= {above / "conftest.py" for above in (folder, *folder.parents) if above.is_relative_to(root)}
    for repro in repros:
        files |= {repro.path.with_name(f"{part}.py") for name in repro.shape.imports for part in name.split(".")}
    for folder in {repro.path.parent for repro in repros}:
        files |= set(folder.glob("_*.py"))
    digest = hashlib.sha256(repr(list(pytest_args)).encode())
    for file in sorted(filter(Path.is_file, files)):
        digest.update(hashlib.sha256(file.read_bytes()).digest())
    return digest.hexdigest()[:12]


def _locate(written: str, root: Path, start: Path) -> Path:
    for base in (start, root):
        if (base / written).exists():
            path = base / written
            # A link to a file keeps its own name, which is the one that the user knows.
            return path.resolve() if path.is_dir() else path.parent.resolve() / path.name
    near = [str(Path(written).with_name(path.name)) for path in (start / written).parent.glob("*")]
    advice = did_you_mean(written, near) or " Name a file or a folder of repros, or write some with `repromatrix init`."
    raise InputError(f"there is no repro '{written}'.{advice}")


def _in_folder(folder: Path, root: Path) -> list[Repro]:
    """Leaves out what only serves the repros. Such a file still runs when it is named."""
    files = [_read(path, root) for path in _python_files(folder)]
    repros = [file for file in files if file.path.name != "conftest.py"]
    suite = [file for file in files if file.path.name == "conftest.py" or analyse.TEST_NAME.fullmatch(file.path.name)]
    imported = _imported_by(files)
    imported_by_suite = _imported_by(suite) - LIBRARIES  # a repro named random.py is not what `import random` asks for

    def only_serves(repro: Repro) -> bool:
        shape, parts = repro.shape, repro.path.with_suffix("").parts
        if suite and shape.launches_pytest and repro.path.stem.startswith("run"):
            return True
        names = {".".join(parts[start:]) for start in range(1, len(parts))}
        if not shape.is_script or shape.has_main:
            return False
        return not names.isdisjoint(imported_by_suite if shape.acts else imported)

    return [repro for repro in repros if not only_serves(repro)]


def _imported_by(files: Sequence[Repro]) -> set[str]:
    return {name for file in files for name in file.shape.imports}


def _python_files(top: Path) -> Iterator[Path]:
    for folder, folders, files in os.walk(top):
        folders[:] = sorted(
            one for one in folders if one[0] not in "._" and not Path(folder, one, "pyvenv.cfg").exists()
        )
        for name in sorted(files):
            if name.endswith(".py") and name[0] not in "._" and name not in ("noxfile.py", "setup.py"):
                yield Path(folder, name)


def _read(path: Path, root: Path) -> Repro:
    repro_id = os.path.relpath(path, root)
    try:
        if path.suffix not in (".py", ".txt", "") or path.stat().st_size > LARGEST_REPRO:
            raise InputError("a repro is a Python file of at most 8 MiB.", file=repro_id)
        data = path.read_bytes()
    except OSError as error:
        raise InputError(f"it cannot be read: {error.strerror}.", file=repro_id) from error
    try:
        text = importlib.util.decode_source(data)
    except (SyntaxError, UnicodeError):  # the cell's Python will refuse it, and say why
        text = data.decode("utf-8", "replace")
    return Repro(repro_id, path, hashlib.sha256(data).hexdigest()[:12], text, analyse.shape_of(path.name, text))
