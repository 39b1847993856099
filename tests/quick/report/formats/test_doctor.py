import dataclasses
import json

import pytest
from markdown_it import MarkdownIt
from support.made_up_runs import broken, cell, result, run, store

from repromatrix.cli import invoke
from repromatrix.report.formats.doctor import findings, render, verdict
from repromatrix.stack.host import Gpu, Host

CARD = {"name": "NVIDIA A100-SXM4-40GB", "arch": "sm_80"}
HOST = Host([Gpu("nvidia", "GPU-0", **CARD)] * 2, "535.104.05")
STACK = cell(torch="2.5.1+cu124", cuda="12.4", driver="535.104.05", gpus=2, devices=[CARD] * 2)
KNOWN = {"amax": {"link": "https://example.org/1085", "workaround": "Use driver 535."}}
PASSES = result(STACK, "a.py")


@pytest.mark.parametrize(
    ("results", "said"),
    [
        ([PASSES], "1 case passed on 2 GPUs."),
        ([PASSES, result(STACK, "b.py", used_gpu=False)], "2 cases passed, 1 of them on 2 GPUs."),
        ([result(STACK, "b.py", used_gpu=False)], "1 case passed, but none used a GPU."),
        ([PASSES, result(STACK, "b.py", "crash", "SIGSEGV")], "1 of 2 cases failed."),
        ([PASSES, result(STACK, "b.py", "fail", known="amax")], "1 of 2 cases failed, as known issues say."),
        ([PASSES, result(STACK, "b.py", "error")], "1 case passed on 2 GPUs. Others could not be judged."),
        ([result(STACK, "b.py", "skip")], "Nothing could be measured."),
    ],
)
def test_the_verdict_claims_only_what_was_measured(results, said):
    made = run([STACK], results)
    assert verdict(made, findings(made, HOST, {})) == said


def test_the_set_up_comes_first_and_each_failure_brings_its_workaround():
    mixed = dataclasses.replace(STACK, warnings=["cuBLAS differs"], observed=STACK.observed | {"cublas_mixed": True})
    results = [result(mixed, f"test_a.py::test[{n}]", "fail", "no", known="amax") for n in range(3)]
    results += [result(mixed, "b.py", "fail", "no", looks_like="amax")]
    found = findings(run([mixed], results, known_issues=KNOWN), HOST, {"LD_PRELOAD": "/x"})
    assert [(one.kind, one.what, one.change) for one in found] == [
        ("warning", "cuBLAS differs", None),
        ("warning", "LD_PRELOAD is set", "Unset it, and run doctor again"),
        ("failure", "b.py fails: no", "This looks like amax, which is not known on this stack. Use driver 535."),
        ("known", "test_a.py (3 cases) fails: no", "Use driver 535."),
    ]


def test_a_broken_gpu_is_said_once():
    made = run([broken("doctor", "it has fallen off the bus")], [])
    found = findings(made, Host(broken="it has fallen off the bus"), {})
    assert [(one.kind, one.what) for one in found] == [("error", "it has fallen off the bus")]


def test_a_message_and_a_log_stay_text(tmp_path):
    hostile = "<img src=x> [a](b) | \x1b[31m\n```\n</details># no"
    made = store(run([STACK], [result(STACK, "a.py", "fail", hostile)]), tmp_path, logs={"a.py": hostile})
    page = MarkdownIt("commonmark").render(render(made, HOST, {}))
    assert "<img" not in page and "<a " not in page and "\x1b" not in page
    assert page.count("</details>") == page.count("<details>") == 1


def test_import_reads_the_report(tmp_path, capsys):
    (tmp_path / "report.md").write_text(render(run([STACK], [PASSES]), HOST, {}))
    assert invoke(["import", str(tmp_path / "report.md"), "--format", "json"]) == 0
    read = json.loads(capsys.readouterr().out)
    assert [read[axis] for axis in ("torch", "cuda", "driver", "gpus")] == ["2.5.1+cu124", "12.4", "535.104.05", 2]
