"""Environment modules, Tcl's or Lmod's: what loading some does to the caller's variables."""

from __future__ import annotations

import functools
import os
import re
import subprocess
from dataclasses import dataclass

from repromatrix.backends import variables
from repromatrix.errors import CellError, CellUnavailable
from repromatrix.matrix.cell import Cell
from repromatrix.matrix.variables import expand_variables

LONGEST_LOAD = 120
LONGEST_REASON = 300
NO_MODULE_COMMAND = 97
BOUNDARY = b"\0\0"  # `env -0` never prints it
BOOKKEEPING = re.compile(r"_|LOADEDMODULES$|MODULEPATH|MODULES_|LMOD_|BASH_FUNC_|.*_modshare$|(OLD)?PWD$|SHLVL$")
NOT_THERE = re.compile(r"Unable to locate a modulefile|module\(s\) are unknown")

# Prints the variables before and after. `module load` may fail and still return 0, and Lmod lets a later module
# replace an earlier one, so each is looked for at the end.
LOADER = f"""
exec 3>&1 1>&2
for init in "$MODULESHOME/init/bash" /etc/profile.d/{{modules,lmod,z00_lmod}}.sh /usr/share/modules/init/bash; do
  if ! declare -F module >/dev/null && [ -r "$init" ]; then . "$init"; fi
done
declare -F module >/dev/null || exit {NO_MODULE_COMMAND}
command -p env -0 >&3; printf '\\0' >&3
for _wanted; do
  case ":$LOADEDMODULES:" in
    *":$_wanted:"* | *":$_wanted/"*) ;;
    *":${{_wanted%/*}}/"*) module unload "${{_wanted%/*}}" ;;
  esac
done
for _wanted; do module load "$_wanted" || exit 1; done
for _wanted; do
  case ":$LOADEDMODULES:" in
    *":$_wanted:"* | *":$_wanted/"*) ;;
    *) module is-loaded "$_wanted" || {{ echo "$_wanted is not among the loaded modules"; exit 1; }} ;;
  esac
done
command -p env -0 >&3
"""


@dataclass(frozen=True)
class Loaded:
    names: list[str]  # with their versions, what they pulled in, and what the caller had loaded
    variables: dict[str, str]  # the stack's own, and whatever else the modules set


def stack_variables(cell: Cell) -> dict[str, str]:
    """What an `interpreter` or `modules` cell keeps of the caller's variables."""
    return dict(load(cell).variables) if cell.modules else variables.of_the_stack(os.environ)


def observed(cell: Cell) -> dict[str, str]:
    return {"modules": " ".join(load(cell).names)} if cell.modules else {}


def load(cell: Cell) -> Loaded:
    """Raises CellUnavailable if this host lacks one of the cell's modules, and CellError if one does not load."""
    names = tuple(expand_variables(cell.declared["modules"], os.environ).split())
    if not names or any(name.startswith("-") for name in names):
        raise CellError(f"modules: '{' '.join(names)}' is not a list of modules' names")
    return _load(names)


@functools.cache
def _load(names: tuple[str, ...]) -> Loaded:
    listed = " ".join(names)
    try:
        done = subprocess.run(
            ["bash", "--norc", "-c", LOADER, "bash", *names],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=LONGEST_LOAD,
            start_new_session=True,  # Ctrl-C must not pass for the module's fault
        )
    except FileNotFoundError as error:
        raise CellUnavailable("needs bash to load modules, which this host lacks") from error
    except subprocess.TimeoutExpired as error:
        raise CellError(f"loading {listed} gave no answer in {LONGEST_LOAD} s") from error
    if done.returncode == NO_MODULE_COMMAND:
        raise CellUnavailable(f"needs the module {listed}, and this host has no `module` command")
    before, _, after = map(_parsed, done.stdout.partition(BOUNDARY))
    if done.returncode or not after:
        log = done.stderr.decode(errors="replace")
        cause = " ".join(log.split())[:LONGEST_REASON] or "it gave no reason"
        if NOT_THERE.search(log):
            raise CellUnavailable(f"this host cannot load {listed}: {cause}")
        raise CellError(f"could not load {listed}: {cause}", log)
    changed = {
        name: value
        for name, value in after.items()
        if value != before.get(name) and not BOOKKEEPING.match(name) and not variables.LOOKS_SECRET.search(name)
    }
    loaded = [name for name in after.get("LOADEDMODULES", "").split(":") if name]
    return Loaded(loaded, changed | variables.of_the_stack(after))


def _parsed(listing: bytes) -> dict[str, str]:
    entries = (os.fsdecode(entry).partition("=") for entry in listing.split(b"\0") if entry)
    return {name: value for name, _, value in entries}
