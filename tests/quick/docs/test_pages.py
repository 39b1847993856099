"""What can be checked of the docs without running a cell. tests/e2e/docs runs their commands."""

import ast
import runpy

import pytest
from support.manual import PAGES, examples_in
from support.paths import REPOSITORY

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
