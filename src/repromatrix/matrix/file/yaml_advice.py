"""Turns an error of the YAML parser into the line at fault and what was probably meant."""

from __future__ import annotations

import re

import yaml

from repromatrix.errors import InputError

MAX_DEPTH = 32
INVISIBLE_SPACES = "\u00a0\u2007\u202f\u3000\u200b\u2060\ufeff"

REPLACE_INVISIBLE = "This line has a non-breaking or invisible space. Replace it with a plain one."
QUOTE_BOUND = 'Put a value that starts with > or ! in quotes: ">=535".'
TOO_DEEP = f"This is nested deeper than the limit of {MAX_DEPTH} levels. Check the brackets."
_ADD_SPACE = "Put a space after ':'."
_CLOSE_IT = "Close the bracket or quote that opens here, and put a comma between items."
_CHECK_IT = "Check its indentation, its quotes, and that each key ends in ': '."

_SEARCHED_CHARACTERS = 400  # of a line, since some of the patterns are quadratic
_VALUE_START = r"(: |- |[\[,] ?)"
_NO_SPACE = r"^\s*(- )?[\w.-]+:[^\s/]"  # cuda:12.4
# A pattern in the line that YAML refused, and its advice. The first match wins. They are compiled only after an error.
_ADVICE = {
    r"^(<{7}|={7}|>{7})": "This is left from a merge conflict. Resolve it.",
    r"^```": "Delete the Markdown fence.",
    r"\t": "This line has a tab, and YAML takes only spaces. Replace it.",
    f"[{INVISIBLE_SPACES}]": REPLACE_INVISIBLE,
    r"\$\{\{": "Only GitHub can read a ${{ }} expression. Write its value.",
    # env: {A: ${B}}
    r"[\[{].*(?<![\"'])\$\{": "Inside [ ] or { }, put a value with ${VAR} in quotes.",
    # driver: >=535
    _VALUE_START + r"[>!]=?[0-9]": QUOTE_BOUND,
    # match: "\d+"
    r'"[^"]*\\[^"]*"': "In double quotes a backslash is an escape. Use single quotes.",
    # repro: *.py
    _VALUE_START + r"[*@`%]": "Put a value that starts with * @ ` or % in quotes.",
    # match: RuntimeError: no
    r"^[^\[{#]*: [^\[{#]*: ": "Put a value that holds ': ' in quotes, and each key on a line of its own.",
    _NO_SPACE: _ADD_SPACE,
    # timeout = 60
    r"^\s*(- )?[\w.-]+\s*=": "Write 'key: value', not 'key = value'.",
}


def syntax_error(error: yaml.MarkedYAMLError, lines: list[str]) -> InputError:
    noticed_at = error.problem_mark.line if error.problem_mark else 0
    noticed_at = min(noticed_at, _last_written_line(lines))
    if "nesting depth" in (error.problem or ""):  # libyaml looks ahead, and may meet its own limit before ours
        return InputError(TOO_DEEP, line=noticed_at + 1)
    index, advice = _diagnose(error, lines, noticed_at)
    return InputError(f"This is not valid YAML ({error.problem}). {advice}", line=index + 1)


def _last_written_line(lines: list[str]) -> int:
    written = [index for index, line in enumerate(lines) if line]
    return max(written, default=0)


def _diagnose(error: yaml.MarkedYAMLError, lines: list[str], noticed_at: int) -> tuple[int, str]:
    """Return the index of the line at fault, and the advice for it."""
    context = error.context or ""
    began_at = noticed_at
    if error.context_mark:
        began_at = min(error.context_mark.line, noticed_at)
    # YAML notices a line that has no ': ' only on the next one.
    index = began_at if "simple key" in context else noticed_at

    line = lines[index][:_SEARCHED_CHARACTERS]
    for pattern, advice in _ADVICE.items():
        if re.search(pattern, line):
            return index, advice
    if "flow" in context or "quoted" in context:
        return began_at, _CLOSE_IT
    if index > 0 and re.search(_NO_SPACE, lines[index - 1]):
        return index - 1, _ADD_SPACE
    return index, _CHECK_IT
