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
        ("It hangs.", "timeout", "no result after 30 s", "step\n" * 60, "unclear"),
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


VIEW = "import torch\nx = torch.ones(5)\nx.view(2, 3)"
HEADED = "```\nRuntimeError: Error(s) in loading state_dict for Linear:\n\tsize mismatch for weight\n```"
BOTH = "On torch 2.3.1 I get garbage:\n```\n[nan, nan]\n```\nOn torch 2.5.1 it is fine:\n```\n[0., 0.]\n```"
UNSAID = "On torch 2.3.1:\n```\n[1, 2, 3]\n```\nOn torch 2.5.1:\n```\n[4, 5, 6]\n```"
PRINTS = "import torch\nprint(torch.ones(1))"


def verdict_of(title, code, text, output, message=""):
    case = read_case(f"# {title}\n\n```\n{code}\n```\n{text}", has_gpu=False)
    investigation = Investigation(
        case, MadeUpLab(lambda _: ("fail" if message else "pass", message, output)), ["2.5.0"]
    )
    investigation.run()
    (seen,) = investigation.seen.values()
    return investigation.finding_on(seen).verdict


@pytest.mark.parametrize(
    ("title", "code", "text", "output", "verdict"),
    [
        ("Attention", PRINTS, BOTH, "[nan, nan]", "reproduces"),
        ("Attention", PRINTS, BOTH, "[0., 0.]", "does-not-reproduce"),
        ("Attention", PRINTS, UNSAID, "[4, 5, 6]", "unclear"),
        ("Attention since the upgrade", PRINTS, UNSAID, "[4, 5, 6]", "reproduces"),
        ("Sign", PRINTS, "## Expected behavior\nAs in Python:\n```\n[1, 0, 1]\n```", "[1, 0, 1]", "does-not-reproduce"),
        ("Sign", PRINTS, "In numpy the result is\n```\n[1. 0. 1.]\n```", "tensor([1., 0., 1.])", "unclear"),
        ("Median", PRINTS, "NumPy gives `2.5` for it.", "tensor(2.5000)", "unclear"),
        (
            "Sum",
            PRINTS,
            "Eager:\n```\n[0, 1, 3]\n```\nCompiled:\n```\n[0, 1, 2]\n```",
            "[0, 1, 3]\n[0, 1, 2]",
            "reproduces",
        ),
        ("Type", PRINTS, "**Expected:** `torch.float64`\n**Actual:** `torch.float16`", "torch.float16", "reproduces"),
        (
            "Dropout",
            f"{PRINTS}\ny = torch.ones(1)",
            "```\ntensor([1., 2., 3.])\n```",
            "tensor([1., 2., 3.])",
            "unclear",
        ),
        ("NaN gradients", PRINTS, "", "0.0", "unclear"),
        ("NaN in softmax", PRINTS, "", "input [nan]\n[0.5]", "unclear"),
        ("Overflow", PRINTS, "There is no segfault. It returns -128 instead of 128.", "-128", "reproduces"),
        ("slow_conv2d in memory", f"{PRINTS}  # 0, expected 4", "", "0", "reproduces"),
        ("Order", VIEW, "My notebook hangs with spawn.", "", "unclear"),
        (
            "Order",
            VIEW,
            "```\na.py:2: UserWarning: Implicit choice\n```",
            "a.py:2: UserWarning: Implicit choice",
            "unclear",
        ),
        ("View", VIEW, f"## Expected behavior\n{ERROR}", "", "unclear"),
        ("View", VIEW, ERROR, "", "does-not-reproduce"),
        ("View on an H100", VIEW, ERROR, "", "unclear"),
        ("View on macOS", VIEW, ERROR, "", "unclear"),
        ("MPS: view", VIEW, ERROR, "", "unclear"),
        ("View", VIEW, f"Then I call `x.backward()`:\n{ERROR}", "", "unclear"),
        ("View", VIEW, f"One run in twenty:\n{ERROR}", "", "unclear"),
        ("View", f"{VIEW}\n# uncomment this", ERROR, "", "unclear"),
        ("View", f"{VIEW}\nclass Repro:\n    pass", ERROR, "", "unclear"),
        ("View", f"{VIEW}\nprint(sys.argv)", f"Run `python a.py --fast`.\n{ERROR}", "", "unclear"),
        ("View", VIEW, f"And also:\n```\n{VIEW}\n```\n{ERROR}", "", "unclear"),
    ],
)
def test_a_pass_is_judged_only_by_what_the_report_calls_wrong(title, code, text, output, verdict):
    assert verdict_of(title, code, text, output) == verdict


@pytest.mark.parametrize(
    ("title", "text", "log", "verdict"),
    [
        ("View incorrectly raises", ERROR, ERROR.split("\n")[1], "reproduces"),
        ("Loading", HEADED, HEADED[4:-4], "reproduces"),
        ("Loading", HEADED, HEADED[4:-4].replace("size mismatch for weight", "Missing key(s)"), "unclear"),
        ("Sum", "```\nAssertionError\n```", "assert torch.__version__ > '3'\nAssertionError", "cannot-run"),
        ("Export", "`ImportError: No module named 'onnxscript'`", "ImportError: No module named 'onnx'", "unclear"),
        ("View", "`RuntimeError: shape '[2, 3]' is invalid for inp...`", ERROR.split("\n")[1], "reproduces"),
        ("It crashes", "", "RuntimeError: a view", "unclear"),
    ],
)
def test_a_failure_must_be_the_reported_one(title, text, log, verdict):
    assert verdict_of(title, VIEW, text, log, message=log.split("\n")[0]) == verdict


def test_a_fault_that_shows_on_one_release_dispels_the_doubt_on_the_others():
    code = 'import torch\ntorch.ones(5, device="cuda").view(2, 3)'
    for is_faulty, on_the_newest in [
        (lambda axes: axes["torch"] < "2.5", "does-not-reproduce"),
        (lambda _: False, "unclear"),
    ]:
        investigation, _ = investigate(ERROR, fails_if(is_faulty), ["2.3.1", "2.5.0"], code)
        assert investigation.finding_on(investigation.seen["torch2.5.0-cpu"]).verdict == on_the_newest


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
    summary = "It began in torch 2.3.1. It went away in torch 2.5.0. Workaround: torch 2.6.0."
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
