"""What release 0725400 did, as recorded in samples/released, and the means to ask today's code the same questions.

Everything here goes through the command line, so that it holds however the private modules change.
"""

import codecs
import html
import json
import os
import tempfile
from pathlib import Path
from typing import NamedTuple

import yaml
from click.testing import CliRunner

from repromatrix.cli import invoke
from support.paths import SAMPLES_FOLDER

RELEASED = SAMPLES_FOLDER / "released"
_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
# The keys of these maps are the user's or the host's names, not ours.
_OPEN_MAPS = ("known_issues", "declared", "packages", "env", "libraries", "providers", "fingerprints", "library_path")


def recorded(name):
    return yaml.load((RELEASED / f"{name}.yaml").read_bytes(), _LOADER)


class Answer(NamedTuple):
    exit_code: int
    output: str
    errors: str

    def json(self):
        assert self.output, self.errors
        return json.loads(self.output)


def call(*arguments, stdin=b"", **variables):
    """Run a command line in this process, with no REPROMATRIX_ variables but those given."""
    cleared = {name: None for name in os.environ if name.startswith("REPROMATRIX_")}
    with CliRunner().isolation(input=stdin, env=cleared | variables) as (output, errors, _):
        exit_code = invoke([str(argument) for argument in arguments])
        return Answer(exit_code, output.getvalue().decode(), errors.getvalue().decode())


def planned_run(matrix, *arguments, **variables):
    """Write matrix.yaml here, and return the run that `plan --format github` stores. It does not depend on the host."""
    Path("matrix.yaml").write_bytes(matrix if isinstance(matrix, bytes) else matrix.encode())
    results = tempfile.mkdtemp(dir=".")
    answer = call("plan", "--format", "github", "--results", results, *arguments, **variables)
    assert answer.exit_code == 0, answer.errors
    return call("report", "--results", results, "--format", "json").json()


def cells_of(matrix):
    """Return each cell's declared axes by its id, in the matrix's order."""
    return {cell["id"]: cell["declared"] for cell in planned_run(matrix)["cells"]}


def routed_ids(*arguments):
    """Return the sorted ids of the cells in matrix.yaml that `plan --format github` gives to a runner."""
    ids = []
    for job in call("plan", "--format", "github", *arguments).json()["include"]:
        ids += job["cells"].split(",")
    return sorted(ids)


def key_paths(document, prefix=""):
    """Return every key of a JSON document, as in "cells[].observed.torch"."""
    paths = set()
    if isinstance(document, list):
        for item in document:
            paths |= key_paths(item, f"{prefix}[]")
    elif isinstance(document, dict):
        is_open = prefix.rpartition(".")[2] in _OPEN_MAPS
        for key, value in document.items():
            path = f"{prefix}.{'*' if is_open else key}".lstrip(".")
            paths.add(path)
            paths |= key_paths(value, path)
    return paths


def only_keys_of(expected, document):
    """Return the part of a map that was there to record, since keys may be added."""
    return {key: document.get(key, "<missing>") for key in expected}


ENCODINGS = {
    "utf-8": lambda text: text.encode("utf-8"),
    "utf-8 with a mark": lambda text: text.encode("utf-8-sig"),
    "utf-8 with two marks": lambda text: codecs.BOM_UTF8 + text.encode("utf-8-sig"),
    "utf-16-le": lambda text: text.encode("utf-16-le"),
    "utf-16-be": lambda text: text.encode("utf-16-be"),
    "utf-16-le with a mark": lambda text: codecs.BOM_UTF16_LE + text.encode("utf-16-le"),
    "utf-16-be with a mark": lambda text: codecs.BOM_UTF16_BE + text.encode("utf-16-be"),
    "utf-32-le with a mark": lambda text: codecs.BOM_UTF32_LE + text.encode("utf-32-le"),
    "utf-32-be with a mark": lambda text: codecs.BOM_UTF32_BE + text.encode("utf-32-be"),
    "cp1252": lambda text: text.encode("cp1252", "replace"),
    "gbk": lambda text: text.encode("gbk", "replace"),
    "shift-jis": lambda text: text.encode("shift-jis", "replace"),
}
# Ways in which a paste is damaged on its way. A damaged matrix is refused instead.
DAMAGED_ENCODINGS = {
    "utf-32-le": lambda text: text.encode("utf-32-le"),
    "utf-32-be": lambda text: text.encode("utf-32-be"),
    "utf-16 cut inside a character": lambda text: f"{text}\n\n".encode("utf-16")[:-1],
    "utf-16 appended to utf-8": lambda text: b"my notes\n" * 600 + text.encode("utf-16-le"),
    "utf-8 with stray bytes": lambda text: b"\xff\x81 hello\n" + text.encode() + b"\n\xc3",
    "utf-8 padded with NULs": lambda text: text.encode() + b"\0" * 512,
}
LINE_ENDINGS = {"LF": "\n", "CRLF": "\r\n", "CR": "\r", "NEL": "\x85", "LS": "\u2028", "PS": "\u2029"}


def _each_line(before, after=""):
    return lambda text: "".join(f"{before}{line}{after}\n" for line in text.splitlines())


def _replacing(old, new):
    return lambda text: text.replace(old, new)


MARKUP = {
    "CRLF": _replacing("\n", "\r\n"),
    "CR": _replacing("\n", "\r"),
    "quoted twice": _each_line("> > "),
    "commented out": _each_line("# "),
    "bullets": _each_line("* "),
    "numbered": _each_line("1. "),
    "ticked": _each_line("- [x] "),
    "indented": _each_line("\t  "),
    "in backticks": _each_line("`", "`"),
    "a CI log": _each_line("2025-01-02T03:04:05.678Z "),
    "coloured": _each_line("\x1b[1;32m", "\x1b[0m"),
    "HTML list": _each_line("<li><code>", "</code></li>"),
    "HTML escaped": lambda text: html.escape(text).replace("\n", "<br>"),
    "HTML entities": lambda text: text.replace(" ", "&nbsp;").replace("+", "&#43;"),
    "folded and fenced": lambda text: f"<details><summary>env</summary>\n\n```text\n{text}\n```\n</details>",
    "after a template's comment": lambda text: f"<!-- PyTorch version: 1.0.0\nPython version: 2.7 -->\n{text}",
    "in an API's JSON": lambda text: json.dumps({"body": text.replace("\n", "\r\n")}),
    "lines joined by spaces": _replacing("\n", " "),
    "lines run together": _replacing("\n", ""),
    "non-breaking spaces": _replacing(" ", "\u00a0"),
    "zero-width spaces": _replacing(" ", " \u200b"),
    "full-width colons": _replacing(": ", "\uff1a"),
    "aligned colons": _replacing(": ", "      : "),
    "bold labels": _replacing("PyTorch version:", "**PyTorch version:**"),
    "Markdown escapes": lambda text: text.replace("_", "\\_").replace("+", "\\+").replace("[", "\\["),
}
