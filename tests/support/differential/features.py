"""What the projects of the differential test are made of. Nothing here says what the right result is.

In any text, `$ok` becomes True or False, and `$n` a number that no other part of the project has.
"""

from dataclasses import dataclass, field

SHARES_STATE = "sharing"  # in the name of a test whose outcome may depend on an earlier test
UNCALLABLE = "uncallable"  # in the name of a test that takes what is no fixture

IMPORTS = "import asyncio, atexit, os, pathlib, shutil, sys, threading, unittest, warnings\n\nimport pytest\n"

ALWAYS_TESTED = "tests/test_always.py"  # so that every run measures something
COMMON_FILES = {
    "data/input.txt": "input",
    ALWAYS_TESTED: "def test_it(): pass\ndef check_it(): pass\n",
}

# Beside each file that imports it.
HELPER = """
    class Base:
        def test_inherited(self):
            assert self.ok

    def make_test(ok):
        def test():
            assert ok
        return test
    """

TESTS = {
    "function": "def test_$n(): assert $ok",
    "class": """
        class Test$n:
            def test_first(self): assert $ok
            @staticmethod
            def test_static(): pass
        """,
    "nested class": """
        class Test$n:
            class TestInner:
                def test_it(self): assert $ok
        """,
    "class that pytest declines": """
        class Test$n:
            def __init__(self): pass
            def test_it(self): assert $ok
        """,
    "other names": """
        def check_$n(): assert $ok
        class Suite$n:
            def test_it(self): assert $ok
        """,
    "switched off": """
        def test_$n(): assert $ok
        test_$n.__test__ = False
        """,
    "parametrized": """
        @pytest.mark.parametrize("ok", [True, $ok], ids=["a b", "x::y/[é]"])
        def test_$n(ok): assert ok
        """,
    "no parameters": """
        @pytest.mark.parametrize("ok", [])
        def test_$n(ok): assert ok
        """,
    "parametrized fixture": """
        @pytest.fixture(params=[$ok, 1])
        def value_$n(request): return request.param
        def test_$n(value_$n): assert value_$n
        """,
    "generated": """
        import _bases
        for index, ok in enumerate([True, $ok]):
            globals()[f"test_${n}_{index}"] = _bases.make_test(ok)
        """,
    "inherited": """
        import _bases
        class Test$n(_bases.Base):
            ok = $ok
        """,
    "default argument": "def test_$n(ok=$ok): assert ok",
    "returns a value": "def test_$n(): return $ok",
    "takes what is no fixture": "def test_${n}_uncallable(model, loader): assert $ok",
    "async": "async def test_$n(): assert $ok",
    "skipped": """
        @pytest.mark.skipif($ok, reason="not here")
        def test_$n(): assert False
        """,
    "skips itself": "def test_$n(): pytest.skip('not here')",
    "xfail": """
        @pytest.mark.xfail
        def test_$n(): assert not $ok
        """,
    "strict xfail": """
        @pytest.mark.xfail(strict=True)
        def test_$n(): assert not $ok
        """,
    "xfail of one exception": """
        @pytest.mark.xfail(raises=KeyError)
        def test_$n(): raise KeyError if $ok else ValueError
        """,
    "xfails itself": "def test_$n(): pytest.xfail('known')",
    "slow": """
        @pytest.mark.slow
        def test_slow_$n(): assert $ok
        """,
    "subtests": """
        def test_$n(subtests):
            for ok in ($ok, True):
                with subtests.test(ok=ok):
                    assert ok
        """,
    "set-up": """
        @pytest.fixture
        def prepared_$n(): assert $ok
        def test_$n(prepared_$n): pass
        """,
    "teardown": """
        @pytest.fixture
        def prepared_$n():
            yield
            assert $ok
        def test_$n(prepared_$n): pass
        """,
    "teardown after a skip": """
        def test_$n(request):
            request.addfinalizer(lambda: 1 / $ok)
            pytest.skip("not here")
        """,
    "teardown of a class": """
        class Test$n:
            @classmethod
            def teardown_class(cls): assert $ok
            def test_sharing_first(self): pass
            def test_second(self): pass
        """,
    "built-in fixtures": """
        def test_$n(tmp_path, monkeypatch, capsys, caplog):
            monkeypatch.chdir(tmp_path)
            print("said")
            assert capsys.readouterr().out == "said\\n" and not os.listdir() and $ok
        """,
    "captured descriptors": """
        def test_$n(capfd):
            os.system("echo said")
            assert capfd.readouterr().out == "said\\n" and $ok
        """,
    "unittest": """
        class Case$n(unittest.TestCase):
            def test_it(self): self.assertTrue($ok)
            @unittest.skip("not here")
            def test_skipped(self): self.fail()
        """,
    "unittest subtests": """
        class Case$n(unittest.TestCase):
            def test_it(self):
                for ok in ($ok, True):
                    with self.subTest(ok=ok):
                        self.assertTrue(ok)
        """,
    "unittest subtest that skips": """
        class Case$n(unittest.TestCase):
            def test_it(self):
                with self.subTest():
                    $ok or self.skipTest("not here")
                self.assertTrue($ok)
        """,
    "unittest expected failure": """
        class Case$n(unittest.TestCase):
            @unittest.expectedFailure
            def test_it(self): self.assertFalse($ok)
        """,
    "unittest class set-up": """
        class Case$n(unittest.TestCase):
            @classmethod
            def setUpClass(cls): assert $ok
            def test_it(self): pass
        """,
    "unittest clean-up": """
        class Case$n(unittest.TestCase):
            def test_it(self): self.addCleanup(self.assertTrue, $ok)
        """,
    "unittest async": """
        class Case$n(unittest.IsolatedAsyncioTestCase):
            async def test_it(self): self.assertTrue(await asyncio.sleep(0, $ok))
        """,
    "doctest": '''
        def documented_$n():
            """
            >>> $ok
            True
            """
        ''',
    "warns": "def test_$n(): $ok or warnings.warn('old', DeprecationWarning)",
    "raises in a thread": """
        def test_$n():
            thread = threading.Thread(target=lambda: 1 / $ok)
            thread.start()
            thread.join()
        """,
    "raises in a finalizer": """
        class Doomed$n:
            def __del__(self): assert $ok
        def test_$n(): Doomed$n()
        """,
    "passes on a rerun": """
        tries_$n = []
        @pytest.mark.flaky(reruns=1)
        def test_$n():
            tries_$n.append(1)
            assert len(tries_$n) > 1 and $ok
        """,
    "generated by a hook": """
        def pytest_generate_tests(metafunc):
            if "generated_$n" in metafunc.fixturenames:
                metafunc.parametrize("generated_$n", [$ok, True])
        def test_$n(generated_$n): assert generated_$n
        """,
    "wrongly parametrized": """
        @pytest.mark.parametrize("ok" if $ok else "typo", [True])
        def test_$n(ok): assert ok
        """,
    "wrapped": """
        import functools
        def wrap_$n(test): return functools.wraps(test)(lambda: test())
        @wrap_$n
        def test_$n(): assert $ok
        """,
    "patched": """
        from unittest import mock
        @mock.patch("os.getcwd")
        def test_$n(getcwd): assert $ok
        """,
    "set-up of the module": """
        def setup_module(): assert $ok
        def test_$n(): pass
        """,
    "unknown mark": """
        @pytest.mark.unheard_of
        def test_$n(): assert $ok
        """,
    "reads the options": """
        def test_$n(request): assert request.config.getoption("verbose") is not None and $ok
        """,
    "reads its input": """
        def test_$n():
            with pytest.raises((OSError, EOFError)):
                input()
        """,
    "forks": """
        import multiprocessing
        def test_$n():
            child = multiprocessing.get_context("fork").Process(target=os._exit, args=[not $ok])
            child.start()
            child.join()
            assert child.exitcode == 0
        """,
    "leaves a file open": "def test_$n(): $ok or open('data/input.txt')",
    "stops pytest": "def test_$n(): $ok or pytest.exit('enough')",
    "exits": "def test_$n(): $ok or sys.exit(0)",
    "ends its process": "def test_$n(): $ok or os._exit(3)",
    "crashes": "def test_$n(): $ok or os.kill(os.getpid(), 9)",
    "writes and reads": """
        def test_$n():
            pathlib.Path("data/$n.out").write_text("output")
            assert pathlib.Path("data/$n.out").read_text() == "output"
            assert [path.read_text() for path in pathlib.Path("data").rglob("*.txt")] == ["input"] and $ok
        """,
    "needs another test's state": """
        state_$n = []
        def test_${n}_first(): state_$n.append(1)
        def test_${n}_sharing(): assert state_$n
        """,
    "trips over another test's file": """
        def test_${n}_first(): pathlib.Path("$n.out").touch()
        def test_${n}_sharing(): assert not os.path.exists("$n.out")
        """,
}

