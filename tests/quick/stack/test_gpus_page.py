import re

import pytest
from support.paths import REPOSITORY
from support.simulated.hosts import A100, StandInHost

from repromatrix.matrix.file.load import load_matrix
from repromatrix.stack.builds import why_no_build
from repromatrix.stack.demands import eligible_gpus

PAGE = REPOSITORY / "docs/gpus.md"
EXAMPLES = re.findall(r"```yaml\n(.*?)```", PAGE.read_text(), re.DOTALL)
FIRST_FOLDER_OF_A_PATH_LIST = re.compile(r'"/[^:]*:')


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda text: str(len(text)))
def test_each_example_is_a_matrix_that_a_fitting_host_would_run(example, tmp_path, monkeypatch):
    machine = StandInHost(tmp_path, monkeypatch)
    machine.nvidia(A100, driver="535.104.05")
    machine.amd({"gfx": 100301})
    machine.write("images/rocm.Dockerfile")
    with_a_real_folder = FIRST_FOLDER_OF_A_PATH_LIST.sub(f'"{tmp_path}:', example)
    file = machine.write("matrix.yaml", with_a_real_folder)

    cells = load_matrix(file, environ={}).cells
    assert cells
    for cell in cells:
        assert why_no_build(cell) is None
        assert len(eligible_gpus(cell, machine.detect())) == 1
