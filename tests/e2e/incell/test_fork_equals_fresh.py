"""A fork with torch preloaded gives what a new interpreter gives."""

import subprocess
import textwrap

import pytest

# Like the real one, it reads the process's state as it is imported, and changes it.
NOSY_TORCH = """
    import builtins, logging, os, random, signal, sys, warnings, xml.dom
    try:
        import optional_extra as EXTRA
    except ImportError:
        EXTRA = None

    LOGGER = logging.getLogger("torch")
    SAW = {
        "variable": os.environ.get("SETTING"),
        "logger": type(LOGGER).__name__,
        "handlers": len(logging.root.handlers),
        "argv": sys.argv[-1],
        "cwd": os.getcwd(),
        "stderr": type(sys.stderr).__name__,
        "builtin": hasattr(builtins, "added"),
        "recursion": sys.getrecursionlimit(),
        "signal": signal.getsignal(signal.SIGUSR1),
        "random": random.random(),
    }
    warnings.warn("torch is old", DeprecationWarning)
    warnings.filterwarnings("ignore", "noise")
"""
CHANGES = {  # what a script does first, and what torch then sees
    "variable": ("os.environ['SETTING'] = '1'", "'1'"),
    "logger": ("logging.setLoggerClass(type('Mine', (logging.Logger,), {}))", "'Mine'"),
    "handlers": ("logging.basicConfig()", "1"),
    "argv": ("sys.argv += ['more']", "'more'"),
    "cwd": ("os.chdir('/')", "'/'"),
    "stderr": ("sys.stderr = io.StringIO()", "'StringIO'"),
    "builtin": ("builtins.added = 1", "True"),
    "recursion": ("sys.setrecursionlimit(777)", "777"),
    "signal": ("signal.signal(signal.SIGUSR1, signal.SIG_IGN)", "signal.SIG_IGN"),
    "random": ("random.seed(0)", "random.Random(0).random()"),
}
IMPORTS = "import builtins, io, logging, os, random, signal, sys"
SETS = "import os\nos.environ['SETTING'] = '1'\n"
SAW_IT = "import torch\ndef test_{}(): assert torch.SAW['variable'] == '1'"
SEES_NO_TRACE = """
import logging, warnings, xml
def test_no_trace():
    assert not hasattr(xml, "dom")
    assert "hcrot"[::-1] not in logging.root.manager.loggerDict
"""
FILTERS_END_WITH_COLLECTION = """
import warnings, torch
warnings.warn("noise")
def test_filters():
    try:
        warnings.warn("noise")
    except UserWarning:
        return
    assert False, "pytest drops the filters that are added while it collects"
"""
FORKED = {
    "opening.py": '"""Text."""\nimport os\nN = [1, -2]\ndef f(x=N): os.abort()\nimport torch\nprint()',
    "extends_path.py": "import os, sys\nsys.path.append(os.path.dirname(__file__) + '/hook')\nimport torch",
    "one_line.py": "import torch; print()",
    "by_helper.py": "import _model\nimport torch\nprint()",
    "without_it.py": SEES_NO_TRACE.replace("test_no_trace", "check") + "check()",
    "test_without_it.py": SEES_NO_TRACE,
    "no_pytest.py": "import torch, sys, xml\nassert 'pytest' not in sys.modules and not hasattr(xml, 'etree')",
    "reopens_output.py": "import io, sys, torch\nsys.stdout = io.TextIOWrapper(sys.stdout.detach())",
    "own_pytest.py": "import torch, pytest\nassert pytest.approx(1) == 1",
    "fixtures/test_it.py": "import torch\ndef test_fixture(one): assert one",
    "test_skips.py": "import pytest\ntorch = pytest.importorskip('torch')\ndef test_importorskip(): pass",
    "harmless_hook/test_it.py": "import torch\ndef test_harmless_hook(): pass",
    "filters/test_it.py": FILTERS_END_WITH_COLLECTION,
}
RESTARTED = {
    "looks_first.py": "import xml\nassert not hasattr(xml, 'dom')\nimport torch",
    "same_line.py": "import _same_line\nimport torch\nassert torch.SAW['variable']",
    "failed_import.py": "try: import _fails\nexcept ImportError: pass\nimport torch\nassert torch.SAW['variable']",
    "extra/optional.py": "import torch\nassert torch.EXTRA",
    "finds_extra.py": "import sys\nsys.path.append('repro/extra')\nimport torch\nassert torch.EXTRA",
    "hook/test_it.py": SAW_IT.format("hook"),
    "decorated/test_it.py": SAW_IT.format("decorator"),
}
HELPERS = {
    "_model.py": "import os\nimport torch\nos.getcwd()",
    "_same_line.py": "import os; os.environ['SETTING'] = '1'; import torch",
    "_fails.py": SETS + "import no_such_module",
    "extra/optional_extra.py": "print()",
    "hook/conftest.py": "import os\ndef pytest_configure(): os.environ['SETTING'] = '1'",
    "harmless_hook/conftest.py": "def pytest_configure(config): config.addinivalue_line('markers', 'slow')",
    "decorated/conftest.py": "import os\ndef sets(f): os.environ['SETTING'] = '1'\n@sets\ndef f(): pass",
    "fixtures/conftest.py": "import pytest\n@pytest.fixture(params=[1], ids=['p'])\ndef one(request): return 1",
    "filters/pytest.ini": "[pytest]\nfilterwarnings = error:noise",
}
BUILDS_A_PLUGIN = """
    import zipfile

    FILES = {
        "checks.py": "def check(x): assert x == 2",
        "checks-1.dist-info/METADATA": "Metadata-Version: 2.1\\nName: checks\\nVersion: 1",
        "checks-1.dist-info/WHEEL": "Wheel-Version: 1.0\\nRoot-Is-Purelib: true\\nTag: py3-none-any",
        "checks-1.dist-info/entry_points.txt": "[pytest11]\\nchecks = checks",
        "checks-1.dist-info/RECORD": "checks.py,,",
    }

    def build_wheel(folder, *unused):
        with zipfile.ZipFile(folder + "/checks-1-py3-none-any.whl", "w") as wheel:
            for name, text in FILES.items():
                wheel.writestr(name, text)
        return "checks-1-py3-none-any.whl"
"""
PYPROJECT = "[build-system]\nrequires = []\nbuild-backend = 'backend'\nbackend-path = ['.']"
ON_REAL_TORCH = {
    "variable_after.py": """
        import os, torch
        os.environ["TORCHDYNAMO_CAPTURE_SCALAR_OUTPUTS"] = "1"
        import torch._dynamo
        assert torch._dynamo.config.capture_scalar_outputs
    """,
    "logger_class.py": """
        import logging
        class L(logging.Logger): pass
        logging.setLoggerClass(L)
        import torch
        assert isinstance(logging.getLogger("torch.distributed"), L)
    """,
    "warnings_as_errors.py": """
        import warnings
        warnings.simplefilter("error")
        import torch
        torch.jit.trace(torch.nn.InstanceNorm1d(2), torch.ones(1, 2, 3), check_trace=False)
    """,
}
SHOWS_ITS_STATE = """
    import torch
    import logging, multiprocessing, os, signal, sys, threading, warnings
    print("STATE", [
        warnings.filters,
        sorted(logging.root.manager.loggerDict),
        sorted(name for name in sys.modules if name.startswith(("torch", "numpy"))),
        [signal.getsignal(number) for number in (signal.SIGINT, signal.SIGPIPE, signal.SIGCHLD)],
        threading.active_count(),
        multiprocessing.process.ORIGINAL_DIR == os.getcwd(),
        [sys.stdout.seekable(), sys.stdout.name, sys.stdout.mode, sys.stderr.errors],
    ])
    raise SystemExit(1)
"""


