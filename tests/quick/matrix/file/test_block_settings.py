import pytest
from support.matrix_text import load, refusal

from repromatrix.matrix.cell import BlockSettings


def test_a_blocks_settings_are_for_its_cells_alone(tmp_path):
    text = """
        matrix:
          - torch: [2.1.2, 2.2.2]
            install: ["a>=1,<2", b]
            Pytest_Args: -m "not slow"
            allow-failure: yes
          - torch: 2.5.1
    """
    own = BlockSettings(("a>=1,<2", "b"), ("-m", "not slow"), allow_failure=True)
    assert [cell.block for cell in load(tmp_path, text).cells] == [own, own, BlockSettings()]


def test_a_name_lets_one_stack_run_in_two_ways(tmp_path):
    cells = load(tmp_path, "matrix: [{torch: 2.5.1}, {torch: 2.5.1, name: extra, install: a}]").cells
    assert [cell.id for cell in cells] == ["torch2.5.1-cpu", "extra"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("matrix: [{torch: 2.5.1}, {torch: 2.5.1, install: a}]", "give one a 'name'"),
        ("matrix: {include: [{torch: 2.5.1, allow-failure: true}]}", "a block of its own"),
        ("matrix: {torch: 2.5.1, allow-failure: maybe}", "true or false"),
        ("matrix: {torch: 2.5.1, allow-failures: true}", "allow-failure"),
        ("{allow-failure: true, matrix: {torch: 2.5.1}}", "belongs in a block"),
        ("matrix: {install: a}", "no axes"),
    ],
)
def test_a_misplaced_setting_is_refused(tmp_path, text, cause):
    assert cause in str(refusal(tmp_path, text))
