"""Parts the code in a block from the prompts and the output around it."""

from __future__ import annotations

import ast
import re
import textwrap
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, field

from repromatrix.triage.issue.code.document import PROMPT
from repromatrix.triage.issue.code.magics import without_magics
from repromatrix.util.python_names import bound_in, used_in

MOST_OUTPUT_LINES = 300  # among the code, each of which costs a parse
MOST_LINES = 3000

_CONTINUATION = re.compile(r"\s*\.\.\.:?(?: |$)")
_OUT_LABEL = re.compile(r"^Out ?\[\d+\]: ?")
_STARTS_A_TRACEBACK = re.compile(r"Traceback \(most recent call last\)|^-{20,}$")
_LOOKS_LIKE_CODE = re.compile(
    r"\s*(?:(?:import|from|def|class|for|while|if|elif|with|return|assert|del|raise) |(?:else|try|except|finally)\b"
    r"|@\w|print ?[(\"']|[a-z_][\w.]*(?:\[[^]]*\]|, ?\w+)* [-+*/]?= |(?!torch\.Size)[a-z_]\w*(?:\.\w+)+\()"
)
_SCRIPT_IN_A_SHELL = re.compile(
    r"python[\d.]* +(?:- +)?<< ?['\"]?(\w+)['\"]?\n(?P<here>.*?)\n\1$"
    r"|python[\d.]* -c +(['\"])(?P<quoted>(?:(?!python[\d.]* -c ).)*?)\3\s*$",
    re.DOTALL | re.MULTILINE,
)
_A_VALUE = re.compile(r"torch\.(?:Size\(.*\)|\w+)|(?!.*[\])][\[(])(?:[-\d.,e \[\]()]|True|False|None)+")
_REPRS = frozenset({"tensor", "array", "nan", "inf"})  # names that are printed, and that no script defines


@dataclass
class Snippet:
    code: str = ""
    output: list[str] = field(default_factory=list)
    edits: list[str] = field(default_factory=list)
    doubt: str | None = None
    confusion: str | None = None


def parsed(code: str) -> ast.Module | None:
    try:
        return _parse(code)
    except SyntaxError:
        return None


def snippet_of(text: str) -> Snippet:
    """A block that holds no code comes back as output."""
    lines = text.split("\n")
    if len(lines) > MOST_LINES:
        return Snippet(output=lines[:MOST_LINES])
    if script := _SCRIPT_IN_A_SHELL.search(text):
        snippet = _from_script((script["here"] or script["quoted"] or "").split("\n"))
        snippet.output += text[script.end() :].split("\n")
        snippet.edits.append("took the script out of its shell command")
        return snippet
    first_prompt = next((place for place, line in enumerate(lines) if PROMPT.match(line)), len(lines))
    snippet = _from_script(lines[:first_prompt])
    if first_prompt < len(lines):
        if not snippet.code:
            snippet.output.clear()  # Python's banner, or a shell's lines
        _add_transcript(snippet, lines[first_prompt:])
    return snippet


def _add_transcript(snippet: Snippet, lines: Sequence[str]) -> None:
    entries: list[tuple[list[str], list[str]]] = []  # what was typed, and what came back
    for line in lines:
        if prompt := PROMPT.match(line):
            entries.append(([line[prompt.end() :]], []))
        elif not entries[-1][1] and (prompt := _CONTINUATION.match(line)):
            entries[-1][0].append(line[prompt.end() :])
        elif line.strip():
            entries[-1][1].append(_OUT_LABEL.sub("", line))

    statements = []
    for typed, answer in entries:
        statement = without_magics("\n".join(typed), snippet.edits).rstrip()
        statements.append(echoing(statement) if answer else statement)
        snippet.output += answer
    if sum(any(map(_STARTS_A_TRACEBACK.search, answer)) for _, answer in entries) > 1:
        snippet.confusion = "its transcript has several errors, and a script ends at the first"
    snippet.code = "\n".join(filter(None, [snippet.code, *statements]))
    snippet.edits.append("took the code out of a transcript, and printed what it showed")


