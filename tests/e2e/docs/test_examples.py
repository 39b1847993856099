"""Follows each page of the docs from top to bottom, in an empty folder."""

import doctest
import os
import sysconfig

import pytest
from support.manual import PAGES, commands_in, examples_in, has_commands
from support.paths import REPOSITORY

TUTORIAL = REPOSITORY / "docs" / "getting-started.md"
PAGES_WITH_COMMANDS = [page for page in PAGES if has_commands(page)]
OTHER_PAGES = [page for page in PAGES_WITH_COMMANDS if page != TUTORIAL]

BASH = ("bash", "-e", "-o", "pipefail", "-c")
READERS_VARIABLES = {
    "PATH": sysconfig.get_path("scripts") + os.pathsep + os.environ["PATH"],
    "CUDA_VISIBLE_DEVICES": "",  # the pages show a host with no GPU
}
# As much of torch as the other pages use. They are about the commands, and the real one takes seconds to import.
SMALL_TORCH = """
float16 = float32 = None
def ones(size, dtype=None, device=None):
    return types.SimpleNamespace(sum=lambda: size)
"""


def test_the_tutorial_finds_its_bug_in_real_torch(real_project):
    assert TUTORIAL in PAGES_WITH_COMMANDS
    follow(TUTORIAL, real_project)


@pytest.mark.parametrize("page", OTHER_PAGES, ids=lambda page: page.name)
def test_the_commands_do_what_the_page_shows(page, cold_project, index):
    index.add_torch("2.3.1", SMALL_TORCH)
    index.add_torch("2.5.1", SMALL_TORCH)
    index.add("einops", "0.8.0")
    follow(page, cold_project)


def follow(page, project):
    for example in examples_in(page):
        if example.title:
            project.write(example.title, example.text)
        elif example.is_run and example.language == "console":
            check_console(project, example)
        elif example.is_run:
            run_in_bash(project, example, example.text)


def check_console(project, example):
    for command in commands_in(example):
        printed = run_in_bash(project, example, command.text)
        shown = without_trailing_space(command.output)
        actual = without_trailing_space(printed.splitlines())
        is_as_shown = doctest.OutputChecker().check_output(shown, actual, doctest.ELLIPSIS)
        assert is_as_shown, f"{example.place} shows\n{shown}\nbut `{command.text}` printed\n{actual}"


def run_in_bash(project, example, script):
    """Check the exit code, and return what a terminal would show: the progress, and then the answer."""
    done = project.call(script, program=BASH, **READERS_VARIABLES)
    printed = done.stderr + done.stdout
    assert done.returncode == example.exit_code, f"{example.place} exited with {done.returncode}\n{printed}"
    return printed


def without_trailing_space(lines):
    return "\n".join(line.rstrip() for line in lines).rstrip()
