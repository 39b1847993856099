"""The edits that a person would make before running a pasted program. Each is listed."""

from __future__ import annotations

import ast
import re

from repromatrix.triage.issue.code import Program
from repromatrix.triage.issue.code.document import Document
from repromatrix.triage.issue.code.obvious_imports import import_for
from repromatrix.triage.issue.code.snippets import echoing, parsed
from repromatrix.triage.issue.code.stance import is_a_cure
from repromatrix.util.python_names import undefined_in, used_in
from repromatrix.util.text import listed

MOST_RANKS = 8

_OUR_COMMENTS = re.compile(r"^[ \t]*#\s*(?:repromatrix\s*:|///).*\n", re.MULTILINE | re.IGNORECASE)
_ENCODING = re.compile(r"\A((?:.*\n)?)#.*coding[:=].*\n")
_FUTURE = re.compile(r"^from __future__ import .*\n", re.MULTILINE)
_TORCHRUN = re.compile(r"(?:torchrun|torch\.distributed\.(?:run|launch))\b.{0,200}?--nproc[-_]per[-_]node[ =](\d{1,3})")
_VARIABLES_OF_A_COMMAND = re.compile(
    r"(?:^|[`$] ?)((?:[A-Z][A-Z0-9_]{2,60}=[\w.,:+-]{1,80} ){1,8})(?:python|torchrun)"
    r"|^(?:\$ )?export ([A-Z][A-Z0-9_]{2,60}=[\w.,:+-]{1,80})$",
    re.MULTILINE,
)
_TO_THE_CPU = [
    (re.compile(r"""f?(["'])cuda(?::(?:\d+|\{[^{}]*\}))?\1(?!\)? if torch\.cuda\.is_available)"""), r"\1cpu\1"),
    (re.compile(r"\.cuda\([^()]*\)"), ".cpu()"),
    (re.compile(r"""(["'])nccl\1"""), r"\1gloo\1"),
    (
        re.compile(r"^([ \t]*)torch\.cuda\.(?:synchronize|set_device|empty_cache|manual_seed\w*)\(.*\)$", re.MULTILINE),
        r"\1pass",
    ),
    (re.compile(r"^([ \t]*)assert torch\.cuda\.is_available\(\).*$", re.MULTILINE), r"\1pass"),
]


def edit(program: Program, document: Document, *, has_gpu: bool) -> None:
    if program.obstacle:
        return
    _drop_our_comments(program)
    _call_what_is_never_called(program)
    _print_the_last_value(program)
    _set_variables(program, document)
    _add_imports(program)
    program.wants_a_gpu = (
        any(pattern.search(program.code) for pattern, _ in _TO_THE_CPU) or "torch.cuda." in program.code
    )
    if program.wants_a_gpu and not has_gpu:
        _move_to_the_cpu(program)
    _start_under_torchrun(program, document)
    program.edits = list(dict.fromkeys(program.edits))


def prepend(program: Program, text: str) -> None:
    futures = _FUTURE.findall(program.code)
    program.code = "".join([*futures, text, _FUTURE.sub("", program.code)])


def _drop_our_comments(program: Program) -> None:
    """They would let the text name URLs to install."""
    code = _OUR_COMMENTS.sub("", _ENCODING.sub(r"\1", program.code))
    if code != program.code:
        program.code = code
        program.edits.append("dropped the comments that say how to install or start it")


def _call_what_is_never_called(program: Program) -> None:
    tree = parsed(program.code)
    if tree is None:
        return
    used = used_in(tree)
    for function in tree.body:
        if not isinstance(function, ast.FunctionDef) or function.name in used or function.name.startswith("test"):
            continue
        if len(function.args.args) == len(function.args.defaults):
            program.code += f"\n{function.name}()\n"
            program.edits.append(f"called `{function.name}`")
            used.add(function.name)
        elif not function.decorator_list or "compile" in ast.unparse(function.decorator_list[0]):
            program.doubts.append(f"nothing calls `{function.name}`")


def _print_the_last_value(program: Program) -> None:
    """A notebook shows it."""
    tree = parsed(program.code)
    last = tree.body[-1] if tree and tree.body else None
    is_there_to_be_shown = isinstance(last, ast.Expr) and isinstance(last.value, ast.Name | ast.Attribute)
    was_shown = bool(program.pasted) and "print" not in program.code
    if (is_there_to_be_shown or was_shown) and (code := echoing(program.code)) != program.code:
        program.code = code
        program.edits.append("printed the last value")


def _set_variables(program: Program, document: Document) -> None:
    words: list[str] = []
    unintroduced = [line for line in document.prose.split("\n") if not is_a_cure(line)]
    for text in [*unintroduced, *(block.text for block in document.blocks if not is_a_cure(block.intro))]:
        for command in _VARIABLES_OF_A_COMMAND.finditer(text):
            words += (command[1] or command[2]).split()
    variables = dict(word.split("=", 1) for word in words if not re.match(r"\w*(?:VISIBLE_DEVICES|PATH)=", word))
    if variables:
        prepend(program, f"import os\n\nos.environ.update({variables!r})\n")
        program.edits.append(f"set {listed([f'`{name}`' for name in variables])}, as its command line does")


def _add_imports(program: Program) -> None:
    tree = parsed(program.code)
    imports = [text for name in sorted(undefined_in(tree) if tree else ()) if (text := import_for(name))]
    if imports:
        prepend(program, "\n".join(imports) + "\n")
        program.edits.append("added " + listed([f"`{text.splitlines()[0]}`" for text in imports], limit=None))


def _move_to_the_cpu(program: Program) -> None:
    written = program.code
    for pattern, replacement in _TO_THE_CPU:
        program.code = pattern.sub(replacement, program.code)
    if program.code != written:
        program.edits.append("changed `cuda` to `cpu`, since there is no GPU here")
    program.doubts.append("it is written for a GPU, and there is none here")


def _start_under_torchrun(program: Program, document: Document) -> None:
    code = program.code
    starts_its_ranks = re.search(r"spawn|Process\(|world_size ?=|init_method", code)
    if not re.search(r"init_process_group|init_device_mesh", code):
        return
    command = _TORCHRUN.search(document.text)
    if command or not starts_its_ranks:
        ranks = max(1, min(int(command[1]) if command else 2, MOST_RANKS))
        program.code = f"# repromatrix: torchrun {ranks}\n{code}"
        program.edits.append(f"started it under torchrun, with {ranks} ranks")
