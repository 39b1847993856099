"""A result's stamp: digests of all that shaped it, besides its stack and its own source."""

from __future__ import annotations

import functools
import hashlib
import hmac
import logging
import os
import re
import secrets
import threading
from collections.abc import Collection
from pathlib import Path

from repromatrix import __version__
from repromatrix.backends.variables import passed
from repromatrix.incell.wire import Outcome, Read
from repromatrix.matrix.cell import Cell
from repromatrix.matrix.variables import variables_in
from repromatrix.results.records import Result
from repromatrix.results.stored_format import START_FILE
from repromatrix.run.inputs import Inputs
from repromatrix.run.masks import mask_for
from repromatrix.run.resume.doubt import Doubt
from repromatrix.run.resume.file_states import FileStates, State
from repromatrix.run.resume.read_lists import ReadLists, Reads, repro_folders

log = logging.getLogger(__name__)

_PART_LENGTH = 16
_PART = f"[0-9a-f]{{{_PART_LENGTH}}}"
_STAMP = re.compile(f"(?P<list>{_PART})-(?P<salt>{_PART})-(?P<settings>{_PART})-(?P<files>{_PART})")
_SALT = secrets.token_hex(_PART_LENGTH // 2)  # one for the process, so that its cells share the slow digest
_SLOW_ROUNDS = 200_000
_SHAPED_BY_TIMEOUT = (Outcome.TIMEOUT, Outcome.FLAKY)  # one of a flaky result's repeats may have timed out
_shared_lock = threading.Lock()


class Stamps:
    """Makes and checks the stamps of one cell. Make it before the cell's first job. Safe across threads."""

    def __init__(self, inputs: Inputs, cell: Cell, results: Path, run_folder: Path, threads: int) -> None:
        self._cell_id = cell.id
        self._run_folder = run_folder
        self._timeout = float(inputs.settings.timeout)
        self._settings = _describe_settings(inputs, cell, threads)
        variables = _host_variables(inputs, cell)
        self._variables = tuple(sorted(variables.items()))
        self._lists = ReadLists(inputs, mask_for(inputs, cell), variables)
        with _shared_lock:
            self._files = _file_states(inputs.root, results, run_folder)
            for folder in {inputs.root, results.resolve(), *repro_folders(inputs)}:
                self._files.remember_names([folder, *folder.parents])

        # The tests of a file mostly share one list, so each step is done once for a list.
        self._lock = threading.Lock()
        self._list_ids: dict[Reads, str] = {}
        self._states: dict[Reads, State] = {}
        self._loaded: dict[tuple[Path, str], Reads] = {}

    def stamp(self, reads: Collection[tuple[Read, str]], outcome: Outcome) -> str | None:
        """Return the stamp of a result that has just been measured, or None if it must not be kept."""
        try:
            with self._lock:
                return self._stamp(frozenset(reads), outcome)
        except Doubt as doubt:
            log.debug("[%s] --resume will not keep a result: %s", self._cell_id, doubt)
            return None

    def renew(self, result: Result, earlier_folder: Path | None) -> str:
        """Return this run's stamp for an earlier run's result. Raise Doubt unless that result still holds."""
        stamp = _STAMP.fullmatch(result.stamp) if isinstance(result.stamp, str) else None
        if stamp is None or earlier_folder is None:
            raise Doubt("it has no stamp")
        if result.outcome is not Outcome.TIMEOUT and result.seconds > self._timeout:
            raise Doubt("it took longer than the present timeout")
        with self._lock:
            if stamp["settings"] != self._settings_digest(stamp["salt"], result.outcome):
                raise Doubt("a setting, a variable, the thread count or the release of repromatrix differs")
            reads = self._load(earlier_folder, stamp["list"])
            state = self._state_of(reads)
            if stamp["files"] != self._digest(stamp["salt"], state.digest):
                raise Doubt("a file that it read, listed, looked for or could import differs")
            return self._join(self._store(reads), state, result.outcome)

    def _stamp(self, reads: Reads, outcome: Outcome) -> str:
        if not reads:
            raise Doubt("nothing is known of what it read")
        if (Read.UNSEEN, "") in reads:
            raise Doubt("it started another program")
        list_id = self._store(reads)  # first, because it refuses paths that must not be looked at
        return self._join(list_id, self._state_of(reads), outcome)

    def _join(self, list_id: str, state: State, outcome: Outcome) -> str:
        return "-".join([list_id, _SALT, self._settings_digest(_SALT, outcome), self._digest(_SALT, state.digest)])

    def _store(self, reads: Reads) -> str:
        if reads not in self._list_ids:
            self._list_ids[reads] = self._lists.store(_typed(reads), self._run_folder)
        return self._list_ids[reads]

    def _load(self, run_folder: Path, list_id: str) -> Reads:
        if (run_folder, list_id) not in self._loaded:
            self._loaded[run_folder, list_id] = self._lists.load(run_folder, list_id)
        return self._loaded[run_folder, list_id]

    def _state_of(self, reads: Reads) -> State:
        if reads not in self._states or not self._states[reads].is_current():
            self._states[reads] = self._files.state_of(_typed(reads))
        return self._states[reads]

    def _settings_digest(self, salt: str, outcome: Outcome) -> str:
        timeout = self._timeout if outcome in _SHAPED_BY_TIMEOUT else None
        return self._digest(salt, f"{self._settings} {timeout}")

    def _digest(self, salt: str, text: str) -> str:
        """Key every digest with the variables, so that none is a quick way to test a guess at a secret."""
        key = _slow_digest(self._variables, salt)
        return hmac.digest(key, text.encode(), "sha256").hex()[:_PART_LENGTH]


def _typed(reads: Reads) -> Reads:
    """Return the reads with real members of the enum, which arrives from a cell as plain text."""
    try:
        return frozenset((Read(read), text) for read, text in reads)
    except ValueError:
        raise Doubt("it reported an unknown kind of read") from None


def _describe_settings(inputs: Inputs, cell: Cell, threads: int) -> str:
    settings = inputs.settings
    mounts = [(str(mount.host), mount.inside, mount.writable) for mount in settings.mounts]
    shaping = {
        "release": __version__,
        "pytest-args": inputs.pytest_args,
        "env": sorted(cell.env.items()),
        "unset": sorted(cell.unset),
        "isolation": str(settings.repro_isolation),
        "suites": [target.id for target in inputs.targets if target.is_suite],
        "isolation of suites": str(settings.suite_isolation) if settings.tests else None,
        "memory": settings.memory,
        "network": settings.network,
        "mounts": mounts,
        "threads": threads,
    }
    return ascii(shaping)


def _host_variables(inputs: Inputs, cell: Cell) -> dict[str, str]:
    """Return the variables whose values reach the cell, keyed by how: through `passenv`, or as `${NAME}` in `env`."""
    variables = passed(inputs.settings.passenv, os.environ)
    expanded = passed(variables_in(" ".join(cell.env.values())), os.environ)
    for name, value in expanded.items():
        variables[f"${{{name}}}"] = value
    return variables


@functools.cache
def _slow_digest(variables: tuple[tuple[str, str], ...], salt: str) -> bytes:
    if not variables:
        return salt.encode()
    return hashlib.pbkdf2_hmac("sha256", ascii(variables).encode(), salt.encode(), _SLOW_ROUNDS)


@functools.lru_cache(maxsize=1)
def _file_states(root: Path, results: Path, run_folder: Path) -> FileStates:
    """Return what all the cells of a run know of its files."""
    # Files are stamped by the file system's clock, which is coarser than ours and may be another machine's.
    began_ns = (run_folder / START_FILE).stat().st_mtime_ns
    return FileStates(root, results, began_ns)
