"""Sends the numbers, arrays and tensors that a test gives to pytest's `record_property`."""

from __future__ import annotations

import base64
import numbers
import os
import struct
import sys
from collections import Counter
from os import getpid  # a test may patch os
from typing import TYPE_CHECKING, Any

from ...channel import EventKind, emit
from ...evidence.modules import namespace_of
from ...wire import MOST_VALUE_BYTES, JobKind, Value
from ..ending import is_the_repro

if TYPE_CHECKING:
    from ...messages import Job

LEAST_BYTES = 4096  # that a value counts for, so that a loop cannot record millions
DEEPEST = 8  # lists and dictionaries within each other
TOO_LARGE = f"a test may record {MOST_VALUE_BYTES // 2**20} MiB"
_PLAIN = (str, bytes, bool, int, float, type(None))
_LAYOUTS = {bool: ("bool", "?"), int: ("int64", "q"), float: ("float64", "d")}
# numpy has none of these, and the wider type holds each value exactly.
_WIDENED = {"bfloat16": "float32", "float8": "float32", "complex32": "complex64"}


class RecordedProperties(list):  # type: ignore[type-arg]  # Python 3.8 cannot subscript it
    """Stands in for a test's `user_properties`. A value is sent as it is recorded, since the test may yet change it."""

    def __init__(self, job: Job, properties: list[tuple[str, object]]) -> None:
        super().__init__(properties)
        self._job = job
        self._rank = f"rank {os.environ.get('RANK')}: " if job["ranks"] else ""
        self._room = MOST_VALUE_BYTES
        self._uses: Counter[str] = Counter()

    def append(self, pair: Any) -> None:
        if isinstance(pair, tuple) and len(pair) == 2 and is_the_repro():
            name, value = pair
            self._record(self._rank + str(name), value, DEEPEST)
            if self._job["kind"] == JobKind.XDIST and not _is_plain(value):  # its workers could not report the test
                pair = (name, repr(value))
        super().append(pair)

    def _record(self, name: str, value: Any, depth: int) -> None:
        if _is_a_tensor(value) or _is_an_array(value) or _is_a_number(value) or _is_a_row_of_numbers(value):
            self._send(name, value)
        elif depth and isinstance(value, (list, tuple, dict)):
            for key, inner in value.items() if isinstance(value, dict) else enumerate(value):
                self._record(f"{name}[{key}]", inner, depth - 1)
        elif not isinstance(value, (str, bytes, type(None))):  # it may hide numbers, so it is never "the same"
            self._send(name, value)

    def _send(self, name: str, value: Any) -> None:
        if self._room < 0:  # an earlier value has said so
            return
        self._uses[name] += 1
        if self._uses[name] > 1:
            name = f"{name}#{self._uses[name]}"
        self._room -= LEAST_BYTES
        try:
            encoded = self._encode(value)
        except Exception as error:  # such as a tensor with no data. It is for the test to fail, and not for us.
            encoded = {"why_not": str(error).strip().partition("\n")[0] or type(error).__name__}
        emit(self._job, {"kind": EventKind.RECORDED, "pid": getpid(), "name": name, "value": encoded})

    def _encode(self, value: Any) -> Value:
        if _is_a_tensor(value):
            return self._of_tensor(value)
        if _is_an_array(value):
            self._make_room(value.nbytes)
            return _value(value.dtype.name, value.dtype.name, value.shape, value.astype(value.dtype.name).tobytes())
        is_row = _is_a_row_of_numbers(value)
        if not is_row and not _is_a_number(value):
            raise ValueError(f"a {type(value).__name__} is no number, array or tensor")
        row = value if is_row else [value]
        dtype, data = _packed(row)
        self._make_room(len(data))
        return _value(dtype, dtype, [len(row)] if is_row else [], data)

    def _of_tensor(self, tensor: Any) -> Value:
        torch: Any = sys.modules["torch"]
        if tensor.is_cuda and torch.cuda.is_current_stream_capturing():  # a copy would spoil the graph
            raise ValueError("a CUDA graph was being captured")
        dtype = str(tensor.dtype).rpartition(".")[2]
        stored_as = _WIDENED.get(dtype.partition("_")[0], dtype)
        stored_type = getattr(torch, stored_as)
        size = tensor.numel() * torch.empty(0, dtype=stored_type, device="cpu").element_size()
        self._make_room(size)
        data = bytearray(size)
        if size:
            dense = tensor.detach() if tensor.layout == torch.strided else tensor.detach().to_dense()
            torch.frombuffer(data, dtype=stored_type).view(tensor.shape).copy_(dense)
        return _value(dtype, stored_as, tensor.shape, data)

    def _make_room(self, size: int) -> None:
        beyond_the_least = max(0, size - LEAST_BYTES)
        if beyond_the_least > self._room:
            raise ValueError(TOO_LARGE)
        self._room -= beyond_the_least


def _value(dtype: str, stored_as: str, shape: Any, data: bytes | bytearray) -> Value:
    return {"dtype": dtype, "stored_as": stored_as, "shape": list(shape), "data": base64.b64encode(data).decode()}


def _packed(row: Any) -> tuple[str, bytes]:
    """Return the narrowest of Python's types that holds all the numbers, and their bytes."""
    for kind, abstract in ((bool, bool), (int, numbers.Integral), (float, numbers.Real)):
        if all(isinstance(number, abstract) for number in row):
            dtype, code = _LAYOUTS[kind]
            return dtype, struct.pack(f"<{len(row)}{code}", *map(kind, row))
    parts = [part for number in map(complex, row) for part in (number.real, number.imag)]
    return "complex128", struct.pack(f"<{len(parts)}d", *parts)


def _is_a_tensor(value: object) -> bool:
    tensor_type = namespace_of("torch").get("Tensor")
    return isinstance(tensor_type, type) and isinstance(value, tensor_type)


def _is_an_array(value: Any) -> bool:
    numpy = namespace_of("numpy")
    if "ndarray" not in numpy or not isinstance(value, (numpy["ndarray"], numpy["generic"])):
        return False
    return value.dtype.kind in "biufc"


def _is_a_number(value: object) -> bool:
    return isinstance(value, numbers.Complex)


def _is_a_row_of_numbers(value: object) -> bool:
    return isinstance(value, (list, tuple)) and all(map(_is_a_number, value))


def _is_plain(value: object, depth: int = DEEPEST) -> bool:
    if depth and type(value) in (list, tuple, dict):
        members: Any = value.items() if isinstance(value, dict) else value
        return all(_is_plain(member, depth - 1) for member in members)
    return type(value) in _PLAIN
