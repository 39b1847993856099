"""What `triage` reads from an issue: its code, its symptom and its packages."""

import json

import pytest
import yaml
from support.paths import SAMPLES_FOLDER

from repromatrix.repros.header import dependencies_of
from repromatrix.triage.issue.reported import read_stacks
from repromatrix.triage.issue.reported_matrix import matrix_for
from repromatrix.triage.issue.verdict.case import read_case

ISSUES = SAMPLES_FOLDER / "issues"
KINDS = {"value": "output", "no-repro": "crash", "not-runnable": "time"}
CODE = "import torch\nprint(torch.ones(1))\n"


def case_of(text, has_gpu=False):
    return read_case(text, has_gpu=has_gpu)


def fenced(text):
    return f"\n```\n{text.strip()}\n```\n"


@pytest.mark.parametrize(("name", "truth"), json.loads((ISSUES / "truth.json").read_text()).items())
def test_each_sample_gives_its_symptom_and_code_that_compiles(name, truth):
    case = case_of((ISSUES / f"{name}.md").read_text())
    compile(case.program.code, name, "exec")
    if truth["kind"] == "other-package":
        assert case.suspect.name == truth["packages"][0].partition("==")[0]
    else:
        assert case.symptom.kind == KINDS.get(truth["kind"], truth["kind"])


@pytest.mark.parametrize(
    "body",
    [
        fenced(CODE).replace("\n", "\r\n"),
        fenced(CODE).replace("\n", "\n> "),
        "1. Run:\n" + fenced(CODE).replace("\n", "\n     "),
        f"<details>{fenced(CODE)}</details>",
        f"<!-- An example:{fenced('import other')}-->{fenced(CODE)}",
        f"~~~py\n{CODE}~~~",
        f"{CODE}\nAnd that is all there is.",
        fenced(f"$ python - <<EOF\n{CODE}EOF"),
        fenced("Python 3.11.7 on linux\n>>> import torch\n>>> torch.ones(1).sum()\ntensor(1.)").replace(
            "torch.ones(1).sum()", "print(torch.ones(1))"
        ),
        fenced(f"{CODE}tensor([1.])"),
        fenced(f"!pip install torch\n%matplotlib inline\n{CODE}"),
        fenced("print(torch.ones(1))"),
        fenced(CODE) + "This works:" + fenced("import torch\ntorch.zeros(1)"),
        "Case 1 (works):" + fenced("import torch\ntorch.zeros(1)") + "Case 2 (fails):" + fenced(CODE),
        fenced(CODE) + "If I do this, the error disappears:" + fenced("torch.zeros(1)"),
        fenced(CODE) + "In torch's source:" + fenced("if self.training:\n    check(weight)"),
    ],
)
def test_the_code_is_found_however_it_is_pasted(body):
    assert case_of(f"# Title\n\n{body}").program.code.split() == CODE.split()


@pytest.mark.parametrize("line", ["[][0]", "1 / 0", "x = tensor([1.])\nx.sum()"])
def test_code_that_resembles_output_stays(line):
    assert line in case_of(fenced(f"import torch\n{line}")).program.code


@pytest.mark.parametrize(
    ("text", "last_lines"),
    [
        ("Running `torch.ones(2).view(3)` fails.", "torch.ones(2).view(3)"),
        (fenced("x = torch.ones(2)") + "That works fine, however this throws:" + fenced("x.view(3)"), "x.view(3)"),
        (
            "This works:" + fenced("x = torch.ones(2)") + "This fails:" + fenced("x.view(3)"),
            "x = torch.ones(2)\n\nx.view(3)",
        ),
        (fenced("x = torch.ones(2)\nprint(1)\nx.grad"), "print(repr(x.grad))"),
    ],
)
def test_the_failing_line_is_in_the_program(text, last_lines):
    assert case_of(text).program.code.endswith(f"{last_lines}\n")


def test_an_exported_variable_is_set_unless_it_is_the_cure():
    export = fenced("export STRICT=1\npython a.py")
    assert "{'STRICT': '1'}" in case_of(export + fenced(CODE)).program.code
    assert "STRICT" not in case_of(fenced(CODE) + "A workaround:" + export).program.code


