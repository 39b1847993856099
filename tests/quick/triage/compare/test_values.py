"""Storing and comparing recorded values."""

import base64

import numpy
import pytest
import safetensors.numpy
from support import made_up_runs

from repromatrix.errors import InputError
from repromatrix.results.samples import Sample, read_samples, write_sample
from repromatrix.triage.compare.values import Values, compare_values

NAN = float("nan")


@pytest.fixture
def recorded(tmp_path):
    """Return a function that stores one array for each repeat, and reads them back."""
    cell = made_up_runs.cell()
    run = made_up_runs.store(made_up_runs.run([cell], []), tmp_path)
    names = iter(range(100))

    def record(*repeats, stored_as="float32", dtype=None):
        result = made_up_runs.result(cell, f"test.py::{next(names)}")
        for repeat in repeats:
            array = numpy.array(repeat, stored_as)
            data = base64.b64encode(array.tobytes()).decode()
            value = {"dtype": dtype or stored_as, "stored_as": stored_as, "shape": array.shape, "data": data}
            write_sample(run.folder, result, Sample(values={"x": value}))
        return Values(read_samples(run, result))

    return record


@pytest.mark.parametrize(
    ("types", "close", "far"),
    [
        ({"stored_as": "float16"}, 1025, 1026),
        ({"dtype": "bfloat16"}, 1040, 1048),
        ({"stored_as": "float32"}, 1024.001, 1024.002),
        ({"stored_as": "float64"}, 1024.0001, 1024.0002),
        ({"stored_as": "complex64"}, 1024 + 0.001j, 1024 + 0.002j),
    ],
)
def test_each_dtype_has_its_tolerance(recorded, types, close, far):
    baseline = recorded(1024, **types)
    verdicts = [compare_values(baseline, recorded(value, **types)).verdict for value in (1024, close, far)]
    assert verdicts == ["same", "close", "differs"]


def test_whole_numbers_must_be_equal_however_large(recorded):
    pair = [recorded([2**60 + extra], stored_as="int64") for extra in (0, 1)]
    assert compare_values(*pair).verdict == "differs"


@pytest.mark.parametrize(
    ("after", "types", "detail"),
    [
        ([1, 5, NAN], {}, "1 of 3 beyond float32's tolerance, largest absolute error 1, largest relative error 0.25"),
        ([[1, 4, NAN]], {}, "shape (3,) -> (1, 3)"),
        ([1, 4, NAN], {"stored_as": "float64"}, "dtype float32 -> float64"),
        ([1, NAN, NAN], {}, "1 of 3 beyond float32's tolerance, NaNs 1 -> 2"),
    ],
)
def test_a_difference_is_described(recorded, after, types, detail):
    judgement = compare_values(recorded([1, 4, NAN]), recorded(after, **types))
    assert (judgement.verdict, judgement.detail) == ("differs", f"x: {detail}")


def test_nans_in_the_same_places_are_the_same(recorded):
    assert compare_values(recorded([NAN, 1]), recorded([NAN, 1])).verdict == "same"


def test_what_varies_on_one_stack_is_unclear(recorded):
    assert compare_values(recorded(1, 2), recorded(3, 3)).verdict == "unclear"


def test_nothing_recorded_is_no_agreement(recorded):
    assert compare_values(recorded(), recorded()).verdict == "unclear"


def test_the_file_is_plain_safetensors_and_a_damaged_one_is_named(recorded, tmp_path):
    values = recorded([1, 2])
    (file,) = tmp_path.rglob("*.safetensors")
    assert safetensors.numpy.load_file(file)["x"].tolist() == [1, 2]
    file.write_bytes(b"junk")
    with pytest.raises(InputError, match="damaged"):
        compare_values(values, values)


@pytest.mark.parametrize("after", [[NAN, NAN], [1, 2, 3]])
def test_numbers_that_vary_hide_no_nan_or_shape(recorded, after):
    assert compare_values(recorded([1, 2], [3, 4]), recorded(after, after)).verdict == "differs"
