# repromatrix: needs torch
"""An all-reduce among processes: by gloo between two on the CPU, and by NCCL or RCCL with one on each GPU."""

import subprocess
import sys
from pathlib import Path

import pytest
import torch
from _all_reduce import check_as_rank

pytestmark = [
    pytest.mark.filterwarnings("default"),
    pytest.mark.skipif(not torch.distributed.is_available(), reason="this torch was built without torch.distributed"),
]

RANK_PROGRAM = Path(__file__).with_name("_all_reduce.py")


def test_gloo(tmp_path):
    arguments = ("gloo", 2, tmp_path / "store")
    start_method = "fork" if sys.platform == "linux" else "spawn"  # forks need not import torch again
    try:
        torch.multiprocessing.start_processes(check_as_rank, arguments, nprocs=2, start_method=start_method)
    except torch.multiprocessing.ProcessRaisedException as error:
        print(error)
        pytest.fail(last_line(str(error)))


@pytest.mark.needs("gpus")
@pytest.mark.skipif(sys.platform == "win32", reason="NCCL is not made for Windows")
def test_nccl(tmp_path):
    """This process is rank 0. With one GPU, that shows only that the library starts and leaves the values whole."""
    ranks = torch.cuda.device_count()
    store = tmp_path / "store"
    others = [
        subprocess.Popen([sys.executable, RANK_PROGRAM, str(rank), str(ranks), store]) for rank in range(1, ranks)
    ]
    try:
        check_as_rank(0, "nccl", ranks, store)
        for rank, process in enumerate(others, start=1):
            assert process.wait() == 0, f"rank {rank} failed; the log says how"
    finally:
        for process in others:
            process.kill()


def last_line(text):
    return text.strip().splitlines()[-1]
