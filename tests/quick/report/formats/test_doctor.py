import json
from dataclasses import replace

import pytest
from markdown_it import MarkdownIt
from support.made_up_runs import broken, cell, result, run, store

from repromatrix.cli import invoke
from repromatrix.report.doctor import findings, render, verdict
from repromatrix.stack.host import Gpu, Host
from repromatrix.stack.host.gpus import Vendor

CARD = {"name": "NVIDIA A100-SXM4-40GB", "arch": "sm_80"}
HOST = Host([Gpu(Vendor.NVIDIA, "GPU-0", **CARD)] * 2, "535.104.05")
STACK = cell(torch="2.5.1+cu124", cuda="12.4", driver="535.104.05", gpus=2, devices=[CARD] * 2)
ISSUES = {"amax": {"link": "https://example.org/1085", "workaround": "Use driver 535."}}
PASS = result(STACK, "a.py")


@pytest.mark.parametrize(
    ("results", "expected"),
    [
        ([PASS], "1 case passed on 2 GPUs."),
        ([PASS, result(STACK, "b.py", used_gpu=False)], "2 cases passed, 1 of them on 2 GPUs."),
        ([result(STACK, "b.py", used_gpu=False)], "1 case passed, but none used a GPU."),
        ([PASS, result(STACK, "b.py", "crash", "SIGSEGV")], "1 of 2 cases failed."),
        ([PASS, result(STACK, "b.py", "fail", known="amax")], "1 of 2 cases failed, as known issues say."),
        ([PASS, result(STACK, "b.py", "error")], "1 case passed on 2 GPUs. Others could not be judged."),
        (
            [PASS, result(STACK, "b.py", "fail", known="amax", used_gpu=False)],
            "1 case passed on 2 GPUs. Without the GPU, 1 case failed as known issues of this torch say.",
        ),
        ([result(STACK, "b.py", "skip")], "Nothing could be measured."),
    ],
)
def test_the_verdict_claims_only_what_was_measured(results, expected):
    made = run([STACK], results)
    assert verdict(made, findings(made, HOST, {})) == expected


def test_the_set_up_comes_first_and_each_failure_brings_its_workaround():
    mixed = replace(STACK, warnings=["cuBLAS differs"], observed=STACK.observed | {"cublas_mixed": True})
    results = [result(mixed, f"test_a.py::test[{number}]", "fail", "no", known="amax") for number in range(3)]
    results.append(result(mixed, "b.py", "fail", "no", looks_like="amax"))

    run_findings = findings(run([mixed], results, known_issues=ISSUES), HOST, {"LD_PRELOAD": "/x"})

    assert [(finding.kind, finding.what, finding.change) for finding in run_findings] == [
        ("warning", "cuBLAS differs", None),
        ("warning", "LD_PRELOAD is set", "Unset it, and run doctor again"),
        ("failure", "b.py fails: no", "This looks like amax, which is not known on this stack. Use driver 535."),
        ("known", "test_a.py (3 cases) fails: no", "Use driver 535."),
    ]


def test_a_broken_gpu_is_reported_once():
    reason = "it has fallen off the bus"
    run_findings = findings(run([broken("doctor", reason)], []), Host(broken=reason), {})
    assert [(finding.kind, finding.what) for finding in run_findings] == [("error", reason)]


@pytest.mark.parametrize(
    ("declared", "observed", "is_absent"),
    [
        pytest.param({}, {"torch": "2.5.1"}, False, id="it imports"),
        pytest.param({}, {}, True, id="not installed"),
        pytest.param({}, {"packages": {"torch": "2.5.1"}}, True, id="only its metadata is left"),
        pytest.param({}, {"unusable": "why"}, False, id="a broken source tree"),
        pytest.param({"gpus": "1"}, {"unusable": "why", "packages": {"torch": "2.5.1"}}, False, id="a broken install"),
        pytest.param({"gpus": "1"}, {"unusable": "why"}, True, id="not installed, and a broken GPU"),
    ],
)
def test_torch_is_called_absent_only_if_it_is(declared, observed, is_absent):
    made = run([cell("doctor", declared=declared, **observed)], [])
    assert ("this Python has no torch" in render(made, HOST, {})) == is_absent


def test_markup_in_a_message_and_a_log_stays_text(tmp_path):
    markup = "<img src=x> [a](b) | \x1b[31m\n```\n</details># no"
    made = run([STACK], [result(STACK, "a.py", "fail", markup)])
    stored = store(made, tmp_path, logs={"a.py": markup})

    page = MarkdownIt("commonmark").render(render(stored, HOST, {}))

    assert "<img" not in page
    assert "<a " not in page
    assert "\x1b" not in page
    assert page.count("<details>") == 1
    assert page.count("</details>") == 1


def test_import_reads_doctors_report(tmp_path, capsys):
    report = tmp_path / "report.md"
    report.write_text(render(run([STACK], [PASS]), HOST, {}))

    assert invoke(["import", str(report), "--format", "json"]) == 0

    imported = json.loads(capsys.readouterr().out)
    assert imported["torch"] == "2.5.1+cu124"
    assert imported["cuda"] == "12.4"
    assert imported["driver"] == "535.104.05"
    assert imported["gpus"] == 2