def echoing(code: str) -> str:
    """Return the code with its last expression printed, as a prompt or a notebook would show it."""
    tree = parsed(code)
    last = tree.body[-1] if tree and tree.body else None
    if not isinstance(last, ast.Expr) or last.col_offset or ast.unparse(last).startswith("print("):
        return code
    lines = code.split("\n")
    lines[last.lineno - 1 : last.end_lineno] = [f"print(repr({ast.unparse(last.value)}))"]
    return "\n".join(lines)


def _from_script(lines: Sequence[str]) -> Snippet:
    traceback_at = next((place for place, line in enumerate(lines) if _STARTS_A_TRACEBACK.search(line)), len(lines))
    snippet = Snippet()
    script = without_magics(textwrap.dedent("\n".join(lines[:traceback_at])), snippet.edits).split("\n")
    if not any(map(_LOOKS_LIKE_CODE.match, script)) and not parsed("\n".join(script)):
        return Snippet(output=list(lines))

    printed = _printed_among(script)
    code = "\n".join(line for place, line in enumerate(script) if place not in printed).strip("\n")
    if not _does_something(code):
        return Snippet(output=list(lines))
    snippet.code = code
    for place in sorted(printed):
        label = script[place - 1] if place and script[place - 1].startswith("#") else None
        snippet.output += filter(None, [label, script[place]])
    snippet.output += lines[traceback_at:]
    if (
        printed
        and "print" not in "".join(script[: min(printed)])
        and any(map(_LOOKS_LIKE_CODE.match, script[min(printed) :]))
    ):
        snippet.doubt = "a line in the middle of the code was not Python, and was dropped"
    if printed or traceback_at < len(lines):
        snippet.edits.append("dropped the output that was pasted among the code")
    return snippet


def _printed_among(lines: Sequence[str]) -> set[int]:
    """Return the places of the lines that are output. Broken code stays, for Python to refuse."""
    printed: set[int] = set()
    while len(printed) < MOST_OUTPUT_LINES:
        try:
            tree = _parse("\n".join("" if place in printed else line for place, line in enumerate(lines)))
        except SyntaxError as error:
            place = min(error.lineno or 1, len(lines)) - 1
            if place in printed or _LOOKS_LIKE_CODE.match(lines[place]):
                break
            printed.add(place)
            continue
        defined, used = bound_in(tree), used_in(tree)
        for statement in tree.body:
            if _is_output(statement, defined) and not bound_in(statement) & used:
                printed.update(range(statement.lineno - 1, statement.end_lineno or 0))
        break
    return printed


def _is_output(statement: ast.stmt, defined: set[str]) -> bool:
    """Much output is valid Python too: `tensor([1., 2.])`, `loss: 0.5`, `1 [10]`."""
    if isinstance(statement, ast.AnnAssign):
        return statement.value is None
    if not isinstance(statement, ast.Expr | ast.Assign):
        return False
    names = used_in(statement)
    if names & _REPRS - defined:
        return True
    if not isinstance(statement, ast.Expr) or isinstance(getattr(statement.value, "value", None), str):
        return False
    return bool(_A_VALUE.fullmatch(ast.unparse(statement)))


def _does_something(code: str) -> bool:
    tree = parsed(code)
    if tree is None:  # broken code counts only if it starts as a script does
        return bool(re.search(r"^(?:import \w|from [\w.]+ import )", code, re.MULTILINE))
    acts = (ast.Call, ast.Import, ast.ImportFrom, ast.FunctionDef, ast.ClassDef, ast.Assert, ast.Attribute)
    return any(isinstance(node, acts) for node in ast.walk(tree))


def _parse(code: str) -> ast.Module:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            tree = ast.parse(code)
            ast.unparse(tree)  # what is nested too deeply for this would break a later step
    except (ValueError, RecursionError, MemoryError) as error:
        raise SyntaxError(str(error)) from error
    return tree
