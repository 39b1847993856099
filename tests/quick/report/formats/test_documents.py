"""Markdown, JSON, JUnit and CSV, through the command, each read back by a parser of its own."""

import csv
import html
import io
import json
import re
import sys
from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt
from support.made_up_runs import broken, cell, fleet, not_run, result, run, store

from repromatrix.cli import invoke
from repromatrix.incell.wire import Outcome
from repromatrix.report.formats import csv_, junit, markdown

CPU = cell(torch="2.5.1")
MARKUP = "<script>alert(1)</script> | **b** _i_ `c` [l](http://x) ![p](y) ~~s~~ &amp; \\ </pre> ]]>"
FORMULA_SIGNS = ("=", "+", "-", "@", "\uff1d")


@pytest.fixture
def report(tmp_path, capsys):
    """A function that stores a run, and returns what `repromatrix report` prints for it."""

    def report(made, output_format, logs=None):
        store(made, tmp_path, logs)
        assert invoke(["report", "--results", str(tmp_path), "--format", output_format]) == 0
        return capsys.readouterr().out

    return report


def passing_run(**header):
    return run([CPU], [result(CPU, "a.py")], **header)


def run_with_every_outcome():
    cells = [CPU, not_run("absent", "needs a GPU", cuda="12.4"), broken("bad", "the install failed")]
    results = [result(CPU, f"{outcome}.py", outcome, f"why {outcome}") for outcome in sorted(Outcome)]
    results.append(result(CPU, "known.py", "fail", "why known", known="nan"))
    return run(cells, results)


def run_with_text_everywhere(text):
    warned = cell(declared={"torch": "2.5.1"}, torch="2.5.1", warnings=[text])
    cells = [warned, not_run("absent", text), broken("bad", text)]
    results = [result(warned, text, "fail", text, looks_like="x"), result(warned, "b.py", "skip", text)]
    issues = {"x": {"link": "javascript:alert(1)", "workaround": text}}
    return run(cells, results, known_issues=issues)


def as_html(text):
    return MarkdownIt("commonmark").enable(["table", "strikethrough"]).render(text)


def html_tags(text):
    return sorted(re.findall(r"<\w+", as_html(text)))


def table_rows(text):
    rows = []
    for row in re.findall(r"<tr>(.*?)</tr>", as_html(text), re.DOTALL):
        entries = re.findall(r"<t[dh]>(.*?)</t[dh]>", row)
        rows.append([html.unescape(entry) for entry in entries])
    return rows


def csv_rows(text):
    return list(csv.DictReader(io.StringIO(text)))


def test_json_has_the_published_fields(report):
    document = json.loads(report(run_with_every_outcome(), "json"))
    assert document["format"] == 1
    assert document["finished"] == "2026-03-01T02:10:00Z"
    assert document["simulated"] is False

    cells = document["cells"]
    assert {"id", "stack", "declared", "status", "reason", "observed"} <= cells[0].keys()
    assert [record["status"] for record in cells] == ["ran", "not-run", "error"]

    results = document["results"]
    published = "cell stack repro source outcome message known isolation used_gpu runs passes seconds log"
    assert set(published.split()) <= results[0].keys()
    assert {record["outcome"] for record in results} == set(Outcome)


def test_in_markdown_only_a_pass_reads_as_one(report):
    rows = table_rows(report(run_with_every_outcome(), "markdown"))
    passing = [name for name, mark, *_ in rows if "pass" in mark or "✓" in mark]
    assert passing == ["pass.py"]
    assert ["crash.py", "✗ <strong>CRASH</strong>"] in rows
    assert ["absent", "CUDA 12.4", "not run: needs a GPU"] in rows


@pytest.mark.parametrize("text", [MARKUP, "# title", "- item", "1. item", "---", "> quote", "```"])
def test_markup_stays_text_in_markdown(report, text):
    with_markup = report(run_with_text_everywhere(text), "markdown", logs={text: f"```\n\n{text}\n"})
    without_markup = report(run_with_text_everywhere("word"), "markdown", logs={"word": "word"})
    assert html_tags(with_markup) == html_tags(without_markup)
    assert [text, "✗ <strong>FAIL</strong>"] in table_rows(with_markup)


def test_a_wide_markdown_table_runs_down_the_page():
    rows = table_rows(markdown.render(fleet(30, 2)))
    assert rows[0] == ["Stack", "repro/script_0.py", "repro/script_1.py"]
    assert len(rows) == 31


