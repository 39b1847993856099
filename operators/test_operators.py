"""`repromatrix doctor --full`: torch's own samples of each operator, on each GPU against the CPU."""

import pytest
from _left_out import REASONS

torch = pytest.importorskip("torch")

from _samples import check, load_operators  # noqa: E402

try:
    OPERATORS = load_operators()
except Exception as error:
    cause = f"{type(error).__name__}: {error}"
    raise RuntimeError(f"the private operator database of torch {torch.__version__} cannot be used: {cause}") from error


@pytest.fixture(autouse=True)
def full_float32():
    """cuDNN rounds to TF32 by default, which is no fault of a card."""
    with torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
        yield


@pytest.mark.parametrize("name", OPERATORS)
@pytest.mark.parametrize("card", range(torch.cuda.device_count()), ids="gpu{}".format)
def test_operator(card, name):
    operator = OPERATORS[name]
    if operator.name in REASONS:
        pytest.skip(f"left out: {REASONS[operator.name]}")
    with torch.cuda.device(card):
        check(operator, f"cuda:{card}")
