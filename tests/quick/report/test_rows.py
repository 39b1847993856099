from support.made_up_runs import cell, result, run

from repromatrix.report.grid import Grid
from repromatrix.report.rows import table_rows

OLD = cell(torch="2.3.1")
NEW = cell(torch="2.9.1")


def passes(folder, files):
    repros = [f"tests/{folder}test_{file}.py::test" for file in range(files)]
    return [result(stack, repro) for repro in repros for stack in (OLD, NEW)]


def rows_of(results, most=4):
    rows = table_rows(Grid(run([OLD, NEW], results)), most)
    return {row.name: [mark.text for mark in row.marks] for row in rows}


def test_a_few_files_have_a_row_each():
    assert list(rows_of(passes("", 2) + passes("nn/", 1))) == ["nn/test_0.py", "test_0.py", "test_1.py"]


def test_of_many_files_only_those_that_fail_or_differ_are_spelt_out():
    results = passes("nn/", 5) + passes("ops/", 6) + passes("", 2)
    results += [result(OLD, "tests/nn/test_bad.py::test", "fail"), result(NEW, "tests/nn/test_bad.py::test", "fail")]
    results += [result(OLD, "tests/test_amp.py::test", "skip"), result(NEW, "tests/test_amp.py::test")]
    assert rows_of(results) == {
        "nn/test_bad.py": ["FAIL", "FAIL"],
        "test_amp.py": ["skip", "pass"],
        "nn/ (5 other files)": ["5/5 pass", "5/5 pass"],
        "ops/ (6 files)": ["6/6 pass", "6/6 pass"],
        "2 other files": ["2/2 pass", "2/2 pass"],
    }


def test_a_folder_hides_no_failure_that_had_no_room():
    results = passes("", 3)
    for number in range(6):
        repro = f"tests/test_bad_{number}.py::test"
        results += [result(OLD, repro, "fail"), result(NEW, repro)]
    assert rows_of(results)["5 other files"] == ["2/5 FAIL", "5/5 pass"]


def test_a_file_with_no_result_is_no_pass_in_its_folder():
    results = passes("", 3)
    results += [result(NEW, f"tests/test_new_{number}.py::test") for number in range(6)]
    assert rows_of(results)["5 other files"] == ["2 not run", "5/5 pass"]
