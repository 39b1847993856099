"""What single executions of a repro gave, beyond an outcome: the input of `compare`.

Each sample is a file of its own, in RUN/samples/KEY, where KEY stands for the cell, its stack, the repro and its
source. So merging runs is copying their files.
"""

from __future__ import annotations

import hashlib
import json
import secrets
import shutil
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from repromatrix.errors import InputError
from repromatrix.incell.wire import Value, Work
from repromatrix.results.join import unnumbered
from repromatrix.results.records import Result, Run
from repromatrix.util.files import write_atomically

FOLDER = "samples"
_KEY_LENGTH = 20


@dataclass(frozen=True)
class Sample:
    """As a cell gave it."""

    output: str | None = None
    work: Work | None = None
    values: Mapping[str, Value] = field(default_factory=dict)


@dataclass(frozen=True)
class StoredSample:
    run: str  # the one that measured it, even after a merge
    output: str | None
    work: Work | None
    dtypes: dict[str, str]  # of each stored value, by its name
    not_stored: dict[str, str]  # the reason for each other value
    values_file: Path


def write_sample(run_folder: Path, result: Result, sample: Sample) -> None:
    stem = _folder_for(run_folder, result) / secrets.token_hex(8)
    stem.parent.mkdir(parents=True, exist_ok=True)
    dtypes: dict[str, str] = {}
    not_stored: dict[str, str] = {}
    if sample.values:
        from repromatrix.results.samples.arrays import write_values

        dtypes, not_stored = write_values(stem.with_suffix(".safetensors"), sample.values)
    document = {
        "run": run_folder.name,
        "output": sample.output,
        "work": sample.work,
        "dtypes": dtypes,
        "not_stored": not_stored,
    }
    write_atomically(stem.with_suffix(".json"), json.dumps(document))


def has_samples(run: Run) -> bool:
    return run.folder is not None and (run.folder / FOLDER).is_dir()


def read_samples(run: Run, result: Result) -> list[StoredSample]:
    if run.folder is None:
        return []
    files = _files_inside(run.folder, _folder_for(run.folder, result), "*.json")
    return [_read(file) for file in files]


def copy_samples(run: Run, into_folder: Path) -> None:
    if run.folder is None:
        return
    for file in _files_inside(run.folder, run.folder / FOLDER, "*/*"):
        copy = into_folder / file.relative_to(run.folder)
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(file, copy)


def _read(file: Path) -> StoredSample:
    try:
        stored = json.loads(file.read_bytes())
        return StoredSample(
            run=stored["run"],
            output=stored["output"],
            work=stored["work"],
            dtypes=stored["dtypes"],
            not_stored=stored["not_stored"],
            values_file=file.with_suffix(".safetensors"),
        )
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(f"this sample is damaged: {error}", file=file) from error


def _files_inside(run_folder: Path, folder: Path, pattern: str) -> Iterator[Path]:
    """Runs arrive as other machines' artifacts, so no link may lead out of one."""
    for file in sorted(folder.glob(pattern)):
        if file.is_file() and file.resolve().is_relative_to(run_folder.resolve()):
            yield file


def _folder_for(run_folder: Path, result: Result) -> Path:
    key = json.dumps([result.cell, unnumbered(result.stack), result.repro, result.source])
    return run_folder / FOLDER / hashlib.sha256(key.encode()).hexdigest()[:_KEY_LENGTH]
