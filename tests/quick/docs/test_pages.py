"""What can be checked of the docs without running a cell. tests/e2e/docs runs their commands."""

import ast
import runpy
import sys
from urllib.parse import urlsplit

import click
import pytest
from support.manual import PAGES, anchors_in, examples_in, links_in, typed_commands_in
from support.paths import REPOSITORY

from repromatrix.cli import group
from repromatrix.matrix.file.load import load_matrix
from repromatrix.results.known_issues import load_known_issues


def examples_of(language):
    examples = []
    for page in PAGES:
        for example in examples_in(page):
            if example.language == language:
                examples.append(pytest.param(example, id=example.place))
    return examples


def test_the_command_reference_is_what_help_prints():
    script = runpy.run_path(str(REPOSITORY / "scripts" / "write_command_reference.py"))
    page = script["PAGE"].read_text(encoding="utf-8")
    assert page == script["reference"](), "run `python scripts/write_command_reference.py`"


@pytest.mark.parametrize("example", examples_of("yaml"))
def test_a_yaml_example_loads(example, tmp_path):
    file_name = example.title or "matrix.yaml"
    file = tmp_path / file_name
    file.write_text(example.text, encoding="utf-8")
    if file.name == "known-issues.yaml":
        load_known_issues(file)
    else:
        assert load_matrix(file, environ={}).cells


@pytest.mark.parametrize("example", examples_of("python"))
def test_a_python_example_parses(example):
    ast.parse(example.text)


@pytest.mark.skipif(sys.platform != "linux", reason="some commands load only on Linux")
@pytest.mark.parametrize("example", examples_of("sh") + examples_of("console"))
def test_the_commands_and_flags_of_an_example_exist(example):
    """This also covers the examples that are not run."""
    for words in typed_commands_in(example):
        if "repromatrix" not in words:
            continue
        name, *arguments = words[words.index("repromatrix") + 1 :]
        command = group.get_command(click.Context(group), name)
        assert command, f"there is no command `{name}`"
        parser = command.make_parser(click.Context(command))
        parser.parse_args(arguments)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_relative_links_of_a_page_lead_somewhere(page):
    for link in links_in(page):
        address = urlsplit(link)
        if address.scheme:
            continue
        target = page.parent / (address.path or page.name)
        assert target.exists(), f"{link} names no file"
        if address.fragment:
            assert address.fragment in anchors_in(target), f"{link} names no heading"
