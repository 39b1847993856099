"""Real bugs on real releases of torch, from the default index."""

import json
import os
import shutil

import pytest
from support.paths import REPOSITORY

BUGS = REPOSITORY / "tests" / "samples" / "bugs"
OUTCOMES = json.loads((BUGS / "outcomes.json").read_text())
VERSIONS = os.environ.get("SAMPLE_TORCH", "2.5.1,2.9.1")


@pytest.mark.parametrize("isolation", ["fork", "fresh"])
def test_the_sample_bugs_give_their_measured_outcomes(real_project, backend, isolation):
    shutil.copytree(BUGS, real_project.folder / "repro")
    report = real_project.run("--torch", VERSIONS, "--backend", backend, "--isolation", isolation, "--timeout", "30")
    for version in VERSIONS.split(","):
        cell = report.cells[f"torch{version}-cpu"]
        assert (cell["observed"]["torch"].partition("+")[0], cell["observed"]["backend"]) == (version, backend)
        assert report.outcomes(cell["id"]) == {name: outcomes[version] for name, outcomes in OUTCOMES.items()}
        isolations = report.by_name("isolation", cell["id"])
        assert isolations.pop("alloc_conf_env_abort.py") == "fresh"
        assert set(isolations.values()) == {isolation}


def test_a_fork_is_as_good_as_a_new_interpreter(real_project):
    scripts = {
        "uses_an_optimizer.py": "torch.optim.SGD([torch.ones(1, requires_grad=True)], 1).step()",
        "forgets_an_import.py": "torch.utils.checkpoint.checkpoint\nimport torch.optim",
        "moves_to_cuda.py": "torch.ones(1).cuda()",
        "spawns.py": "def work(rank): raise KeyError(rank)\n"
        "if __name__ == '__main__': torch.multiprocessing.spawn(work)",
        "loads_in_workers.py": "loader = torch.utils.data.DataLoader(torch.ones(4, 2**23), num_workers=2)\n"
        "assert len(list(loader)) == 4",
        "test_parallel_at_import.py": "import pytest\ntorch.set_num_threads(2)\ntorch.ones(1000, 1000).exp()\n"
        "@pytest.mark.skipif(not torch.cuda.is_available(), reason='no CUDA')\ndef test_gpu(): pass\n"
        "def test_parallel(): torch.ones(1000, 1000).exp()",
    }
    draw = "import numpy\nraise KeyError(torch.rand(1).item(), numpy.random.rand())"
    for name, text in {**scripts, "draws_1.py": draw, "draws_2.py": draw}.items():
        real_project.write(f"repro/{name}", f"import torch\n{text}")
    forked, fresh = (real_project.run("--torch", "2.5.1", "--isolation", one, expect=1) for one in ("fork", "fresh"))
    assert set(forked.by_name("isolation").values()) == {"fork"}
    assert forked.outcomes() == fresh.outcomes()
    assert forked.outcomes() == {
        **dict.fromkeys(["uses_an_optimizer.py", "loads_in_workers.py", "test_parallel"], "pass"),
        **dict.fromkeys(["forgets_an_import.py", "spawns.py", "draws_1.py", "draws_2.py"], "fail"),
        **dict.fromkeys(["moves_to_cuda.py", "test_gpu"], "skip"),
    }
    messages = forked.by_name("message")
    assert messages["spawns.py"].endswith("KeyError: 0")
    first, second = (messages[f"draws_{number}.py"].split(", ") for number in (1, 2))
    assert first[0] != second[0] and first[1] != second[1]
