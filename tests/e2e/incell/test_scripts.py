"""Scripts as people paste them."""

import pytest

SCRIPTS = {
    "guarded.py": ("import torch\ndef main(): raise ValueError('ran')\nif __name__ == '__main__': main()", "fail"),
    "options.py": ("import argparse, torch\nargparse.ArgumentParser().parse_args()", "pass"),
    "exits.py": ("import sys\nprint('last words')\nsys.exit(2)", "fail"),
    "test_no_tests.py": ("import torch\nassert torch.__version__ == 'never'", "fail"),
    "test_calls_itself.py": ("def test_it(x): assert x\nif __name__ == '__main__': test_it(0)", "fail"),
    "only_defines.py": ("import torch\ndef main(): assert False", "error"),
    "does_not_parse.py": ("def (", "error"),
    "lacks_a_package.py": ("import torch, no_such_package", "error"),
    "lacks_a_part.py": ("import torch.no_such_part", "fail"),
    "wants_a_gpu.py": ("raise AssertionError('Torch not compiled with CUDA enabled')", "skip"),
    "needs_two.py": ("# repromatrix: needs gpus>=2\nraise ValueError", "skip"),
    "needs_a_package.py": ("# repromatrix: needs packages=['no_such']\nimport no_such", "skip"),
    "needs_are_met.py": ("# repromatrix: needs torch>=2.5, python>=3\nraise ValueError", "fail"),
    "needs_nonsense.py": ("# repromatrix: needs gpsu>=2\nprint()", "error"),
    "aborts_at_exit.py": ("import atexit, os, torch\natexit.register(os.abort)\nprint('success')", "crash"),
    "own_files.py": ("open('out.txt', 'x').write(open('data.txt').read())", "pass"),
    "starts_python.py": (
        "import subprocess, sys\nsubprocess.run([sys.executable, '-c', 'import torch'], check=True, env={})",
        "pass",
    ),
    "starts_a_program.py": ("import subprocess\nsubprocess.run(['pytest', '--version'], check=True)", "pass"),
    "sees_no_preload.py": ("import sys\nassert not {'torch', 'pytest'} & set(sys.modules)", "pass"),
    "spawns.py": (
        "import multiprocessing, torch\n"
        "def work(x): return x * 2\n"
        "if __name__ == '__main__':\n"
        "    with multiprocessing.get_context('spawn').Pool(1) as pool: assert pool.map(work, [2]) == [4]",
        "pass",
    ),
}
SETS_THE_VARIABLE = "import os\nos.environ['READ_AT_IMPORT'] = '1'\n"
TORCH_SAW_IT = "import torch\nassert torch.SEEN_AT_IMPORT == '1'\n"
PREPARE_FOR_TORCH = {
    "sets.py": SETS_THE_VARIABLE + TORCH_SAW_IT,
    "puts.py": "import os\nos.putenv('OTHER', '1')\nimport torch\nprint()",
    "obscurely.py": "exec(\"__import__('os').environ.update(READ_AT_IMPORT='1')\")\n" + TORCH_SAW_IT,
    "through_a_module.py": "import _settings\n" + TORCH_SAW_IT,
    "loads_native_code.py": "import ctypes\nctypes.CDLL('libm.so.6')\nimport torch",
    "shadowed/script.py": "import json, torch\nassert json.MINE",
    "by_conftest/test_it.py": "import torch\ndef test_conftest(): assert torch.SEEN_AT_IMPORT == '1'",
    "test_lazily.py": """
        def test_lazily(monkeypatch):
            monkeypatch.setenv("READ_AT_IMPORT", "1")
            import torch
            assert torch.SEEN_AT_IMPORT == "1"
    """,
}
SETS_THE_VARIABLE_AFTER_TORCH = """
    import os, torch
    os.environ["READ_AT_IMPORT"] = "1"
    assert not torch.SEEN_AT_IMPORT
"""
FAILS_EVERY_OTHER_TIME = """
    count = open({count_file!r}, "a+")
    count.write("x")
    count.flush()
    assert count.tell() % 2, "an even run"
"""
WITH_DEPENDENCIES = """\
    # /// script
    # dependencies = [{dependencies}]
    # ///
    import torch, vision
    assert (torch.__version__, vision.__version__) == ("2.5.1", "1.0")
"""


