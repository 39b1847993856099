"""From what a program did to a verdict and a comment, on made-up cells."""

from dataclasses import replace

import pytest
from markdown_it import MarkdownIt
from support import made_up_runs

from repromatrix.triage.issue.symptoms.base import Seen
from repromatrix.triage.issue.verdict.case import read_case
from repromatrix.triage.issue.verdict.comment import comment_for
from repromatrix.triage.issue.verdict.investigation import Investigation

RELEASES = ["2.2.0", "2.3.0", "2.3.1", "2.4.0", "2.4.1", "2.5.0", "2.6.0"]
ERROR = "```\nRuntimeError: shape '[2, 3]' is invalid for input of size 5\n```"
PAIR = "I get\n```\nsum [1, 2, 3]\n```\nI expected\n```\nsum [1, 2, 4]\n```"


class MadeUpLab:
    """`behave` gives the outcome, the message and the output for a cell's axes."""

    def __init__(self, behave):
        self.behave = behave
        self.tried = []

    def run(self, cells, install):
        self.tried += [cell.declared for cell in cells]
        return [self._seen(cell, install) for cell in cells]

    def _seen(self, cell, install):
        packages = {name: cell.packages.get(name, RELEASES[-1]) for name in install}
        record = made_up_runs.cell(cell.id, declared=cell.declared, torch=cell.get("torch"), packages=packages)
        outcome, message, output = self.behave({"torch": cell.get("torch"), **packages})
        return Seen(record, [replace(made_up_runs.result(record, "repro.py", outcome, message), threads=2)], output)

    def releases(self, package, python):
        return RELEASES


def investigate(text, behave, torches=(), code="import torch\nprint(torch.ones(1))"):
    case = read_case(f"# Title\n\n```\n{code}\n```\n{text}", has_gpu=False)
    lab = MadeUpLab(behave)
    investigation = Investigation(case, lab, torches)
    investigation.run()
    return investigation, lab


@pytest.mark.parametrize(
    ("text", "outcome", "message", "output", "verdict"),
    [
        (ERROR, "fail", "RuntimeError: shape '[4, 4]' is invalid for input of size 9", "", "reproduces"),
        (ERROR, "pass", "", "caught: shape '[2, 3]' is invalid for input of size 5", "reproduces"),
        (ERROR, "pass", "", "", "does-not-reproduce"),
        (ERROR, "fail", "RuntimeError: mat1 and mat2 must have the same dtype", "", "cannot-run"),
        (ERROR, "pass", "", "Traceback (most recent call last):\nOSError: in a child", "cannot-run"),
        (ERROR, "fail", "ValueError: shape '[2, 3]' is invalid for input of size 5", "", "unclear"),
        (ERROR, "timeout", "no result after 120 s", "", "cannot-run"),
        (ERROR, "skip", "needs a GPU", "", "cannot-run"),
        ("`KeyError: 'weight'`", "fail", "KeyError: 'bias'", "", "cannot-run"),
        ("It raises a RuntimeError.", "fail", "RuntimeError: anything", "", "unclear"),
        ("It segfaults.", "crash", "SIGSEGV", "", "reproduces"),
        ("It segfaults.", "crash", "SIGABRT", "", "unclear"),
        ("It segfaults.", "crash", "killed for memory: it held more than 8G", "", "cannot-run"),
        ("It hangs.", "timeout", "no result after 30 s", "", "reproduces"),
        ("It hangs.", "timeout", "no result after 30 s", "step\n" * 999, "unclear"),
        (PAIR, "pass", "", "sum [1, 2, 3]", "reproduces"),
        (PAIR, "pass", "", "sum [1.0, 2.0, 4.0]", "does-not-reproduce"),
        (PAIR, "pass", "", "sum [7, 8, 9]", "unclear"),
        (PAIR, "pass", "", "", "unclear"),
        (PAIR, "fail", "NameError: name 'x' is not defined", "sum [1, 2, 4]", "cannot-run"),
        ("It prints\n```\nsum [1, 2, 3]\n```", "pass", "", "sum [1, 2, 4]", "unclear"),
        ("It returns 3 instead of 4.", "pass", "", "tensor(3.)", "reproduces"),
        ("It returns 3 instead of 4.", "pass", "", "tensor(4.)", "does-not-reproduce"),
        ("It returns 3 instead of 4.", "pass", "", "3\n4", "unclear"),
        ("Something is off.", "pass", "", "1", "unclear"),
        ("It is slow.", "pass", "", "1", "unclear"),
    ],
)
def test_only_the_reported_symptom_reproduces(text, outcome, message, output, verdict):
    investigation, _ = investigate(text, lambda _: (outcome, message, output), ["2.5.0"])
    assert [investigation.finding_on(seen).verdict for seen in investigation.seen.values()] == [verdict]


