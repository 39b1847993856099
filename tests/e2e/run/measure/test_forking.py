"""Under `fork` a file is collected once for many tests, unless its forks would then differ from new processes."""

import pytest

TESTS = 40
JOBS = 2

# What collecting does, and what a test then needs of it.
SIDE_EFFECTS = {
    "thread": (
        """
        from concurrent.futures import ThreadPoolExecutor
        pool = ThreadPoolExecutor(1)
        pool.submit(int).result()
        """,
        "pool.submit(int).result(timeout=20) == 0",
    ),
    "raw_thread": (
        """
        import _thread, queue
        questions, answers = queue.SimpleQueue(), queue.SimpleQueue()
        _thread.start_new_thread(lambda: answers.put(questions.get()), ())
        """,
        "questions.put(1) or answers.get(timeout=20)",
    ),
    "child": (
        "import subprocess\nchild = subprocess.Popen(['cat'], stdin=subprocess.PIPE, stdout=subprocess.PIPE)",
        "child.communicate(b'x')[0] == b'x'",
    ),
    "open_file": ("import os\nown_text = os.open(__file__, os.O_RDONLY)", "os.read(own_text, 9999)"),
    "seed": ("import random\nrandom.seed(0)", "random.random() == random.Random(0).random()"),
    "state": ("seen = []", "seen.append(1) or seen == [1]"),
    "written_file": ("open('made.txt', 'w').close()\nimport os", "os.remove('made.txt') is None"),
}


def test_a_file_is_not_collected_again_for_each_test(project, tmp_path):
    collections = tmp_path / "collections"
    project.write(
        "test_many.py",
        f"""
        import pytest
        with open({str(collections)!r}, "a") as file:
            file.write("x")
        @pytest.mark.parametrize("n", range({TESTS}))
        def test_n(n): pass
        """,
    )
    report = project.run("test_many.py", "--torch", "2.5.1", "-j", JOBS, expect=0)
    assert list(report.outcomes().values()) == ["pass"] * TESTS
    assert len(collections.read_text()) <= 1 + JOBS  # once to list the tests, and once for each job


@pytest.fixture(scope="module")
def report(new_project):
    project = new_project({})
    for name, (collecting, condition) in SIDE_EFFECTS.items():
        path = project.write(f"repro/test_{name}.py", collecting)
        with path.open("a") as file:
            file.write(f"\ndef test_a(): assert {condition}\ndef test_b(): assert {condition}\n")
    return project.run("repro", "-j", "1")


@pytest.mark.parametrize("name", SIDE_EFFECTS)
def test_each_test_has_all_that_collecting_made(report, results_in, name):
    assert results_in(report, f"repro/test_{name}.py") == {"test_a": "pass", "test_b": "pass"}
