"""Pairs the stacks that one cell had in two runs, and compares them."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from itertools import product

from repromatrix.matrix.axes import stack_fields
from repromatrix.results.records import CellRecord, Status
from repromatrix.stack.observed import fields
from repromatrix.triage.diff.changes import StackChange

StackPair = tuple[CellRecord | None, CellRecord | None]  # in the earlier run, and in the later one


def pair_stacks(old_records: Sequence[CellRecord], new_records: Sequence[CellRecord]) -> Iterator[StackPair]:
    """Pair each stack that ran with the one most like it in the other run, or with None if none is left.

    A cell that ran on several machines has several stacks.
    """
    unpaired_old = {record.stack: record for record in _that_ran(old_records)}
    unpaired_new = []
    for record in _that_ran(new_records):
        if record.stack in unpaired_old:
            yield unpaired_old.pop(record.stack), record
        else:
            unpaired_new.append(record)
    yield from _pair_closest_first(list(unpaired_old.values()), unpaired_new)


def _that_ran(records: Sequence[CellRecord]) -> list[CellRecord]:
    return [record for record in records if record.status == Status.RAN]


def _pair_closest_first(old_records: Sequence[CellRecord], new_records: Sequence[CellRecord]) -> Iterator[StackPair]:
    unpaired_old = dict(enumerate(old_records))
    unpaired_new = dict(enumerate(new_records))
    for old_index, new_index in _index_pairs_by_distance(old_records, new_records):
        if old_index in unpaired_old and new_index in unpaired_new:
            yield unpaired_old.pop(old_index), unpaired_new.pop(new_index)
    for record in unpaired_old.values():
        yield record, None
    for record in unpaired_new.values():
        yield None, record


def _index_pairs_by_distance(
    old_records: Sequence[CellRecord], new_records: Sequence[CellRecord]
) -> list[tuple[int, int]]:
    pairs = list(product(range(len(old_records)), range(len(new_records))))
    if len(pairs) <= 1:  # the usual case, in which no stack needs to be flattened
        return pairs
    old_fields = [fields(record.observed) for record in old_records]
    new_fields = [fields(record.observed) for record in new_records]

    def distance(pair: tuple[int, int]) -> tuple[bool, int]:
        old_index, new_index = pair
        return _distance(old_fields[old_index], new_fields[new_index])

    return sorted(pairs, key=distance)


def _distance(old_fields: Mapping[str, str], new_fields: Mapping[str, str]) -> tuple[bool, int]:
    """Return a sort key in which the GPU counts most: software is upgraded more often than a GPU is swapped."""
    gpu_differs = old_fields.get("gpu") != new_fields.get("gpu")
    differences = old_fields.items() ^ new_fields.items()
    return gpu_differs, len(differences)


def stack_changes(old: CellRecord, new: CellRecord) -> list[StackChange]:
    """Return the observed fields that differ."""
    old_fields = fields(old.observed)
    new_fields = fields(new.observed)
    names = old_fields.keys() | new_fields.keys()
    names.discard("packages.torch")  # it repeats `torch`
    if "fingerprints" not in old.observed or "fingerprints" not in new.observed:
        # One of the runs did not look for fingerprints, which does not mean that they changed.
        names = {name for name in names if not name.startswith("fingerprints.")}

    differing = [name for name in names if old_fields.get(name) != new_fields.get(name)]
    return [StackChange(new.id, name, old_fields.get(name), new_fields.get(name)) for name in _axes_first(differing)]


def _axes_first(names: Sequence[str]) -> list[str]:
    """Sort fields: the main axes, then other plain fields, then dotted ones such as `packages.numpy`."""
    axes = [axis for axis in stack_fields() if axis in names]
    rest = [name for name in names if name not in axes]
    rest.sort(key=lambda name: ("." in name, name))
    return axes + rest
