"""`shrink` on a real bug of torch, buried in other torch code."""

from support.paths import SAMPLES_FOLDER
from support.user_project import UserProject


def test_a_buried_bug_comes_out_within_the_default_budget(tmp_path):
    project = UserProject(tmp_path)
    project.write("buried.py", (SAMPLES_FOLDER / "buried_bug.py").read_text())
    done = project.call("shrink", "buried.py", "--bad=2.3.1", "--good=2.5.1", "-o", "small.py", expect=0)
    small = (tmp_path / "small.py").read_text()
    print(done.stderr, done.stdout, small)
    assert "cut short" not in done.stdout
    assert "scaled_dot_product_attention" in small
    assert len(small.splitlines()) <= 8
    assert not any(word in small for word in ("Classifier", "optim", "loader", "history", "statistics"))
