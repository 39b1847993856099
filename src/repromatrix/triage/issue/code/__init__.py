"""Finds the program in an issue."""

from __future__ import annotations

import ast
import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from repromatrix.triage.issue.code.document import Block, Document
from repromatrix.triage.issue.code.obvious_imports import import_for
from repromatrix.triage.issue.code.snippets import Snippet, parsed, snippet_of
from repromatrix.triage.issue.code.stance import is_a_cure
from repromatrix.util.python_names import bound_in, undefined_in

MOST_BLOCKS = 60

_ENVIRONMENT = re.compile(
    r"^(?:Collecting environment information|PyTorch version:|Package +Version$|\[pip3?\] )", re.MULTILINE
)
_FILE_NAME = re.compile(r"[\w./-]+\.(?:pt|pt2|pth|ckpt|pkl|bin|onnx|safetensors|npy|npz|json)")


@dataclass
class Program:
    code: str = ""
    edits: list[str] = field(default_factory=list)
    pasted: list[Block] = field(default_factory=list)  # what the reporter says that it prints, or should
    doubts: list[str] = field(default_factory=list)  # why a run that goes well may not have tried the fault
    confusion: str | None = None  # why no run proves anything
    obstacle: str | None = None  # why it cannot be run at all
    wants_a_gpu: bool = False  # as it was written


def find_program(document: Document) -> Program:
    """Join the blocks that make up the repro, in their order. A workaround or an excerpt of a library is left out."""
    program = Program()
    blocks = list(document.blocks[:MOST_BLOCKS])
    if not any(snippet_of(block.text).code for block in blocks):
        blocks = [*_one_liners_in(document), *blocks]
    parts: list[str] = []
    defined: set[str] = set()
    cures: list[str] = []
    left_out = ""
    fallback = None
    follows_a_workaround = False
    for number, block in enumerate(blocks, start=1):
        if _ENVIRONMENT.search(block.text):
            continue
        snippet = snippet_of(block.text)
        if snippet.code:
            follows_a_workaround = _is_a_workaround(block)
            if follows_a_workaround:
                cures.append(snippet.code)
            elif cures and not parts and _goes_on_from(snippet, _names_in(cures[-1])):  # "This works, but then..."
                parts.append(cures.pop())
                defined |= _names_in(parts[-1])
                program.edits = [edit for edit in program.edits if edit != left_out]
            if follows_a_workaround or not _can_follow(snippet, defined, is_first=not parts):
                fallback = fallback or (snippet, block)
                left_out = f"left out block {number}, as a workaround or a fragment"
                program.edits.append(left_out)
                if parts and not follows_a_workaround and _goes_on_from(snippet, defined):
                    program.doubts.append(f"block {number} uses names that the text does not define")
                continue
            parts.append(snippet.code)
            defined |= _names_in(snippet.code)
        if not follows_a_workaround:
            _take_notes(program, snippet, block)

    if not parts and fallback:  # better that Python says what it lacks
        program.edits.clear()
        parts.append(fallback[0].code)
        _take_notes(program, *fallback)
    if not parts:
        program.obstacle = "the text holds no Python code"
    if len(parts) > 1:
        program.edits.append(f"joined {len(parts)} blocks into one script")
        if _hand_over_a_file(parts):
            program.doubts.append("one block reads a file that another writes, perhaps with another release")
        if _start_anew(parts):
            program.doubts.append("its blocks may be separate scripts, of which one undoes another")
    program.code = "\n\n".join(parts) + "\n"
    return program


def _take_notes(program: Program, snippet: Snippet, block: Block) -> None:
    program.edits += snippet.edits
    program.doubts += filter(None, [snippet.doubt])
    program.confusion = program.confusion or snippet.confusion
    if any(line.strip() for line in snippet.output):
        intro = "" if snippet.code else block.intro  # that introduced the code
        program.pasted.append(Block("\n".join(snippet.output), intro, block.heading))


def _is_a_workaround(block: Block) -> bool:
    return is_a_cure(block.intro) or (block.heading.startswith("##") and is_a_cure(block.heading))


def _one_liners_in(document: Document) -> list[Block]:
    """Return the first call in the prose that can run by itself."""
    for span in re.findall(r"`([^`\n]{1,400}\))`", document.prose):
        tree = parsed(span)
        if (
            tree
            and undefined_in(tree)
            and all(map(import_for, undefined_in(tree)))
            and span.startswith(("torch.", "np."))
        ):
            return [Block(span, "", "")]
    return []


def _names_in(code: str) -> set[str]:
    return bound_in(parsed(code) or ast.Pass())


def _start_anew(parts: Sequence[str]) -> bool:
    """Whether a later block imports or defines what an earlier one did, as a script of its own would."""
    openings = (ast.Import, ast.FunctionDef, ast.ClassDef)
    names: list[str] = []
    for tree in filter(None, map(parsed, parts)):
        statements = [statement for statement in tree.body if isinstance(statement, openings)]
        names += {getattr(statement, "name", None) or ast.unparse(statement) for statement in statements}
    return len(names) > len(set(names))


def _can_follow(snippet: Snippet, defined: set[str], *, is_first: bool) -> bool:
    tree = parsed(snippet.code)
    if tree is None:
        return is_first
    if any(isinstance(statement, ast.Return) for statement in tree.body):
        return False
    has_imports = any(isinstance(statement, ast.Import | ast.ImportFrom) for statement in tree.body)
    return has_imports or all(name in defined or import_for(name) for name in undefined_in(tree))


def _goes_on_from(snippet: Snippet, defined: set[str]) -> bool:
    tree = parsed(snippet.code)
    if tree is None or any(isinstance(statement, ast.Return) for statement in tree.body):
        return False
    return any(name in defined and not import_for(name) for name in undefined_in(tree))


def _hand_over_a_file(parts: Sequence[str]) -> bool:
    names = [set(_FILE_NAME.findall(part)) for part in parts]
    return sum(map(len, names)) > len(set().union(*names))