@pytest.fixture
def nosy_project(cold_project, index):
    index.add_torch("2.5.1", textwrap.dedent(NOSY_TORCH))
    return cold_project


def write_all(project, files):
    for name, source in files.items():
        project.write(f"repro/{name}", source)


def isolations_by_file(report):
    return {result["repro"].partition("::")[0].removeprefix("repro/"): result["isolation"] for result in report.results}


@pytest.mark.parametrize("isolation", ["fork", "fresh"])
def test_torch_sees_whatever_was_changed_before_it(nosy_project, isolation):
    for name, (change, seen) in CHANGES.items():
        check = f"import torch\nassert torch.SAW[{name!r}] == {seen}"
        nosy_project.write(f"repro/changes_{name}.py", f"{IMPORTS}\n{change}\n{check}")
        nosy_project.write(f"repro/_sets_{name}.py", f"{IMPORTS}\n{change}")
        nosy_project.write(f"repro/helper_changes_{name}.py", f"{IMPORTS}\nimport _sets_{name}\n{check}")

    report = nosy_project.run("--torch", "2.5.1", "--isolation", isolation, expect=0)

    assert list(report.outcomes().values()) == ["pass"] * 2 * len(CHANGES)
    if isolation == "fork":
        assert "because _sets_cwd.py:2 runs before torch is imported" in report.log("helper_changes_cwd.py")


