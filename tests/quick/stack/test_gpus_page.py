import re

import pytest
from support.paths import REPOSITORY
from support.simulated.hosts import A100, StandInHost

from repromatrix.matrix.file.load import load_matrix
from repromatrix.stack.builds import why_no_build
from repromatrix.stack.demands import eligible_gpus

PAGE = REPOSITORY / "docs/gpus.md"


@pytest.mark.parametrize(
    "example", re.findall(r"```yaml\n(.*?)```", PAGE.read_text(), re.DOTALL), ids=lambda text: str(len(text))
)
def test_each_example_is_a_matrix_that_a_fitting_host_would_run(example, tmp_path, monkeypatch):
    machine = StandInHost(tmp_path, monkeypatch).nvidia(A100, driver="535.104.05").amd({"gfx": 100301})
    machine.write("images/rocm.Dockerfile")
    file = machine.write("matrix.yaml", re.sub(r'"/[^:]*:', f'"{tmp_path}:', example))
    cells = load_matrix(file, environ={}).cells
    assert cells
    for cell in cells:
        assert why_no_build(cell) is None
        assert len(eligible_gpus(cell, machine.detect())) == 1
