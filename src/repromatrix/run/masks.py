"""What a run hides from everything that it stores: secrets, and this host's folders."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from repromatrix.backends.protocol import INCELL
from repromatrix.envs.cache import cache_folder
from repromatrix.matrix.axes import never_masked
from repromatrix.matrix.cell import Cell
from repromatrix.results.masking import Mask
from repromatrix.results.records import CellRecord
from repromatrix.run.inputs import Inputs
from repromatrix.run.secrets import secrets_of

_PUBLIC_OPTIONS = ("--torch", "--backend", "--isolation", "--timeout", "--repeat")  # each takes a keyword or a number


def mask_for(
    inputs: Inputs,
    cell: Cell | None = None,
    *,
    site_folders: Sequence[Path] = (),
    python_prefixes: Sequence[str] = (),
) -> Mask:
    """Return the mask for a whole run or, with more that is known of it, for one cell."""
    folders = {}
    for mount in inputs.settings.mounts:
        folders[str(mount.host)] = "<mount>"
    for repro in inputs.repros:
        if repro.id.startswith(".."):
            folders[str(repro.path.parent)] = "<repros>"
    for prefix in python_prefixes:
        if prefix != "/usr":
            folders[prefix] = "<python>"
    for site_folder in site_folders:
        folders[str(site_folder)] = "<site-packages>"
    folders[str(cache_folder(inputs.settings))] = "<cache>"
    folders[str(INCELL)] = "<repromatrix>"
    folders[str(inputs.root)] = ""  # paths in the project become relative

    # Every cell hides what any cell is given, or one test would have several names. Bisect makes up cells of its own.
    cells = [*inputs.matrix.cells, cell] if cell else inputs.matrix.cells
    return Mask(secrets_of(inputs.settings, cells), folders)


def masked_arguments(arguments: Sequence[str], mask: Mask) -> list[str]:
    """Return a rerun command's options as they are stored. A passed FRAMEWORK=torch must not spoil `--torch`."""
    stored = []
    for previous, argument in itertools.pairwise(["", *arguments]):
        if previous == "-m":
            stored.append(mask.path(argument))
        elif argument.startswith("-") or previous in _PUBLIC_OPTIONS:
            stored.append(argument)
        else:
            stored.append(mask.fields(argument))
    return stored


def masked(record: CellRecord, mask: Mask) -> CellRecord:
    """Return the record as it is stored."""
    declared = mask.fields(record.declared)
    observed = mask.fields(record.observed)
    # A passed TORCH_VERSION=2.5.1 must not turn the table's headings into stars.
    shown = never_masked()
    for hidden, real in ((declared, record.declared), (observed, record.observed)):
        hidden.update({name: value for name, value in real.items() if name in shown})
    return replace(
        record,
        declared=declared,
        observed=observed,
        reason=mask.fields(record.reason),
        warnings=mask.fields(record.warnings),
    )
