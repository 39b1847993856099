"""What a result was measured on comes from the repro's own process, as it ends."""

import os

import pytest

ADDS_VENDOR = "import sys\nsys.path.insert(0, 'vendor')\n"
FILES = {
    "matrix.yaml": "matrix: {torch: 2.5.1, packages: {numpy: 1.26.4}}",
    "vendor/torch/__init__.py": "",
    "vendor/numpy.py": "",
    "beside/torch.py": "",
    "beside/script.py": "import torch",
    "rooted/conftest.py": "",
    "rooted/numpy/__init__.py": "",
    "rooted/tests/test_which.py": "import numpy\ndef test_a(): pass\ndef test_b(): pass",
    "repro/inserts.py": f"{ADDS_VENDOR}import torch",
    "repro/fails_too.py": f"{ADDS_VENDOR}import numpy\nassert False",
    "repro/hands_over.py": f"{ADDS_VENDOR}import numpy, pytest\ndef test_a(): pass\npytest.main([__file__])",
    "repro/never_imports.py": f"{ADDS_VENDOR}assert sys.path",
    "repro/imports_first.py": f"import numpy, torch\n{ADDS_VENDOR}import numpy, torch",
}
NAMED = ["beside/script.py", "rooted/tests", "repro"]


@pytest.fixture(scope="module", params=["fork", "xdist"])
def report(request, new_project):
    return new_project(FILES).run(*NAMED, "--isolation", request.param, expect=1)


@pytest.mark.parametrize(
    ("place", "copy"),
    [
        ("beside/script.py", "beside/torch.py"),
        ("rooted/tests", "rooted/numpy"),
        ("repro/inserts.py", "vendor/torch"),
        ("repro/fails_too.py", "vendor/numpy.py"),
        ("repro/hands_over.py", "vendor/numpy.py"),
    ],
)
def test_another_copy_is_an_error_that_names_it(report, results_in, place, copy):
    assert set(results_in(report, place).values()) == {"error"}
    assert all(copy in message for message in results_in(report, place, "message").values())


@pytest.mark.parametrize("script", ["repro/never_imports.py", "repro/imports_first.py"])
def test_a_copy_that_was_not_imported_does_no_harm(report, results_in, script):
    assert results_in(report, script) == {"": "pass"}


def test_the_thread_count_is_recorded_and_follows_the_jobs(new_project, torch_python):
    files = {
        "as_given.py": "import torch\nprint(f'threads: {torch.get_num_threads()}.')",
        "test_own_count.py": "import torch\ndef test_a(): torch.set_num_threads(3)",
    }
    project = new_project(files)
    cores = len(os.sched_getaffinity(0))

    shared = project.run(*files, "--interpreter", torch_python, "-j", cores, expect=0)
    alone = project.run("as_given.py", "--interpreter", torch_python, "-j", 1, expect=0)

    assert shared.by_name("threads") == {"as_given.py": 1, "test_a": 3}
    assert f"threads: {alone.by_name('threads')['as_given.py']}." in alone.log("as_given.py")
