"""The examples and links in the README and under docs/. docs/development.md says how a page marks its examples."""

import re
import shlex
from dataclasses import dataclass, field
from itertools import pairwise

from markdown_it import MarkdownIt

from support.paths import REPOSITORY

PAGES = [REPOSITORY / "README.md", *sorted(REPOSITORY.glob("docs/*.md"))]
NOT_RUN = "<!-- not run: "
PROMPT = "$ "
NOT_IN_AN_ANCHOR = re.compile(r"[^\w -]")


@dataclass
class Example:
    """One fenced block."""

    place: str  # such as "results.md:12"
    language: str
    text: str
    title: str | None  # the file that it shows
    exit_code: int
    is_run: bool


@dataclass
class Command:
    """A line of a console example, and the output that is shown under it."""

    text: str
    output: list[str] = field(default_factory=list)


def _tokens_of(page):
    return MarkdownIt().parse(page.read_text(encoding="utf-8"))


def examples_in(page):
    examples = []
    is_excused = False
    for token in _tokens_of(page):
        if token.type == "fence":
            examples.append(_example(page, token, is_excused))
        is_excused = token.type == "html_block" and token.content.startswith(NOT_RUN)
    return examples


def has_commands(page):
    return any(example.is_run for example in examples_in(page))


def _example(page, fence, is_excused):
    line_index, _ = fence.map
    place = f"{page.name}:{line_index + 1}"
    assert fence.info, f"{place} names no language"
    language, *words = shlex.split(fence.info)
    options = dict(word.split("=") for word in words)
    return Example(
        place=place,
        language=language,
        text=fence.content,
        title=options.get("title"),
        exit_code=int(options.get("exit", 0)),
        is_run=language in ("sh", "console") and not is_excused,
    )


def commands_in(console_example):
    commands = []
    for line in console_example.text.splitlines():
        if line.startswith(PROMPT):
            commands.append(Command(line.removeprefix(PROMPT)))
        else:
            commands[-1].output.append(line)
    return commands


def typed_commands_in(example):
    """Return the words of each command in an `sh` or a `console` example."""
    commands = []
    for line in _typed_lines_in(example):
        for command in line.split(" && "):
            commands.append(shlex.split(command, comments=True))
    return commands


def _typed_lines_in(example):
    if example.language == "console":
        return [command.text for command in commands_in(example)]
    without_continuations = example.text.replace("\\\n", " ")
    return without_continuations.splitlines()


def links_in(page):
    links = []
    for token in _tokens_of(page):
        for child in token.children or ():
            if child.type == "link_open":
                links.append(child.attrs["href"])
            elif child.type == "image":
                links.append(child.attrs["src"])
    return links


def anchors_in(page):
    """Return the names by which GitHub links to a page's headings."""
    anchors = []
    for token, following in pairwise(_tokens_of(page)):
        if token.type == "heading_open":
            words = NOT_IN_AN_ANCHOR.sub("", following.content.lower())
            anchors.append(words.replace(" ", "-"))
    return anchors
