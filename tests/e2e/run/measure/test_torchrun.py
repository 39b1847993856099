"""`# repromatrix: torchrun [N]` starts a distributed script, here with the real torch and gloo."""

import pytest
from support.user_project import new_marker, processes_with

MARKER = new_marker()


def distributed(ranks, body):
    return f"""
        # repromatrix: torchrun {ranks}
        import os, time, torch
        import torch.distributed as dist
        dist.init_process_group("gloo")
        rank = dist.get_rank()
        {body}
        dist.barrier()
        dist.destroy_process_group()
    """


SCRIPTS = {
    "sums.py": distributed("", "total = torch.ones(1); dist.all_reduce(total); assert total.item() == 2"),
    "alone.py": distributed(1, "assert dist.get_world_size() == 1"),
    "fails.py": distributed(2, "assert rank == 0, 'wrong on the last rank'"),
    "crashes.py": distributed(2, "if rank: os.abort()"),
    "misspelt.py": distributed("two", ""),
}


@pytest.fixture(scope="module")
def report(new_project, torch_python):
    return new_project(SCRIPTS).run(*SCRIPTS, "--interpreter", torch_python, "--timeout", "300", expect=1)


@pytest.mark.parametrize(
    ("script", "outcome", "words"),
    [
        ("sums.py", "pass", ""),
        ("alone.py", "pass", ""),
        ("fails.py", "fail", "wrong on the last rank"),
        ("crashes.py", "crash", "SIGABRT"),
        ("misspelt.py", "error", "number of ranks"),
    ],
)
def test_the_rank_that_went_wrong_decides(report, script, outcome, words):
    assert report.outcomes()[script] == outcome
    assert words in report.by_name("message")[script]


def test_a_hanging_rank_is_a_timeout_and_is_ended(new_project, torch_python):
    hangs = distributed(2, "if rank: time.sleep(600)")
    matrix = f"matrix: {{interpreter: {torch_python}, env: {{MARK: {MARKER}}}}}"
    report = new_project({"hangs.py": hangs, "matrix.yaml": matrix}).run("hangs.py", "--timeout", "12", expect=1)
    assert report.outcomes() == {"hangs.py": "timeout"}
    assert processes_with(MARKER) == []
