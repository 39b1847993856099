"""A file with a main block, or one that pytest does not take by its name, first runs as `python FILE`."""

import textwrap

import pytest

ITSELF = ""  # the result that is named for the file

TWO_TESTS = """
def test_good(): pass
def test_bad(): assert False
"""
TWO_METHODS = """
import unittest
class T(unittest.TestCase):
    def test_good(self): pass
    def test_bad(self): self.fail()
"""
FAILING_DOCTEST = "import doctest\ndef add():\n    '>>> 1 + 1\\n3'"
TEST_OUTCOMES = {"test_good": "pass", "test_bad": "fail"}
METHOD_OUTCOMES = {"T::test_good": "pass", "T::test_bad": "fail"}


def with_main(text, *statements):
    return f"{textwrap.dedent(text)}\nif __name__ == '__main__':\n    {'; '.join(statements)}\n"


# A file's name: its text, and the outcome of each of its results.
MAIN_BLOCKS = {
    "test_default_argument.py": (
        with_main("def test_sum(n=1): assert n < 10", "test_sum(1)", "test_sum(1000)"),
        {ITSELF: "fail"},
    ),
    "test_returns_false.py": (
        with_main("def test_a(): return False", "raise SystemExit(0 if test_a() else 1)"),
        {ITSELF: "fail"},
    ),
    "test_asyncio.py": (
        with_main("import asyncio\nasync def test_a(): pass", "asyncio.run(test_a())"),
        {ITSELF: "pass"},
    ),
    "own_runner.py": (
        with_main("def test_dtype(dtype): assert dtype", "[test_dtype(name) for name in 'ab']"),
        {ITSELF: "pass"},
    ),
    "arguments_test.py": (
        """
        import argparse
        arguments = argparse.ArgumentParser().parse_args()
        def test_model(model): pass
        """,
        {ITSELF: "pass"},
    ),
    "test_guard_reversed.py": (
        "def test_a(): pass\nif '__main__' == __name__: raise ValueError",
        {ITSELF: "fail", "test_a": "pass"},
    ),
}
HANDOVERS = {
    "pytest_options.py": (
        with_main(
            "import pytest, warnings\ndef test_a(): warnings.warn('old', DeprecationWarning)",
            "raise SystemExit(pytest.main([__file__, '-W', 'error']))",
        ),
        {"test_a": "fail"},
    ),
    "unittest_after_setup.py": (
        with_main(
            """
            import unittest
            SIZE = 1
            class T(unittest.TestCase):
                def test_a(self): self.assertLess(SIZE, 10)
            """,
            "SIZE = 100",
            "unittest.main()",
        ),
        {"T::test_a": "fail"},
    ),
    "unittest_unguarded.py": (TWO_METHODS + "unittest.main()", METHOD_OUTCOMES),
    "test_unittest_unguarded.py": (TWO_METHODS + "unittest.main()", METHOD_OUTCOMES),
    "pytest_status_ignored.py": (with_main(TWO_TESTS, "import pytest", "pytest.main([__file__])"), TEST_OUTCOMES),
    "test_main_imported.py": (with_main(TWO_TESTS, "from pytest import main", "main([__file__])"), TEST_OUTCOMES),
    "unittest_status_ignored.py": (with_main(TWO_METHODS, "unittest.main(exit=False)"), METHOD_OUTCOMES),
    "text_runner.py": (
        with_main(TWO_METHODS, "unittest.TextTestRunner().run(unittest.defaultTestLoader.loadTestsFromTestCase(T))"),
        METHOD_OUTCOMES,
    ),
    "pytest_in_a_child.py": (
        with_main(TWO_TESTS, "import subprocess, sys", "subprocess.run([sys.executable, '-m', 'pytest', __file__])"),
        {ITSELF: "pass", **TEST_OUTCOMES},
    ),
    "pytest_with_workers.py": (
        with_main(TWO_TESTS, "import pytest", "pytest.main([__file__, '-n', '1'])"),
        {ITSELF: "pass", **TEST_OUTCOMES},
    ),
    "pytest_by_runpy.py": (
        with_main(
            TWO_TESTS,
            "import runpy, sys",
            "sys.argv.append(__file__)",
            "runpy.run_module('pytest', run_name='__main__')",
        ),
        TEST_OUTCOMES,
    ),
    "fails_after_its_tests.py": (
        with_main("import pytest\ndef test_a(): pass", "pytest.main([__file__])", "raise ValueError"),
        {ITSELF: "fail", "test_a": "pass"},
    ),
    "class_setup_ignored.py": (
        with_main(
            """
            import unittest
            class T(unittest.TestCase):
                @classmethod
                def tearDownClass(cls): raise ValueError
                def test_a(self): pass
            """,
            "unittest.main(exit=False)",
        ),
        {ITSELF: "fail", "T::test_a": "pass"},
    ),
    "doctest_fails.py": (with_main(FAILING_DOCTEST, "doctest.testmod()"), {ITSELF: "fail"}),
    "doctest_passes.py": (with_main(FAILING_DOCTEST.replace("3", "2"), "doctest.testmod()"), {ITSELF: "pass"}),
    "doctest_lacks_a_package.py": (
        with_main(FAILING_DOCTEST.replace("1 + 1", "import absent"), "doctest.testmod()"),
        {ITSELF: "error"},
    ),
    "doctest_needs_a_gpu.py": (
        """
        '''
        >>> raise RuntimeError("Found no NVIDIA driver on your system")
        >>> never_defined
        '''
        import doctest
        doctest.testmod()
        """,
        {ITSELF: "skip"},
    ),
    "doctest_by_runpy.py": (
        "import runpy, sys\nsys.argv.append('--help')\nrunpy.run_module('doctest', run_name='__main__')",
        {ITSELF: "pass"},
    ),
    "doctest_under_unittest.py": (
        with_main(FAILING_DOCTEST, "import unittest", "unittest.TextTestRunner().run(doctest.DocTestSuite())"),
        {"__main__.add": "fail"},
    ),
    "crashes_midway.py": (
        with_main(
            "import os, pytest\ndef test_a(): os.abort()\ndef test_b(): pass",
            "pytest.main([__file__])",
        ),
        {"test_a": "crash", "test_b": "pass"},
    ),
}
UNCALLED_TESTS = {
    "calls_one.py": (with_main(TWO_TESTS, "test_good()"), {ITSELF: "pass", "test_bad": "fail"}),
    "selects_one.py": (with_main(TWO_TESTS, "import pytest", "pytest.main([__file__, '-k', 'good'])"), TEST_OUTCOMES),
    "selects_one_method.py": (with_main(TWO_METHODS, "unittest.main(defaultTest='T.test_good')"), METHOD_OUTCOMES),
    "function_beside_unittest.py": (
        with_main(TWO_METHODS + "def test_plain(): assert False", "unittest.main()"),
        {**METHOD_OUTCOMES, "test_plain": "fail"},
    ),
    "nested_class.py": (
        "class TestOps:\n  class TestAdd:\n    def test_a(self): assert False\nprint('loaded')",
        {ITSELF: "pass", "TestOps::TestAdd::test_a": "fail"},
    ),
    "only_tests.py": (TWO_TESTS, TEST_OUTCOMES),
    "calls_one_case.py": (
        with_main(
            "import pytest\n@pytest.mark.parametrize('n', [1, 2])\ndef test_n(n): assert n == 1",
            "test_n(1)",
        ),
        {ITSELF: "pass", "test_n[1]": "pass", "test_n[2]": "fail"},
    ),
    "uncalled_with_fixture.py": (
        "def test_folder(tmp_path): assert not tmp_path\nprint('loaded')",
        {ITSELF: "pass", "test_folder": "fail"},
    ),
    "training.py": (
        with_main("def train(): pass\ndef test_loop(model, loader): assert False", "train()"),
        {ITSELF: "pass"},
    ),
    "swallows_a_failure.py": (
        "def test_a(): assert False\ntry: test_a()\nexcept AssertionError: print('as expected')",
        {ITSELF: "pass"},
    ),
}
SCRIPTS_WITHOUT_TESTS = {
    "never_called.py": ("SIZE = 4 * 1024\ndef main(): assert False", {ITSELF: "error"}),
    "only_a_class.py": ("import os\nclass Model:\n    WIDTH = 3\n    def forward(self): pass", {ITSELF: "error"}),
    "asserts.py": ("def unused(): pass\nassert 1 + 1 == 2", {ITSELF: "pass"}),
    "decorates.py": ("import functools\n@functools.cache\ndef f(): pass", {ITSELF: "pass"}),
    "only_imports.py": ("import torch", {ITSELF: "pass"}),
    "test_no_tests.py": ("assert 1 + 1 == 2", {ITSELF: "pass"}),
    "test_no_tests_fails.py": ("assert 1 + 1 == 3", {ITSELF: "fail"}),
    "needs_in_a_string.py": ('TEXT = """\n# repromatrix: needs gpus>=2\n"""\nassert 0', {ITSELF: "fail"}),
}
FILES = {**MAIN_BLOCKS, **HANDOVERS, **UNCALLED_TESTS, **SCRIPTS_WITHOUT_TESTS}


