"""One rank of an all-reduce. `python _all_reduce.py RANK RANKS STORE` is one on a GPU."""

import sys
from pathlib import Path

import torch
import torch.distributed as dist

LENGTHS = {"gloo": (1, 1000), "nccl": (1, 1000, 2**20 + 3)}  # NCCL picks its algorithm by the size


def check_as_rank(rank, backend, ranks, store):
    device = torch.device("cpu")
    if backend == "nccl":
        device = torch.device("cuda", rank)
        torch.cuda.set_device(device)
    dist.init_process_group(backend, f"file:///{Path(store).as_posix().lstrip('/')}", rank=rank, world_size=ranks)

    wrong = 0
    for length in LENGTHS[backend]:
        pattern = (torch.arange(length) % 251 + 1).float()  # whole numbers, whose sum is exact in any order
        values = (pattern * (rank + 1)).to(device)
        dist.all_reduce(values)
        expected = pattern * sum(range(1, ranks + 1))
        wrong += int((values.cpu() != expected).sum())
    dist.destroy_process_group()
    # Only now, or the other ranks would wait for this one.
    assert not wrong, f"wrong values from all_reduce by {backend}: {wrong} elements on rank {rank} of {ranks}"


if __name__ == "__main__":
    check_as_rank(int(sys.argv[1]), "nccl", int(sys.argv[2]), sys.argv[3])