# What a file does as it is imported.
STATEMENTS = {
    "assertion": "assert $ok",
    "missing module": "if not $ok: import not_installed",
    "skips the file": "if not $ok: pytest.skip('not here', allow_module_level=True)",
    "marks the file": "pytestmark = pytest.mark.skipif(not $ok, reason='not here')",
    "warning": "$ok or warnings.warn('old', DeprecationWarning)",
    "exit handler that sets the status": "$ok or atexit.register(os._exit, 3)",
    "exit handler that crashes": "$ok or atexit.register(lambda: os.kill(os.getpid(), 11))",
    "exit handler that raises": "atexit.register(lambda: 1 / $ok)",
    "thread": "threading.Thread(target=threading.Event().wait, daemon=True).start()",
    "open file": "log_$n = open('$n.log', 'w'); atexit.register(log_$n.close)",
    "reads a file": "assert pathlib.Path('data/input.txt').read_text() == 'input'",
    "sets a variable": "os.environ['SET_$n'] = '1'",
}

CALLING = "calling "  # a main block prints this, and the name, before it calls a test itself

MAIN_BLOCKS = {
    "assertion": "assert $ok",
    "exit status": "sys.exit(0 if $ok else 2)",
    "exit message": "sys.exit(None if $ok else 'wrong')",
    "crash": "$ok or os.kill(os.getpid(), 11)",
    "quick exit": "os._exit(0 if $ok else 1)",
    "arguments": "import argparse; argparse.ArgumentParser().parse_args(); assert $ok",
    "asyncio": "assert asyncio.run(asyncio.sleep(0, $ok))",
    "deletes the project's files": "shutil.rmtree('data'); os.mkdir('made'); assert $ok",
    "calls its plain tests": f"""
        for name, test in list(globals().items()):
            if name.startswith("test_") and not test.__code__.co_argcount and not vars(test):
                print("{CALLING}" + name, flush=True)
                test()
        """,
    "pytest.main": "sys.exit(pytest.main([__file__]))",
    "pytest.main, ignored": "pytest.main([__file__])",
    "pytest.main with options": "sys.exit(pytest.main([__file__, '-x', '-W', 'error::DeprecationWarning']))",
    "pytest.main on some": "sys.exit(pytest.main([__file__, '-k', 'not Test']))",
    "pytest.main, then an assertion": "pytest.main([__file__]); assert $ok",
    "console_main": "sys.argv.append(__file__); sys.exit(pytest.console_main())",
    "unittest runner": """
        suite = unittest.defaultTestLoader.loadTestsFromModule(sys.modules[__name__])
        sys.exit(not unittest.TextTestRunner().run(suite).wasSuccessful())
        """,
    "doctest.testmod": "import doctest; sys.exit(doctest.testmod().failed)",
    "doctest.testmod, ignored": "import doctest; doctest.testmod()",
    "unittest.main": "unittest.main()",
    "unittest.main, ignored": "unittest.main(exit=False)",
    "unittest.main to the first failure": "unittest.main(failfast=True, buffer=True)",
}