def fails_if(is_faulty):
    return lambda axes: ("fail", ERROR.split("\n")[1], "") if is_faulty(axes) else ("pass", "", "")


def test_it_tries_the_reporters_release_the_newest_and_a_neighbour_and_then_bisects():
    behave = fails_if(lambda axes: "2.3.1" <= axes["torch"] <= "2.4.1")
    investigation, lab = investigate(f"{ERROR}\nPyTorch version: 2.3.1", behave)
    assert [axes["torch"] for axes in lab.tried[:3]] == ["2.3.1", "2.6.0", "2.2.0"]
    changes = [change.as_json() for change in investigation.changes]
    assert [(each["before"], each["after"], each["to"]) for each in changes] == [
        ("2.3.0", "2.3.1", "fail"),
        ("2.4.1", "2.5.0", "pass"),
    ]
    summary = "It began in torch 2.3.1. It is gone since torch 2.5.0. Workaround: torch 2.6.0."
    assert summary in comment_for(investigation)


def test_given_releases_are_all_that_is_installed():
    investigation, lab = investigate(ERROR, fails_if(lambda axes: axes["torch"] > "2.4"), ["2.3.1", "2.5.1"])
    assert [axes["torch"] for axes in lab.tried] == ["2.3.1", "2.5.1"]
    assert investigation.changes[0].unjudged == ["2.4.0", "2.4.1", "2.5.0"]


def test_another_package_is_the_axis_where_it_is_the_suspect():
    behave = fails_if(lambda axes: axes["widget"] >= "2.5.0")
    investigation, lab = investigate(f"{ERROR}\nwidget==2.5.0", behave, code="import widget\nwidget.go()")
    assert not any("torch" in axes for axes in lab.tried)
    comment = comment_for(investigation)
    assert "It began in `widget 2.5.0`. It is not fixed in `widget 2.6.0`, the newest release." in comment


def test_a_module_that_the_program_turns_out_to_need_is_installed_unless_its_absence_is_the_bug():
    def behave(axes):
        missing = "helpful" if "helpful" not in axes else "absent"
        return "error", f"ModuleNotFoundError: No module named '{missing}'", ""

    investigation, _ = investigate("```\nModuleNotFoundError: No module named 'absent'\n```", behave, ["2.5.0"])
    assert investigation.install == ["helpful"]
    assert comment_for(investigation).startswith("**Reproduces**")


def test_the_strangers_words_stay_text():
    hostile = "@octocat #1 ``` ` ![a](http://example.invalid/a.png) <img src=x> **b** www.example.invalid \x1b[2J"
    investigation, _ = investigate(
        f"~~~\nRuntimeError: {hostile}\n~~~", lambda _: ("fail", f"OSError: {hostile}\n# heading", ""), ["2.5.0"]
    )
    tokens = [child for token in MarkdownIt().parse(comment_for(investigation)) for child in token.children or ()]
    assert sum("@octocat" in token.content for token in tokens if token.type == "code_inline") == 2
    outside = " ".join(token.content for token in tokens if token.type != "code_inline")
    assert not any(word in outside for word in ("octocat", "example", "img", "heading", "\x1b"))
