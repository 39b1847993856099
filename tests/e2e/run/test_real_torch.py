"""Real bugs on real releases of torch, from the default index."""

import json
import os
import shutil

import pytest
from support.paths import SAMPLES_FOLDER

BUGS = SAMPLES_FOLDER / "bugs"
OUTCOMES = json.loads((BUGS / "outcomes.json").read_text())  # by repro, then by version of torch
VERSIONS = os.environ.get("SAMPLE_TORCH", "2.5.1,2.9.1")

# Repros that a careless fork would get wrong. Each starts with `import torch`.
DRAWS_NUMBERS = "import numpy\nraise KeyError(torch.rand(1).item(), numpy.random.rand())"
SENSITIVE_TO_FORKING = {
    "uses_an_optimizer.py": "torch.optim.SGD([torch.ones(1, requires_grad=True)], 1).step()",
    "forgets_an_import.py": "torch.utils.checkpoint.checkpoint\nimport torch.optim",
    "moves_to_cuda.py": "torch.ones(1).cuda()",
    "spawns.py": """\
def work(rank): raise KeyError(rank)
if __name__ == '__main__': torch.multiprocessing.spawn(work)
""",
    "loads_in_workers.py": """\
loader = torch.utils.data.DataLoader(torch.ones(4, 2**23), num_workers=2)
assert len(list(loader)) == 4
""",
    "test_parallel_at_import.py": """\
import pytest
torch.set_num_threads(2)
torch.ones(1000, 1000).exp()
@pytest.mark.skipif(not torch.cuda.is_available(), reason='no CUDA')
def test_gpu(): pass
def test_parallel(): torch.ones(1000, 1000).exp()
""",
    "draws_1.py": DRAWS_NUMBERS,
    "draws_2.py": DRAWS_NUMBERS,
}


@pytest.mark.parametrize("isolation", ["fork", "fresh"])
def test_the_sample_bugs_give_their_measured_outcomes(real_project, backend, isolation):
    shutil.copytree(BUGS, real_project.folder / "repro")

    report = real_project.run("--torch", VERSIONS, "--backend", backend, "--isolation", isolation, "--timeout", "30")

    for version in VERSIONS.split(","):
        cell_id = f"torch{version}-cpu"
        observed = report.cells[cell_id]["observed"]
        release, _, _build = observed["torch"].partition("+")
        assert release == version
        assert observed["backend"] == backend

        expected = {name: by_version[version] for name, by_version in OUTCOMES.items()}
        assert report.outcomes(cell_id) == expected

        isolations = report.by_name("isolation", cell_id)
        assert isolations.pop("alloc_conf_env_abort.py") == "fresh"
        assert set(isolations.values()) == {isolation}


def test_a_fork_gives_the_same_outcomes_as_a_new_interpreter(real_project):
    for name, source in SENSITIVE_TO_FORKING.items():
        real_project.write(f"repro/{name}", f"import torch\n{source}")

    forked = real_project.run("--torch", "2.5.1", "--isolation", "fork", expect=1)
    fresh = real_project.run("--torch", "2.5.1", "--isolation", "fresh", expect=1)

    assert set(forked.by_name("isolation").values()) == {"fork"}
    assert forked.outcomes() == fresh.outcomes()
    assert forked.outcomes() == {
        "uses_an_optimizer.py": "pass",
        "loads_in_workers.py": "pass",
        "test_parallel": "pass",
        "forgets_an_import.py": "fail",
        "spawns.py": "fail",
        "draws_1.py": "fail",
        "draws_2.py": "fail",
        "moves_to_cuda.py": "skip",
        "test_gpu": "skip",
    }
    messages = forked.by_name("message")
    assert messages["spawns.py"].endswith("KeyError: 0")

    first_from_torch, first_from_numpy = messages["draws_1.py"].split(", ")
    second_from_torch, second_from_numpy = messages["draws_2.py"].split(", ")
    assert first_from_torch != second_from_torch
    assert first_from_numpy != second_from_numpy