FILE_NAMES = ["test_$n.py", "test_$n.py", "test_$n.py", "unit_${n}_test.py", "check_$n.py", "repro_$n.py"]
FOLDERS = ["tests", "tests", "tests", "tests/inner", "tests/inner", "tests/package", "tests/linked", "tests/build"]
INI_FILES = ["pytest.ini", "tox.ini", "tests/pytest.ini"]


@dataclass(frozen=True)
class Setting:
    """A piece of a project's configuration."""

    ini: str = ""
    addopts: str = ""
    conftest: str = ""  # for tests/conftest.py
    files: dict[str, str] = field(default_factory=dict)  # for pytest alone


SETTINGS = {
    "python_files": Setting(ini="python_files = check_*.py test_*.py"),
    "python_functions": Setting(ini="python_functions = check_"),
    "python_classes": Setting(ini="python_classes = Suite Test"),
    "norecursedirs": Setting(ini="norecursedirs = inner .*"),
    "warnings are errors": Setting(ini="filterwarnings = error"),
    "every xfail is strict": Setting(ini="xfail_strict = true"),
    "--ignore": Setting(addopts="--ignore=tests/inner"),
    "--ignore-glob": Setting(addopts="--ignore-glob=*_test.py"),
    "-m": Setting(addopts="-m 'not slow'"),
    "-k": Setting(addopts="-k 'not Case and not first'"),
    "--strict-markers": Setting(addopts="--strict-markers"),
    "--import-mode": Setting(addopts="--import-mode=append"),
    "importlib": Setting(addopts="--import-mode=importlib", ini="pythonpath = . tests"),
    "-x": Setting(addopts="-x"),
    "-n": Setting(addopts="-n 1"),
    "--deselect": Setting(addopts="--deselect=tests/inner --deselect=inner"),
    "--junitxml": Setting(addopts="--junitxml=out/junit.xml"),
    "no xdist": Setting(addopts="-p no:xdist"),
    "testpaths": Setting(ini="testpaths = tests/inner"),
    "--runxfail": Setting(addopts="--runxfail"),
    "--reruns": Setting(addopts="--reruns=1"),
    "no cache": Setting(addopts="-p no:cacheprovider"),
    "doctests in modules": Setting(addopts="--doctest-modules"),
    "doctests in text": Setting(addopts="--doctest-glob=*.rst", files={"tests/guide.rst": ">>> $ok\nTrue"}),
    "coverage gate": Setting(
        addopts="--cov=covered --cov-fail-under=100",
        files={
            "tests/covered.py": "def left():\n    return 1\ndef right():\n    return 2",
            "tests/test_left.py": "import covered\ndef test_left(): covered.left()",
            "tests/test_right.py": "import covered\ndef test_right(): $ok and covered.right()",
        },
    ),
    "collect_ignore": Setting(conftest="collect_ignore = ['package']"),
    "collect_ignore_glob": Setting(conftest="collect_ignore_glob = ['*check_*.py']"),
    "hook that drops tests": Setting(
        conftest="""
        def pytest_collection_modifyitems(items):
            items[:] = [item for item in items if "::Test" not in item.nodeid]
        """
    ),
    "hook that skips tests": Setting(
        conftest="""
        def pytest_runtest_setup(item):
            if "[" in item.name:
                pytest.skip("not here")
        """
    ),
    "hook that sets the status": Setting(
        conftest="""
        def pytest_sessionfinish(session):
            if not $ok:
                session.exitstatus = 1
        """
    ),
    "hook that forgives": Setting(
        conftest="""
        @pytest.hookimpl(wrapper=True)
        def pytest_runtest_makereport(item):
            report = yield
            if report.failed and "::Test" in item.nodeid:
                report.outcome = "passed"
            return report
        """
    ),
    "hook that ignores files": Setting(
        conftest="def pytest_ignore_collect(collection_path): return collection_path.match('repro_*') or None"
    ),
    "hook that collects other files": Setting(
        conftest="""
        class Line(pytest.Item):
            def runtest(self): assert self.name == "True"
        class Lines(pytest.File):
            def collect(self): return [Line.from_parent(self, name=line) for line in self.path.read_text().split()]
        def pytest_collect_file(file_path, parent):
            if file_path.suffix == ".lines":
                return Lines.from_parent(parent, path=file_path)
        """,
        files={"tests/some.lines": "$ok"},
    ),
    "hook that raises at the end": Setting(conftest="def pytest_unconfigure(): assert $ok"),
    "fixture for every test": Setting(
        conftest="""
        @pytest.fixture(autouse=True, scope="session")
        def everywhere(): assert $ok
        """
    ),
    "inner conftest": Setting(
        files={
            "tests/inner/conftest.py": """
                import pytest
                @pytest.fixture(autouse=True)
                def inner(): assert $ok
                """
        }
    ),
    "inner ini file": Setting(files={"tests/inner/pytest.ini": "[pytest]\npython_functions = check_ test_"}),
    "doctest in a package": Setting(
        addopts="--doctest-modules", files={"tests/documented/__init__.py": "'>>> $ok\\nTrue'"}
    ),
    "private test file": Setting(files={"tests/_private/test_private.py": "def test_it(): assert $ok"}),
}
