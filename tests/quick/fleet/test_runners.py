import pytest

from repromatrix.errors import CellUnavailable
from repromatrix.fleet.runners import HOSTED, github_runners, runner_for, slurm_runners
from repromatrix.matrix.normalise import make_cell
from repromatrix.matrix.settings import Runner

FLEET = [
    Runner("a10", driver="525", gpu="A10", gpus=1),
    Runner("a100", driver="535.104.05", gpu="A100 sm_80", gpus=8),
    Runner("mi250", gpu="MI250X gfx90a", gpus=4),
    Runner("volta", driver="580", gpu="V100 sm_70", gpus=1),
    Runner("cpu"),
]


@pytest.mark.parametrize(
    ("declared", "runner"),
    [
        ({"torch": "2.5.1"}, "cpu"),
        ({"torch": "2.5.1", "cuda": "12.4"}, "a10"),  # the branch 525 may be above CUDA 12's floor of 525.60.13
        ({"torch": "2.5.1", "cuda": "12.4", "driver": "525"}, "a10"),
        ({"torch": "2.5.1", "cuda": "12.4", "driver": ">=535"}, "a100"),
        ({"torch": "2.5.1", "cuda": "12.4", "gpus": "2"}, "a100"),
        ({"torch": "2.5.1", "gpu": "A100"}, "a100"),
        ({"torch": "2.5.1", "gpu": "sm_80"}, "a100"),
        ({"torch": "2.5.1", "rocm": "6.2"}, "mi250"),
        ({"rocm": "6.0.2", "gpu": "gfx90a", "image": "rocm"}, "mi250"),
        ({"torch": "2.5.1", "cuda": "11.8", "gpu": "gfx90a"}, "mi250"),
    ],
)
def test_a_cell_goes_to_the_first_runner_that_can_take_it(declared, runner):
    assert runner_for(make_cell(declared), FLEET).name == runner


@pytest.mark.parametrize(
    ("declared", "runners", "reason"),
    [
        ({"gpus": "16"}, FLEET, "needs 16 GPUs, a10 has 1; needs 16 GPUs, a100 has 8; .*; and 1 more"),
        ({"driver": "525.60.13"}, FLEET[:1], "needs driver 525.60.13, a10 has 525$"),
        ({"driver": "535"}, FLEET[2:3], "needs driver 535, mi250 names none"),
        ({"torch": "2.9.1", "cuda": "13.0"}, FLEET[:1], "CUDA 13.0 needs driver 580 or newer, a10 has 525$"),
        ({"torch": "2.9.1", "cuda": "13.0"}, FLEET[3:], r"has no kernels for V100 sm_70 \(volta\)"),
        ({"torch": "2.5.1", "rocm": "6.2"}, FLEET[:1], "needs an AMD GPU, a10 has A10$"),
        ({"gpus": "1"}, HOSTED, "none of the `runners` has a GPU"),
    ],
)
def test_a_cell_that_none_can_take_says_why(declared, runners, reason):
    with pytest.raises(CellUnavailable, match=reason):
        runner_for(make_cell(declared), runners)


def test_github_and_slurm_each_take_their_own_runners():
    labelled, queued = Runner("a", labels=("gpu",)), Runner("b", partition="gpu")
    assert (github_runners([labelled, queued]), slurm_runners([labelled, queued])) == ([labelled], [queued])
    assert github_runners([queued]) == list(HOSTED)
