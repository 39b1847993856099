"""Markdown, JSON, JUnit and CSV, through the command, each read back by a parser of its own."""

import csv
import html
import io
import json
import re
from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt
from support.made_up_runs import broken, cell, fleet, not_run, result, run, store

from repromatrix.cli import invoke
from repromatrix.report.formats import csv_, junit, markdown
from repromatrix.results.records import Outcome

CPU = cell(torch="2.5.1")
FORMATS = ["table", "markdown", "json", "junit", "csv"]
MARKUP = "<script>alert(1)</script> | **b** _i_ `c` [l](http://x) ![p](y) ~~s~~ &amp; \\ </pre> ]]>"


@pytest.fixture
def report(tmp_path, capsys):
    def report(made, output_format, **logs):
        store(made, tmp_path, **logs)
        assert invoke(["report", "--results", str(tmp_path), "--format", output_format]) == 0
        return capsys.readouterr().out

    return report


def one_of_each():
    results = [result(CPU, f"{outcome}.py", outcome, f"why {outcome}") for outcome in sorted(set(Outcome))]
    results.append(result(CPU, "known.py", "fail", "why known", known="nan"))
    return run([CPU, not_run("absent", "needs a GPU", cuda="12.4"), broken("bad", "the install failed")], results)


def as_html(text):
    return MarkdownIt("commonmark").enable(["table", "strikethrough"]).render(text)


def table_rows(text):
    rows = re.findall(r"<tr>(.*?)</tr>", as_html(text), re.S)
    return [[html.unescape(one) for one in re.findall(r"<t[dh]>(.*?)</t[dh]>", row)] for row in rows]


def test_json_has_the_published_fields(report):
    document = json.loads(report(one_of_each(), "json"))
    assert (document["format"], document["finished"], document["simulated"]) == (1, "2026-03-01T02:10:00Z", False)
    assert {"id", "stack", "declared", "status", "reason", "observed"} <= document["cells"][0].keys()
    assert [one["status"] for one in document["cells"]] == ["ran", "not-run", "error"]
    published = "cell stack repro source outcome message known isolation used_gpu runs passes seconds log"
    assert set(published.split()) <= document["results"][0].keys()
    assert {one["outcome"] for one in document["results"]} == set(Outcome)


def test_in_markdown_only_a_pass_reads_as_one(report):
    rows = table_rows(report(one_of_each(), "markdown"))
    assert [row[0] for row in rows if re.search("pass|✓", row[1])] == ["pass.py"]
    assert ["crash.py", "✗ <strong>CRASH</strong>"] in rows
    assert ["absent", "CUDA 12.4", "not run: needs a GPU"] in rows


def test_in_junit_only_a_pass_has_no_verdict(report):
    root = ElementTree.fromstring(report(one_of_each(), "junit", logs={"fail.py": "the log"}))
    verdicts = {(case.get("classname"), case.get("name")): [one.tag for one in case] for case in root.iter("testcase")}
    assert verdicts == {
        **{(CPU.id, f"{outcome}.py"): ["failure"] for outcome in ("fail", "crash", "timeout", "flaky")},
        **{(CPU.id, f"{outcome}.py"): ["skipped"] for outcome in ("skip", "not-run", "known")},
        (CPU.id, "error.py"): ["error"],
        (CPU.id, "pass.py"): [],
        ("absent", "cell"): ["skipped"],
        ("bad", "cell"): ["error"],
    }
    assert [root.get(total) for total in ("tests", "failures", "errors", "skipped")] == ["11", "4", "2", "4"]
    evidence = root.find(".//testcase[@name='fail.py']/failure").text
    assert evidence == f"the log\n\nrerun: repromatrix run fail.py --cells {CPU.id}"


def test_junit_fails_a_run_that_measured_nothing():
    root = ElementTree.fromstring(junit.render(run([CPU], [result(CPU, "a.py", "skip", "needs cuda")])))
    assert root.find(".//error").get("message") == "Nothing was measured."


def test_csv_has_a_row_for_each_result_and_each_cell_without_one(report):
    rows = list(csv.DictReader(io.StringIO(report(one_of_each(), "csv"))))
    assert len(rows) == 11
    assert [(row["repro"], row["torch"]) for row in rows if row["outcome"] == "pass"] == [("pass.py", "2.5.1")]
    assert [(row["cell"], row["outcome"], row["cuda"]) for row in rows[-2:]] == [
        ("absent", "not-run", ""),
        ("bad", "error", ""),
    ]