def test_in_junit_only_a_pass_has_no_child(report):
    root = ElementTree.fromstring(report(run_with_every_outcome(), "junit", logs={"fail.py": "the log"}))

    children = {}
    for case in root.iter("testcase"):
        children[case.get("classname"), case.get("name")] = [child.tag for child in case]
    assert children == {
        (CPU.id, "pass.py"): [],
        (CPU.id, "fail.py"): ["failure"],
        (CPU.id, "crash.py"): ["failure"],
        (CPU.id, "timeout.py"): ["failure"],
        (CPU.id, "flaky.py"): ["failure"],
        (CPU.id, "skip.py"): ["skipped"],
        (CPU.id, "not-run.py"): ["skipped"],
        (CPU.id, "known.py"): ["skipped"],
        (CPU.id, "error.py"): ["error"],
        ("absent", "cell"): ["skipped"],
        ("bad", "cell"): ["error"],
    }
    assert root.attrib == {"name": "repromatrix", "tests": "11", "failures": "4", "errors": "2", "skipped": "4"}
    evidence = root.find(".//testcase[@name='fail.py']/failure").text
    assert evidence == f"the log\n\nrerun: repromatrix run fail.py --cells {CPU.id}"


def test_junit_fails_a_run_that_measured_nothing():
    made = run([CPU], [result(CPU, "a.py", "skip", "needs cuda")])
    root = ElementTree.fromstring(junit.render(made))
    assert root.find(".//error").get("message") == "Nothing was measured."


def test_markup_and_control_characters_stay_text_in_junit(report):
    text = f"{MARKUP}\x00\x1b\udcff\uffff"
    root = ElementTree.fromstring(report(run_with_text_everywhere(text), "junit", logs={text: text}))
    failure = root.find(".//failure")
    assert failure.get("message").startswith(MARKUP + r"\x00\x1b\udcff\uffff")
    assert failure.text.startswith(MARKUP)
    assert root.find(".//script") is None


def test_csv_has_a_row_for_each_result_and_each_cell_without_one(report):
    rows = csv_rows(report(run_with_every_outcome(), "csv"))
    assert len(rows) == 11

    passes = [(row["repro"], row["torch"]) for row in rows if row["outcome"] == "pass"]
    assert passes == [("pass.py", "2.5.1")]

    without_results = [(row["cell"], row["outcome"], row["cuda"]) for row in rows[-2:]]
    assert without_results == [("absent", "not-run", ""), ("bad", "error", "")]


@pytest.mark.parametrize("text", ["=1+1", "+1", "-1", "@SUM(A1)", "\t=1", "\r=1", " =1", "\uff1d1", "a;=1", '"=1'])
def test_no_csv_field_starts_a_formula(text):
    warned = cell(text, declared={}, torch=text, warnings=[text])
    failure = result(warned, text, "fail", text, known=text)

    written = csv_.render(run([warned, broken("bad", text)], [failure]))

    for separator in ",;":
        for row in csv.reader(io.StringIO(written), delimiter=separator):
            formulas = [field for field in row if field.lstrip().startswith(FORMULA_SIGNS)]
            assert formulas == []
    message = csv_rows(written)[0]["message"]
    assert message.replace("'", "").endswith(text.strip())


@pytest.mark.parametrize(
    ("output_format", "sign"),
    [
        ("table", "SIMULATED"),
        ("markdown", "SIMULATED"),
        ("json", '"simulated": true'),
        ("junit", "SIMULATED"),
        ("csv", "Z,true,Linux\n"),
    ],
)
def test_every_format_marks_a_simulated_run(report, output_format, sign):
    assert sign not in report(passing_run(), output_format)
    assert sign in report(passing_run(simulated=True), output_format)


@pytest.mark.parametrize(
    ("output_format", "sign"),
    [
        ("table", "unfinished"),
        ("markdown", "unfinished"),
        ("json", '"finished": null'),
        ("junit", "unfinished"),
        ("csv", ",,false,Linux\n"),
    ],
)
def test_every_format_marks_an_unfinished_run(report, output_format, sign):
    assert sign not in report(passing_run(), output_format)
    assert sign in report(passing_run(finished=False), output_format)


@pytest.mark.parametrize("encoding", ["ascii", "cp1252"])
@pytest.mark.parametrize("output_format", ["markdown", "junit", "csv"])
def test_a_document_is_utf_8_whatever_the_terminals_encoding(monkeypatch, tmp_path, output_format, encoding):
    store(run([CPU], [result(CPU, "é中.py")]), tmp_path)
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(io.BytesIO(), encoding=encoding))

    assert invoke(["report", "--results", str(tmp_path), "--format", output_format]) == 0

    assert "é中.py" in sys.stdout.buffer.getvalue().decode("utf-8")


def test_an_earlier_run_can_be_written_to_a_file(tmp_path):
    first = store(run([CPU], [result(CPU, "first.py")]), tmp_path)
    store(run([CPU], [result(CPU, "second.py")]), tmp_path)
    output = tmp_path / "new" / "table.txt"

    assert invoke(["report", first.header.run, "--results", str(tmp_path), "-o", str(output)]) == 0

    assert "first.py  pass\n" in output.read_text()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "there is no run"),
        (["--format", "html"], "-o site"),
        (["-o", "."], "is a folder"),
        (["x"], "neither"),
    ],
)
def test_report_exits_2_on_bad_input(tmp_path, capsys, arguments, message):
    assert invoke(["report", "--results", str(tmp_path), *arguments]) == 2
    assert message in capsys.readouterr().err
