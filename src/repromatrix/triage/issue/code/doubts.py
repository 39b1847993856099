"""Signs that a run of the program would not try the fault, so that its going well proves nothing."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator

from repromatrix.triage.issue.code.document import Document
from repromatrix.triage.issue.code.snippets import parsed
from repromatrix.util.python_names import used_in

_AT_TIMES = re.compile(
    r"\b(?:sometimes|intermittent\w*|occasional\w*|flaky|sporadic\w*|now and then|race condition|randomly|at random"
    r"|non-?deterministic\w*|not (?:always|every time)|(?:one|1) (?:\w+ )?(?:in|out of) (?:\d+|ten|twenty|five)"
    r"|\d+ ?% of (?:the )?(?:time|runs))\b",
    re.IGNORECASE,
)
_A_GPU = re.compile(r"\b(?:gpus?|cuda|rocm|cudnn|cublas|nccl|[AHV]100|RTX)\b", re.IGNORECASE)
_OTHER_HARDWARE = re.compile(r"\b(?:mps|xpu|tpu|apple silicon|arm64|aarch64|avx\w*)\b", re.IGNORECASE)
_OTHER_SYSTEM = re.compile(r"\b(?:Windows|(?i:mac ?os|macbook))\b")
_QUOTED_CALL = re.compile(r"`[^`\n]{0,200}?(\w+)\([^`\n]{0,200}`")
_HAS_ARGUMENTS = re.compile(r"python[\d.]* +[\w./-]+\.py +[\w-]")
_TIDIES_UP = frozenset({"print", "pprint", "barrier", "destroy_process_group", "join", "close", "show", "spawn"})


def happens_only_at_times(document: Document) -> bool:
    return bool(_AT_TIMES.search(document.prose))


def doubts_about_the_machine(document: Document, code: str, *, on_gpu: bool) -> Iterator[str]:
    if not on_gpu and _A_GPU.search(document.prose):
        yield "the report speaks of a GPU, and none was used"
    if _OTHER_HARDWARE.search(f"{document.prose}\n{code}"):
        yield "the report speaks of other hardware than this"
    if _OTHER_SYSTEM.search(document.text):
        yield "the report may be of another operating system"


def doubts_about_the_code(document: Document, code: str) -> Iterator[str]:
    tree = parsed(code) or ast.Module([], [])
    used = used_in(tree)
    for statement in tree.body:
        if isinstance(statement, ast.ClassDef) and statement.name not in used and not statement.name.startswith("Test"):
            yield f"nothing uses `{statement.name}`"
    for function in _QUOTED_CALL.findall(document.prose):
        if function.isascii() and function not in ast.unparse(tree):
            yield f"the prose calls `{function}`, and the code does not"
    if re.search(r"un-?comment", document.text, re.IGNORECASE):
        yield "it may need a line to be uncommented"
    if re.search(r"\bargv\b|argparse\.ArgumentParser|parse_args", code) and _HAS_ARGUMENTS.search(document.text):
        yield "it may need the arguments of its command line"
    if re.search(r"\.submit\(|apply_async\(|suppress\(", code):
        yield "it may swallow an exception"


def ends_unseen(code: str) -> bool:
    """Whether its last statement computes something that it never prints. That may be the very value at fault."""
    tree = parsed(code)
    if not tree or not tree.body:
        return False
    last = tree.body[-1]
    if not isinstance(last, ast.Expr) or not isinstance(last.value, ast.Call):
        return isinstance(last, ast.Assign | ast.AugAssign)
    own = {statement.name for statement in tree.body if isinstance(statement, ast.FunctionDef)}
    return ast.unparse(last.value.func).rpartition(".")[2] not in _TIDIES_UP | own