@pytest.mark.parametrize(
    ("text", "torch", "others"),
    [
        ("I am on torch 2.3.1. The docs for torch 2.9.1 list it.", "2.3.1", ["2.9.1"]),
        (fenced("torch 0.25\nbuffer 0.04") + "PyTorch version: 2.5.1", "2.5.1", []),
        (fenced("import numpy") + "### Python and NumPy Versions:\n2.1.0", None, []),
    ],
)
def test_a_number_is_the_reporters_torch_only_if_the_text_says_so(text, torch, others):
    case = case_of(text + fenced(CODE))
    assert (case.torch, case.other_torches) == (torch, others)


def test_broken_code_is_not_cut_down_to_what_parses():
    code = case_of(fenced("import torch\nx = torch.ones(1\nprint(x)")).program.code
    assert "x = torch.ones(1\n" in code


def test_cuda_becomes_cpu_only_where_there_is_no_gpu():
    text = fenced('import torch\nx = torch.ones(1, device="cuda:0").cuda()\ntorch.cuda.synchronize()')
    assert "cuda" not in case_of(text).program.code
    assert "changed `cuda` to `cpu`, since there is no GPU here" in case_of(text).program.edits
    assert case_of(text, has_gpu=True).on_gpu
    assert not case_of(text, has_gpu=True).program.edits


@pytest.mark.parametrize(
    "text",
    [
        fenced("import torch\nif torch.cuda.is_available():\n    torch.ones(1)"),
        fenced('import torch\nprint(torch.ones(1, device="cpu"), torch.ones(1, device="cuda"))'),
        fenced(CODE) + fenced("RuntimeError: CUDA error: an illegal memory access was encountered"),
        fenced("import torch\nx = torch.ones(1)\ndef check(size):\n    pass"),
        fenced("import torch\nx = torch.ones(1)") + fenced("model(x)"),
        fenced("import torch\n<load your data here>\ntorch.ones(1)"),
    ],
)
def test_a_quiet_run_proves_nothing_where_the_fault_was_not_tried(text):
    assert case_of(text).program.doubts


@pytest.mark.parametrize(
    ("title", "prose", "kind"),
    [
        ("Crash in sum", "It ends in `IndexError: list index out of range`.", "exception"),
        ("Sum", "It raises an IndexError.", "exception"),
        ("Sum is odd", "It should raise `ValueError: no such dimension`.", None),
        ("Sum silently accepts it", "NumPy gives `ValueError: no such dimension`.", None),
        ("Sum", "It returns 3 instead of 4. There is no crash.", "output"),
        ("Sum", "There is no crash, and it does not hang.", None),
        ("Freezing a layer has no effect", "It freezes the parameters, in another memory format.", None),
        ("Sum never returns", "", "hang"),
        ("Sum is slower in 2.5", "", "time"),
    ],
)
def test_the_symptom_is_what_happens_and_not_what_should(title, prose, kind):
    assert case_of(f"# {title}\n\n{prose}{fenced(CODE)}").symptom.kind == kind


def test_only_names_and_versions_of_packages_are_taken():
    shell = "pip install -i http://127.0.0.1:1/simple -r more.txt ./here git+file:///there good==1.2 other.zip\n"
    code = '# /// script\n# dependencies = ["x @ file:///x"]\n# ///\nimport sklearn, utils, os'
    case = case_of(fenced(shell) + fenced(code))
    assert [(package.name, package.reported) for package in case.packages] == [("scikit-learn", None), ("good", "1.2")]
    assert dependencies_of(case.program.code) == []


def test_import_pins_a_companion_only_beside_the_reporters_torch():
    versions = "PyTorch version: 2.5.1+cpu\n[pip3] numpy==1.26.4\n[pip3] torchvision==0.20.1+cpu\n[pip3] onnx==1.0"
    (stack,) = read_stacks(fenced("import numpy, torchvision") + fenced(versions))
    matrix = yaml.safe_load(matrix_for(stack).text)
    assert (matrix["wheels-only"], matrix["install"]) == (True, ["numpy", "torchvision"])
    reporters, older, *_ = matrix["matrix"]
    assert reporters == {"torch": "2.5.1", "packages.numpy": "1.26.4", "packages.torchvision": "0.20.1"}
    assert older == {"torch": "2.4.1", "packages.numpy": "1.26.4"}


@pytest.mark.parametrize(
    "code", ["import a\nx = " + "(" * 300 + ")" * 300, "import a\nx = " + "1+" * 1500 + "1", "import a\0"]
)
def test_code_that_strains_the_parser_is_no_error_of_ours(code):
    assert case_of(fenced(code)).symptom.kind is None
