"""The one table of axes. Parsing, ids, conditions, headings, checking and `explain` all read it.

To add an axis, subclass `base.Axis` in a new file here, and add it to `AXES`.
Keep no list of axis names elsewhere: ask `field_for(name).on_gpu`, or another attribute of `field.Field` or
`base.Axis`, or call one of the functions below. Do so where the answer is needed, not at import time.
"""

from __future__ import annotations

from collections.abc import Iterable
from functools import lru_cache

from repromatrix.matrix.axes import driver, env, gpus, packages, places, python, runtimes, system, torch
from repromatrix.matrix.axes.base import Axis, Family, UnknownAxis
from repromatrix.matrix.axes.field import Field
from repromatrix.matrix.axes.observed import OBSERVED

# Messages list the axes in this order.
AXES: dict[str, Axis] = {
    axis.name: axis
    for axis in (
        torch.Torch(),
        python.Python(),
        runtimes.Cuda(),
        runtimes.Rocm(),
        driver.Driver(),
        gpus.GpuCount(),
        gpus.GpuModel(),
        system.System(),
        places.Image(),
        places.Interpreter(),
        places.Modules(),
        packages.Resolution(),
        packages.Package(),
        env.Variable(),
    )
}


@lru_cache(maxsize=4096)  # asked for each axis of each cell
def axis_for(name: str) -> Axis:
    """Return the axis with a normal name such as "torch" or "packages.numpy".

    A stored run may hold an axis that this release does not know. It gets an `UnknownAxis`, never an error.
    """
    prefix, _, member = name.partition(".")
    family = AXES.get(prefix)
    if member and isinstance(family, Family):
        return family.with_member(member)
    return AXES.get(name) or UnknownAxis(name)


def field_for(name: str) -> Field:
    """Like `axis_for`, but also finds what is only observed, such as "cublas"."""
    if name in OBSERVED and name not in AXES:
        return OBSERVED[name]
    return axis_for(name)


def all_fields() -> list[Field]:
    """Return the axes, and then what is only observed."""
    only_observed = [field for field in OBSERVED.values() if field.name not in AXES]
    return [*AXES.values(), *only_observed]


def single_axes() -> list[str]:
    """Return the names of the axes that are not families."""
    return [name for name, axis in AXES.items() if not isinstance(axis, Family)]


def families() -> list[str]:
    """Return the names under which each key is an axis of its own: packages and env."""
    return [name for name, axis in AXES.items() if isinstance(axis, Family)]


def stack_fields() -> list[str]:
    """Return what `explain` compares in every run, declared or not, in the order that it prefers."""
    return [field.name for field in _in_explain_order() if not field.is_place]


def place_axes() -> list[str]:
    """Return the axes that name an environment built by someone else, in the order that `explain` prefers."""
    return [field.name for field in _in_explain_order() if field.is_place]


def _in_explain_order() -> list[Field]:
    ranked = [field for field in all_fields() if field.explain_rank or field.is_place]
    return sorted(ranked, key=lambda field: field.explain_rank)


def summary_fields(declared: Iterable[str]) -> list[str]:
    """Return the fields that describe a stack in a sentence, for a cell that declares these axes."""
    in_every_run = stack_fields()
    usual = [field for field in all_fields() if field.name in in_every_run]
    usual.sort(key=lambda field: field.on_gpu)  # the software first
    extra = [name for name in declared if axis_for(name).has_heading_row]
    return [field.name for field in usual] + extra


def never_masked() -> list[str]:
    """Return the keys of `declared` and `observed` that are stored as they are, even where they equal a secret."""
    return [field.name for field in all_fields() if field.is_never_masked]
