"""Recorded values as safetensors files. Nothing that a cell wrote is ever unpickled."""

from __future__ import annotations

import base64
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy
import safetensors.numpy

from repromatrix.errors import InputError
from repromatrix.incell.wire import Value
from repromatrix.results.samples import StoredSample

Array = Any  # numpy's

_STORABLE = "bool int8 int16 int32 int64 uint8 uint16 uint32 uint64 float16 float32 float64 complex64 complex128"
_RESERVED_NAME = "__metadata__"


def write_values(file: Path, values: Mapping[str, Value]) -> tuple[dict[str, str], dict[str, str]]:
    """Return the dtype of each value that is stored, and the reason for each that is not."""
    arrays = {}
    not_stored = {}
    for name, value in values.items():
        try:
            arrays[name] = _decode(name, value)
        except ValueError as error:
            not_stored[name] = str(error)
    dtypes = {name: values[name]["dtype"] for name in arrays}
    if arrays:
        file.write_bytes(safetensors.numpy.save(arrays, metadata=dtypes))
    return dtypes, not_stored


def read_values(sample: StoredSample) -> dict[str, Array]:
    if not sample.dtypes:
        return {}
    try:
        arrays = safetensors.numpy.load(sample.values_file.read_bytes())
        return {name: _restored(arrays[name], dtype) for name, dtype in sample.dtypes.items()}
    except (OSError, KeyError, safetensors.SafetensorError) as error:
        raise InputError(f"these recorded values are damaged: {error}", file=sample.values_file) from error


def _decode(name: str, value: Value) -> Array:
    """Complex numbers become a last dimension of two, as in `torch.view_as_real`."""
    if "why_not" in value:
        raise ValueError(value["why_not"])
    if value["stored_as"] not in _STORABLE.split():
        raise ValueError(f"{value['dtype']} cannot be stored")
    if name == _RESERVED_NAME:
        raise ValueError("safetensors keeps this name for itself")
    array = numpy.frombuffer(base64.b64decode(value["data"]), value["stored_as"]).reshape(value["shape"])
    return numpy.stack([array.real, array.imag], axis=-1) if array.dtype.kind == "c" else array


def _restored(array: Array, dtype: str) -> Array:
    if not dtype.startswith("complex"):
        return array
    complex_type = numpy.result_type(array.dtype, numpy.complex64)
    return array.view(complex_type)[..., 0]
