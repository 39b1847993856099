"""Environment modules, Tcl's or Lmod's: what loading some does to the caller's variables."""

from __future__ import annotations

import functools
import logging
import os
import subprocess
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from repromatrix.backends import variables
from repromatrix.errors import CellError, CellUnavailable
from repromatrix.matrix.cell import Cell
from repromatrix.matrix.variables import expand_variables
from repromatrix.util.commands import log_command

log = logging.getLogger(__name__)

_TIMEOUT_SECONDS = 120
_MAX_REASON_LENGTH = 300
_NO_MODULE_COMMAND = 97  # the loader's exit statuses
_NO_SUCH_MODULE = 98
_BETWEEN_LISTINGS = b"\0\0"  # `env -0` never prints it

# What bash and the module system set for their own use.
_BOOKKEEPING_NAMES = ("LOADEDMODULES", "PWD", "OLDPWD", "SHLVL")
_BOOKKEEPING_PREFIXES = ("_", "MODULEPATH", "MODULES_", "LMOD_", "BASH_FUNC_")
_BOOKKEEPING_SUFFIX = "_modshare"

# Prints the variables, unloads other versions of the wanted modules, loads them, and prints the variables again.
# `module load` may fail and still return 0, and Lmod lets a later module replace an earlier one, so each is looked for
# at the end. The messages vary with the language and the terminal, so only exit statuses and variables are read.
_LOADER = f"""
exec 3>&1 1>&2
for init in "$MODULESHOME/init/bash" /etc/profile.d/{{modules,lmod,z00_lmod}}.sh /usr/share/modules/init/bash; do
  if ! declare -F module >/dev/null && [ -r "$init" ]; then . "$init"; fi
done
declare -F module >/dev/null || exit {_NO_MODULE_COMMAND}

_is_loaded() {{
  case ":$LOADEDMODULES:" in *":$1:"* | *":$1/"*) return 0 ;; esac
  # A site's wrapper of `module` may return 0 whatever the answer.
  if module is-loaded "$1" && ! module is-loaded no/such/module; then return 0; fi
  # Lmod's is-loaded does not resolve an alias or a partial version, so ask which file the name stands for.
  _file=$(module --redirect --location show "$1" 2>/dev/null)
  [[ -n $_file && ":$_LMFILES_:" == *":$_file:"* ]]
}}

command -p env -0 >&3; printf '\\0' >&3
for _wanted; do
  case ":$LOADEDMODULES:" in
    *":$_wanted:"* | *":$_wanted/"*) ;;
    *":${{_wanted%/*}}/"*) module unload "${{_wanted%/*}}" ;;
  esac
done
for _wanted; do
  module load "$_wanted" && continue
  module is-avail "$_wanted" 2>/dev/null || exit {_NO_SUCH_MODULE}
  exit 1
done
for _wanted; do
  _is_loaded "$_wanted" || {{ echo "$_wanted is not among the loaded modules"; exit 1; }}
done
command -p env -0 >&3
"""


@dataclass(frozen=True)
class Loaded:
    names: list[str]  # with their versions, what they pulled in, and what the caller had loaded
    variables: dict[str, str]  # the stack's own, and whatever else the modules set


def stack_variables(cell: Cell) -> dict[str, str]:
    """Return what an `interpreter` or `modules` cell keeps of the caller's variables."""
    if cell.modules:
        return dict(load(cell).variables)
    return variables.of_the_stack(os.environ)


def load(cell: Cell) -> Loaded:
    """Load the cell's modules in a shell of their own.

    Raise CellUnavailable if this host lacks one of them, and CellError if one does not load.
    """
    names = expand_variables(cell.declared["modules"], os.environ).split()
    has_option = any(name.startswith("-") for name in names)
    if not names or has_option:
        raise CellError(f"modules: '{' '.join(names)}' is not a list of modules' names")
    return _load(tuple(names))


@functools.cache  # each cell asks several times, and loading can take seconds on a cluster
def _load(names: tuple[str, ...]) -> Loaded:
    done = _run_loader(names)
    listing_before, _, listing_after = done.stdout.partition(_BETWEEN_LISTINGS)
    before = _parse_listing(listing_before)
    after = _parse_listing(listing_after)
    if done.returncode or not after:
        raise _failure(names, done)

    loaded_names = [name for name in after.get("LOADEDMODULES", "").split(":") if name]
    cell_variables = _set_by_modules(before, after) | variables.of_the_stack(after)
    log.debug("the loaded modules are %s, and cells get the variables %s", loaded_names, sorted(cell_variables))
    return Loaded(loaded_names, cell_variables)


def _run_loader(names: Sequence[str]) -> subprocess.CompletedProcess[bytes]:
    command = ["bash", "--norc", "-c", _LOADER, "bash", *names]
    log_command(command)
    try:
        return subprocess.run(
            command,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_TIMEOUT_SECONDS,
            start_new_session=True,  # Ctrl-C must not look like the module's fault
        )
    except FileNotFoundError as error:
        raise CellUnavailable("needs bash to load modules, which this host lacks") from error
    except subprocess.TimeoutExpired as error:
        raise CellError(f"loading {' '.join(names)} gave no answer in {_TIMEOUT_SECONDS} s") from error


def _failure(names: Sequence[str], done: subprocess.CompletedProcess[bytes]) -> CellUnavailable | CellError:
    wanted = " ".join(names)
    if done.returncode == _NO_MODULE_COMMAND:
        return CellUnavailable(f"needs the module {wanted}, and this host has no `module` command")
    output = done.stderr.decode(errors="replace")
    on_one_line = " ".join(output.split())
    cause = on_one_line[:_MAX_REASON_LENGTH] or "it gave no reason"
    if done.returncode == _NO_SUCH_MODULE:
        return CellUnavailable(f"this host cannot load {wanted}: {cause}")
    return CellError(f"could not load {wanted}: {cause}", output)


def _parse_listing(listing: bytes) -> dict[str, str]:
    """Return the variables that `env -0` printed."""
    environ = {}
    for entry in listing.split(b"\0"):
        if entry:
            name, _, value = os.fsdecode(entry).partition("=")
            environ[name] = value
    return environ


def _set_by_modules(before: Mapping[str, str], after: Mapping[str, str]) -> dict[str, str]:
    changed = {}
    for name, value in after.items():
        if _is_bookkeeping(name) or variables.looks_secret(name):
            continue
        if value != before.get(name):
            changed[name] = value
    return changed


def _is_bookkeeping(name: str) -> bool:
    return name in _BOOKKEEPING_NAMES or name.startswith(_BOOKKEEPING_PREFIXES) or name.endswith(_BOOKKEEPING_SUFFIX)
