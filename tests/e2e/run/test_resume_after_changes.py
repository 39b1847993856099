"""`--resume` keeps a result only while its repro and its stack are the same."""

from support.slow_matrix import CELLS, SCRIPTS_PER_CELL, SlowMatrix, outcomes_of


def test_resume_runs_again_only_what_has_changed(project, tmp_path):
    matrix = SlowMatrix(project, tmp_path)
    cell = CELLS[0]
    project.run("--cells", cell, expect=1)

    matrix.write_script("r1.py", exit_code=0)
    resumed = project.run("--cells", cell, "--resume", expect=1)
    assert outcomes_of(resumed)[cell, "r1.py"] == "pass"
    assert matrix.started()[SCRIPTS_PER_CELL:] == [(cell, "r1.py")]

    project.write("repro/_unused_helper.py", "")
    project.run("--cells", cell, "--resume", expect=1)
    assert len(matrix.started()) == SCRIPTS_PER_CELL + 1


def test_a_passed_variable_of_the_gpu_stack_is_part_of_the_stack(project):
    project.write("repro/works_around.py", "import os\nassert os.environ['DISABLE_ADDMM_CUDA_LT'] == '1'")
    project.write("matrix.yaml", "{passenv: [DISABLE_ADDMM_CUDA_LT, CUDA_TOKEN, OTHER], matrix: {torch: 2.5.1}}")

    first = project.run(expect=0, DISABLE_ADDMM_CUDA_LT="1", CUDA_TOKEN="abc", OTHER="abc")
    resumed = project.run("--resume", DISABLE_ADDMM_CUDA_LT="0")

    assert first.cell["observed"]["env"] == {"DISABLE_ADDMM_CUDA_LT": "1"}
    assert resumed.outcomes() == {"works_around.py": "fail"}