@pytest.mark.parametrize("text", ["=1+1", "+1", "-1", "@SUM(A1)", "\t=1", "\r=1", " =1", "\uff1d1", "a;=1", '"=1'])
def test_no_csv_field_starts_a_formula(text):
    on = cell(text, declared={}, torch=text, warnings=[text])
    written = csv_.render(run([on, broken("bad", text)], [result(on, text, "fail", text, known=text)]))
    for separator in ",;":
        fields = [field for row in csv.reader(io.StringIO(written), delimiter=separator) for field in row]
        assert not [field for field in fields if field.lstrip().startswith(("=", "+", "-", "@", "\uff1d"))]
    assert next(csv.DictReader(io.StringIO(written)))["message"].replace("'", "").endswith(text.strip())


def marked_up(text):
    on = cell(declared={"torch": "2.5.1"}, torch="2.5.1", warnings=[text])
    results = [result(on, text, "fail", text, looks_like="x"), result(on, "b.py", "skip", text)]
    issues = {"x": {"link": "javascript:alert(1)", "workaround": text}}
    return run([on, not_run("absent", text), broken("bad", text)], results, known_issues=issues)


@pytest.mark.parametrize("text", [MARKUP, "# title", "- item", "1. item", "---", "> quote", "```"])
def test_markup_stays_text_in_markdown(report, text):
    written = report(marked_up(text), "markdown", logs={text: f"```\n\n{text}\n"})
    plain = report(marked_up("word"), "markdown", logs={"word": "word"})
    assert sorted(re.findall(r"<\w+", as_html(written))) == sorted(re.findall(r"<\w+", as_html(plain)))
    assert [text, "✗ <strong>FAIL</strong>"] in table_rows(written)


def test_markup_and_control_characters_stay_text_in_junit(report):
    text = f"{MARKUP}\x00\x1b\udcff\uffff"
    root = ElementTree.fromstring(report(marked_up(text), "junit", logs={text: text}))
    failure = root.find(".//failure")
    assert failure.get("message").startswith(MARKUP + r"\x00\x1b\udcff\uffff")
    assert failure.text.startswith(MARKUP)
    assert root.find(".//script") is None


def test_a_wide_markdown_table_runs_down_the_page():
    rows = table_rows(markdown.render(fleet(30, 2)))
    assert rows[0] == ["Stack", "repro/script_0.py", "repro/script_1.py"]
    assert len(rows) == 31


@pytest.mark.parametrize("output_format", FORMATS)
def test_every_format_marks_a_simulated_run(report, output_format):
    mark = {"json": '"simulated": true', "csv": "Z,true\n"}.get(output_format, "SIMULATED")
    assert mark not in report(run([CPU], [result(CPU, "a.py")]), output_format)
    assert mark in report(run([CPU], [result(CPU, "a.py")], simulated=True), output_format)


@pytest.mark.parametrize("output_format", FORMATS)
def test_every_format_marks_an_unfinished_run(report, output_format):
    mark = {"json": '"finished": null', "csv": ",,false\n"}.get(output_format, "unfinished")
    assert mark not in report(run([CPU], [result(CPU, "a.py")]), output_format)
    assert mark in report(run([CPU], [result(CPU, "a.py")], finished=False), output_format)


def test_an_earlier_run_goes_to_a_file(tmp_path):
    first = store(run([CPU], [result(CPU, "first.py")]), tmp_path)
    store(run([CPU], [result(CPU, "second.py")]), tmp_path)
    output = tmp_path / "new" / "table.txt"
    assert invoke(["report", first.header.run, "--results", str(tmp_path), "-o", str(output)]) == 0
    assert "first.py  pass\n" in output.read_text()


@pytest.mark.parametrize(
    ("arguments", "said"),
    [([], "there is no run"), (["--format", "html"], "-o site"), (["-o", "."], "is a folder"), (["x"], "neither")],
)
def test_bad_input_exits_2(tmp_path, capsys, arguments, said):
    assert invoke(["report", "--results", str(tmp_path), *arguments]) == 2
    assert said in capsys.readouterr().err
