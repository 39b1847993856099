"""`compare` on four real changes between real releases of torch."""

import json
import re

import pytest
from support.paths import SAMPLES_FOLDER
from support.user_project import UserProject

TIMED = "timeit.repeat(lambda: \\1, number=3, repeat=3)"
EDITS = [
    (r'"cuda"', '"cpu"'),
    (r"(?m)^.*on_card.*$", ""),
    (r"(?m)^%timeit (.*)$", f"import timeit; torch.set_num_threads(1); {TIMED}"),
]


@pytest.mark.parametrize(
    ("report", "by", "releases"),
    [
        ("seeded_draw_changed", "output", "2.5.1,2.9.1"),
        ("gloo_gather_strided", "output", "2.5.1,2.9.1"),
        ("norm_width_one_slow", "time", "2.3.1,2.5.1"),
        ("math_attention_peak", "memory", "2.3.1,2.5.1"),
    ],
)
def test_a_real_change_differs(tmp_path, report, by, releases):
    text = (SAMPLES_FOLDER / "issues" / f"{report}.md").read_text()
    code = re.search(r"```py\w*\n(.*?)```", text, re.DOTALL)[1]
    for pattern, replacement in EDITS:
        code = re.sub(pattern, replacement, code)
    project = UserProject(tmp_path)
    project.write("repro.py", code)
    done = project.call("compare", "repro.py", "--by", by, "--torch", releases, "--format=json", expect=1)
    cells = json.loads(done.stdout)["repros"][0]["cells"]
    print(cells[1]["detail"])
    assert [cell["verdict"] for cell in cells] == ["same", "differs"]