def test_torch_sees_whatever_a_conftest_changed_before_it(nosy_project):
    for name, (change, seen) in CHANGES.items():
        nosy_project.write(f"repro/{name}_changed/conftest.py", f"{IMPORTS}\n{change}")
        test = f"{IMPORTS}\nimport torch\ndef test_{name}(): assert torch.SAW[{name!r}] == {seen}"
        nosy_project.write(f"repro/{name}_changed/test_it.py", test)
    # pytest has handlers of its own on the root logger.
    files = [f"repro/{name}_changed/test_it.py" for name in CHANGES if name != "handlers"]

    report = nosy_project.run(*files, "--torch", "2.5.1", expect=0)

    assert list(report.outcomes().values()) == ["pass"] * len(files)
    assert "a conftest or a plugin changes logging._loggerClass" in report.log("test_logger")


@pytest.mark.parametrize("isolation", ["fork", "fresh"])
def test_only_a_repro_that_could_tell_the_difference_is_restarted(nosy_project, isolation):
    write_all(nosy_project, {**FORKED, **RESTARTED, **HELPERS})
    files = [f"repro/{name}" for name in [*FORKED, *RESTARTED]]

    report = nosy_project.run(*files, "--torch", "2.5.1", "--isolation", isolation, expect=0)

    assert set(report.outcomes().values()) == {"pass"}
    assert isolations_by_file(report) == {**dict.fromkeys(FORKED, isolation), **dict.fromkeys(RESTARTED, "fresh")}


@pytest.mark.parametrize(
    ("setting", "code"),
    [
        ("filterwarnings = error", 1),  # torch's own warning is then an error
        ("python_files = *.py", 0),  # pytest then rewrites torch too
    ],
)
def test_pytests_configuration_applies_to_the_import_of_torch(nosy_project, setting, code):
    nosy_project.write("pytest.ini", f"[pytest]\n{setting}")
    nosy_project.write("repro/test_it.py", "import torch\ndef test_it(): assert '@pytest_ar' in vars(torch)")
    report = nosy_project.run("--torch", "2.5.1", expect=code)
    (message,) = report.by_name("message").values()
    assert ("torch is old" in message) == bool(code)


def test_plugins_are_rewritten_and_raise_no_warning_in_an_installed_project(cold_project, index):
    index.add_torch("2.5.1")
    cold_project.write("pyproject.toml", PYPROJECT)
    cold_project.write("backend.py", BUILDS_A_PLUGIN)
    cold_project.write("matrix.yaml", "{install: [.], matrix: {torch: 2.5.1}}")
    cold_project.write("pytest.ini", "[pytest]\nfilterwarnings = error")
    cold_project.write("repro/test_it.py", "import checks\ndef test_ok(): pass\ndef test_bad(): checks.check(1)")

    report = cold_project.run(expect=1)

    assert report.by_name("message") == {"test_ok": "", "test_bad": "AssertionError: assert 1 == 2"}


def test_real_torch_notices_what_comes_before_and_after_its_import(real_project):
    write_all(real_project, ON_REAL_TORCH)
    report = real_project.run("--torch", "2.5.1", expect=0)
    assert report.outcomes() == dict.fromkeys(ON_REAL_TORCH, "pass")


def test_real_torch_leaves_a_fork_in_the_state_of_plain_python(real_project, torch_python):
    script = real_project.write("repro/state.py", SHOWS_ITS_STATE)
    plain = subprocess.run([torch_python, script], capture_output=True, text=True, check=False)

    report = real_project.run("--torch", "2.5.1", expect=1)

    assert report.by_name("isolation") == {"state.py": "fork"}
    assert plain.stdout.startswith("STATE")
    assert plain.stdout in report.log("state.py")