@pytest.fixture(scope="module")
def report(new_project):
    project = new_project({f"repro/{name}": text for name, (text, _) in FILES.items()})
    return project.run("repro", expect=1)


@pytest.mark.parametrize("name", FILES)
def test_a_script_has_the_results_that_python_gives(report, results_in, name):
    _, expected = FILES[name]
    assert results_in(report, f"repro/{name}") == expected


def test_the_folder_has_no_result_of_its_own(report):
    assert "repro" not in [result["repro"] for result in report.results]


@pytest.mark.parametrize("package", ["doctest", "unittest"])
def test_a_users_package_may_have_a_runners_name(new_project, package):
    files = {f"{package}/__init__.py": "IS_OURS = True", "script.py": f"import {package}\nassert {package}.IS_OURS"}
    assert new_project(files).run("script.py").outcomes() == {"script.py": "pass"}


def test_what_a_class_prints_as_it_ends_is_in_no_later_tests_log(new_project):
    script = """
        import unittest
        class Base:
            def test_it(self): self.fail()
            @classmethod
            def tearDownClass(cls): print("torn down", flush=True)
        globals().update({f"T{n}": type(f"T{n}", (Base, unittest.TestCase), {}) for n in range(50)})
        unittest.main()
    """
    report = new_project({"script.py": script}).run("script.py")
    assert [n for n in range(50) if "torn down" in report.log(f"T{n}::test_it")] == []


def test_a_failed_test_fails_the_run_though_its_script_exits_with_0(new_project):
    project = new_project({"ignores.py": with_main(TWO_METHODS, "unittest.main(exit=False)")})
    project.run("ignores.py", expect=1)


@pytest.mark.parametrize("isolation", ["fork", "xdist"])
def test_scripts_with_a_tests_name_do_not_fail_the_session_of_a_gate(new_project, results_in, isolation):
    parses_arguments = "import argparse\nargparse.ArgumentParser().parse_args()\ndef test_a(): pass"
    files = {
        "repro/conftest.py": "def pytest_sessionfinish(session): pass",
        "repro/test_arguments.py": with_main(parses_arguments, "print('main')"),
        "repro/test_plain.py": "def test_a(): pass",
    }
    report = new_project(files).run("repro", "--isolation", isolation, expect=0)
    assert results_in(report, "repro") == {
        "": "pass",  # the session
        "test_arguments.py": "pass",
        "test_arguments.py::test_a": "pass",
        "test_plain.py::test_a": "pass",
    }
