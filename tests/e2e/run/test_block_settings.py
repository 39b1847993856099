"""`install`, `pytest-args` and `allow-failure` in a block, with simulated torch."""

MATRIX = """
    tests: [tests]
    install: [helper]
    matrix:
      - torch: 2.5.1
      - {name: pinned, torch: 2.5.1, install: [helper<2], pytest-args: -k new, allow-failure: true}
"""
TESTS = """
    from importlib.metadata import version

    def test_new_helper(): assert version("helper") == "2.0"
    def test_other(): pass
"""


def test_a_block_has_its_own_packages_and_tests_and_may_fail(cold_project, index):
    project = cold_project
    index.add_torch("2.5.1")
    index.add("helper", "1.0")
    index.add("helper", "2.0")
    project.write("matrix.yaml", MATRIX)
    project.write("tests/test_it.py", TESTS)

    report = project.run("--strict", expect=0)

    assert report.outcomes("torch2.5.1-cpu") == {"test_new_helper": "pass", "test_other": "pass"}
    assert report.outcomes("pinned") == {"test_new_helper": "fail"}
    assert report.cells["pinned"]["observed"]["packages"]["helper"] == "1.0"
    table = (project.folder / "results" / "compatibility.md").read_text()
    assert "1 new failure, 2 passed. The failing cells have allow-failure." in table
