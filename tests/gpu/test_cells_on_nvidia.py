"""Whole runs on a real NVIDIA GPU. Run them with a Python that has a CUDA torch; elsewhere they skip, even in CI."""

import sys

import pytest

SPOILS_THE_CONTEXT = """
    import os, torch

    def total():
        return torch.ones(4, device="cuda").sum().item()

    def test_asserts_on_the_device():
        torch.ones(4, device="cuda")[torch.tensor([9], device="cuda")].item()

    def test_after_the_assert():
        assert total() == 4

    def test_aborts():
        total()
        os.abort()

    def test_after_the_abort():
        assert total() == 4

    def test_on_the_cpu():
        assert torch.ones(4).sum() == 4
"""
FAULT = 'torch.nn.Embedding(10, 4).cuda()(torch.tensor([3, 12], device="cuda"))'
LEAVES_A_FAULT_PENDING = f"""
    import torch

    def test_leaves_a_fault():
        {FAULT}

    def test_after_the_fault():
        assert torch.ones(4, device="cuda").sum() == 4
"""
HANDS_OVER_A_FAULT = f"""
    import torch, unittest

    class Handed(unittest.TestCase):
        def test_fault(self):
            {FAULT}

    unittest.main()
"""
USES_CUDA_AS_IT_IS_COLLECTED = """
    import pytest, torch

    {statement}

    @pytest.mark.parametrize("number", range(3))
    def test_{name}(number):
        assert torch.ones(4, device="cuda").sum() == 4
        assert torch.ones(500, 500).exp().min() > 2
"""
STATEMENTS_AT_COLLECTION = {
    "asks": "assert torch.cuda.is_available()",
    "counts": "assert torch.cuda.device_count()",
    "allocates": 'ONES = torch.ones(4, device="cuda")',
    "starts_threads": "torch.ones(2000, 2000).exp()",
    "leaves_it_alone": "",
}


@pytest.mark.parametrize("isolation", ["fork", "fresh", "session", "xdist"])
def test_a_spoilt_context_hurts_no_other_test(project, isolation):
    project.write("repro/test_gpu.py", SPOILS_THE_CONTEXT)
    report = project.run("--interpreter", sys.executable, "--isolation", isolation, expect=1)
    assert report.outcomes() == {
        "test_asserts_on_the_device": "fail",
        "test_after_the_assert": "pass",
        "test_aborts": "crash",
        "test_after_the_abort": "pass",
        "test_on_the_cpu": "pass",
    }
    assert "device-side assert" in report.by_name("message")["test_asserts_on_the_device"]
    used_gpu = report.by_name("used_gpu")
    assert used_gpu["test_after_the_assert"] is True
    assert used_gpu["test_after_the_abort"] is True
    assert used_gpu["test_on_the_cpu"] is False


@pytest.mark.parametrize("isolation", ["fork", "fresh", "session", "xdist"])
def test_a_fault_that_nothing_waited_for_is_a_failure(project, isolation):
    project.write("repro/script.py", f"import torch\n{FAULT}")
    project.write("repro/on_the_cpu.py", "import torch\ntorch.ones(1)")
    project.write("repro/hands_over.py", HANDS_OVER_A_FAULT)
    project.write("repro/test_gpu.py", LEAVES_A_FAULT_PENDING)

    report = project.run("--interpreter", sys.executable, "--isolation", isolation, expect=1)

    faulty = ["script.py", "test_leaves_a_fault", "Handed::test_fault"]
    assert report.outcomes() == {
        **dict.fromkeys(faulty, "fail"),
        "test_after_the_fault": "pass",
        "on_the_cpu.py": "pass",
    }
    for name in faulty:
        assert "device-side assert" in report.by_name("message")[name]
    assert report.by_name("used_gpu")["on_the_cpu.py"] is False


def test_what_a_file_does_as_it_is_collected_does_not_spoil_its_forks(project):
    for name, statement in STATEMENTS_AT_COLLECTION.items():
        project.write(f"repro/test_{name}.py", USES_CUDA_AS_IT_IS_COLLECTED.format(name=name, statement=statement))
    report = project.run("--interpreter", sys.executable, "--timeout", "30", expect=0)
    assert list(report.outcomes().values()) == ["pass"] * 3 * len(STATEMENTS_AT_COLLECTION)
    assert all(report.by_name("used_gpu").values())


def test_torchrun_starts_a_rank_for_each_gpu(project):
    project.write(
        "repro/ranks.py",
        """
        # repromatrix: torchrun
        import torch, torch.distributed as dist

        dist.init_process_group("nccl")
        total = torch.ones(1, device=f"cuda:{dist.get_rank()}")
        dist.all_reduce(total)
        assert total == torch.cuda.device_count()
        dist.destroy_process_group()
        """,
    )
    report = project.run("--interpreter", sys.executable, expect=0)
    assert report.by_name("used_gpu") == {"ranks.py": True}


def test_a_suite_goes_on_in_a_new_process_after_a_broken_context(project):
    project.write("tests/test_1.py", SPOILS_THE_CONTEXT)
    project.write("tests/test_2.py", LEAVES_A_FAULT_PENDING)
    outcomes = project.run("--tests", "tests", "--interpreter", sys.executable, expect=1).outcomes()
    assert len(outcomes) == 7
    assert {test: outcome for test, outcome in outcomes.items() if outcome != "pass"} == {
        "test_asserts_on_the_device": "fail",
        "test_aborts": "crash",
        "test_leaves_a_fault": "fail",
    }