@pytest.mark.parametrize("isolation", ["fork", "fresh"])
def test_scripts_get_what_python_would_give_them(project, backend, isolation):
    expected = {}
    for name, (source, outcome) in SCRIPTS.items():
        project.write(f"repro/{name}", source)
        expected[name] = outcome
    project.write("data.txt", "in the project")

    report = project.run("--torch", "2.5.1", "--backend", backend, "--isolation", isolation, expect=1)

    assert report.outcomes() == expected
    messages = report.by_name("message")
    assert messages["exits.py"] == "exit status 2"
    assert messages["guarded.py"] == "ValueError: ran"
    assert messages["test_no_tests.py"] == "AssertionError: assert '2.5.1' == 'never'"  # pytest imported it
    assert messages["needs_two.py"] == "needs gpus>=2"
    assert "`install`" in messages["lacks_a_package.py"]
    assert report.by_name("isolation")["guarded.py"] == isolation
    assert sorted(path.name for path in project.folder.iterdir()) == ["data.txt", "repro", "results"]


def test_a_repro_that_prepares_for_torch_moves_to_a_new_interpreter(project):
    for name, source in PREPARE_FOR_TORCH.items():
        project.write(f"repro/{name}", source)
    project.write("repro/_settings.py", SETS_THE_VARIABLE)
    project.write("repro/by_conftest/conftest.py", SETS_THE_VARIABLE)
    project.write("repro/shadowed/json.py", "MINE = True")
    project.write("repro/afterwards.py", SETS_THE_VARIABLE_AFTER_TORCH)

    report = project.run("--torch", "2.5.1", expect=0)

    isolations = report.by_name("isolation")
    assert isolations.pop("afterwards.py") == "fork"
    assert list(isolations.values()) == ["fresh"] * len(PREPARE_FOR_TORCH)
    assert "does not start by importing torch" in report.log("sets.py")


def test_a_file_with_tests_and_a_main_block_runs_as_both(project):
    project.write("bug.py", "def test_it(): assert 0\nif __name__ == '__main__': print('fine')")
    report = project.run("bug.py", "--torch", "2.5.1", expect=1)
    assert report.outcomes() == {"bug.py": "pass", "test_it": "fail"}


def test_repeats_that_disagree_are_flaky(project, tmp_path):
    project.write("repro/alternates.py", FAILS_EVERY_OTHER_TIME.format(count_file=str(tmp_path / "count")))
    project.write("repro/always.py", "assert False")

    report = project.run("--torch", "2.5.1", "--repeat", "5", expect=1)

    assert report.outcomes() == {"alternates.py": "flaky", "always.py": "fail"}
    assert report.by_name("runs") == {"alternates.py": 5, "always.py": 5}
    assert report.by_name("passes") == {"alternates.py": 3, "always.py": 0}
    assert "an even run" in report.log("alternates.py")


def test_repeats_do_not_share_a_hash_seed(project):
    project.write("repro/by_hash.py", "assert hash('text') % 2")
    report = project.run("--torch", "2.5.1", "--repeat", "24", expect=1)
    assert report.outcomes() == {"by_hash.py": "flaky"}


def test_inline_dependencies_serve_their_script_alone_and_never_change_torch(cold_project, index, backend):
    for version in ("2.5.1", "2.6.0"):
        index.add_torch(version)
    index.add("vision", "1.0", requires=["torch==2.5.1"])
    index.add("vision", "2.0", requires=["torch==2.6.0"])
    cold_project.write("repro/declares.py", WITH_DEPENDENCIES.format(dependencies='"torch>=2.6", "vision"'))
    cold_project.write("repro/conflicts.py", WITH_DEPENDENCIES.format(dependencies='"vision==2.0"'))
    cold_project.write("repro/misspelt.py", WITH_DEPENDENCIES.format(dependencies='"vision'))
    cold_project.write("repro/silent.py", "import vision")

    report = cold_project.run("--torch", "2.5.1", "--backend", backend, expect=1)

    assert report.outcomes() == {
        "declares.py": "pass",
        "conflicts.py": "error",
        "misspelt.py": "error",
        "silent.py": "error",
    }
    assert "beside torch 2.5.1" in report.by_name("message")["conflicts.py"]
    assert "vision 1.0" in report.log("declares.py")
