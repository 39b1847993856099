"""Writes docs/commands.md from the commands' own --help. A test fails when the page is out of date."""

from __future__ import annotations

from pathlib import Path

import click

from repromatrix.cli import COMMANDS, group

PAGE = Path(__file__).resolve().parents[1] / "docs" / "commands.md"
WIDTH = 100
INTRODUCTION = """\
# Command reference

This page is generated from `--help` by `python scripts/write_command_reference.py`.

Every command takes `-v`, which logs each decision and each command that it runs to standard error. Secrets are masked
in that log, but paths are not. [Results](results.md#exit-codes) lists the exit codes.
"""


def reference() -> str:
    top = click.Context(group, info_name="repromatrix", terminal_width=WIDTH, **group.context_settings)
    sections = [INTRODUCTION, _fenced(top.get_help())]
    for name in COMMANDS:
        command = group.get_command(top, name)
        assert command is not None
        context = click.Context(command, parent=top, info_name=name)
        sections.append(f"## {name}\n")
        sections.append(_fenced(context.get_help()))
    return "\n".join(sections)


def _fenced(text: str) -> str:
    return f"```text\n{text}\n```\n"


if __name__ == "__main__":
    PAGE.write_text(reference(), encoding="utf-8")
