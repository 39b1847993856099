"""A script's failure is not hidden by its tests, and a session that was judged has a result on every cell."""

KNOWN = "- {id: old, repro: '*', match: old bug}"
FAILS_AFTER_ITS_TESTS = """
    import sys, unittest
    class A(unittest.TestCase):
        def test_a(self): self.fail("old bug")
    unittest.main(exit=False)
    sys.exit("wrong checksum")
"""
HAS_A_GATE = """
    import sys, pytest
    class Gate:
        def pytest_sessionfinish(self, session): session.exitstatus = 9
    def test_b(): raise ValueError("old bug")
    if __name__ == "__main__": sys.exit(pytest.main([__file__], plugins=[Gate()]))
"""
HAS_A_TEST_BELOW_ITS_EXIT = """
    import sys
    if __name__ == "__main__": sys.exit(0)
    def test_c(): raise ValueError("below")
"""
TWO_DOCTESTS_FAIL = """
    '''
    >>> print("old bug")
    >>> 1 + 1
    3
    '''
    import doctest
    doctest.testmod()
"""
TWO_CLASSES_END_BADLY = """
    import unittest
    class A(unittest.TestCase):
        problem = "old bug"
        def test_a(self): pass
        @classmethod
        def tearDownClass(cls): raise ValueError(cls.problem)
    class B(A):
        problem = "leak"
    unittest.main()
"""
GATE_FOR_ONE_CELL = """
    import os
    def pytest_sessionfinish(session):
        if os.environ["M"] == "b": session.exitstatus = 1
"""


def test_a_scripts_further_failures_are_new(project):
    project.write("known-issues.yaml", KNOWN)
    project.write("repro/after.py", FAILS_AFTER_ITS_TESTS)
    project.write("repro/gate.py", HAS_A_GATE)
    project.write("repro/below.py", HAS_A_TEST_BELOW_ITS_EXIT)
    project.write("repro/doctests.py", TWO_DOCTESTS_FAIL)
    project.write("repro/classes.py", TWO_CLASSES_END_BADLY)

    report = project.run("--torch", "2.5.1", expect=1)

    failures = [result for result in report.results if result["outcome"] == "fail"]
    assert {result["repro"]: result["message"] for result in failures if not result["known"]} == {
        "repro/after.py": "exit status 1: wrong checksum",
        "repro/gate.py": "a plugin or a hook failed pytest's session",
        "repro/below.py::test_c": "ValueError: below",
        "repro/doctests.py": "doctest `1 + 1`: got 2",
        "repro/classes.py": "ValueError: leak",
    }


def test_a_gate_that_passes_on_one_cell_reads_as_a_pass_there(project):
    project.write("matrix.yaml", "matrix: {torch: 2.5.1, env: {M: [a, b]}}")
    project.write("repro/conftest.py", GATE_FOR_ONE_CELL)
    project.write("repro/test_it.py", "def test_it(): pass")
    report = project.run(expect=1)
    assert sorted(result["outcome"] for result in report.results if result["repro"] == "repro") == ["fail", "pass"]
