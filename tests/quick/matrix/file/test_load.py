import codecs
import re

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st
from support.matrix_text import ids, load, refusal
from support.paths import REPOSITORY

from repromatrix.errors import InputError
from repromatrix.matrix.file import yaml_file
from repromatrix.matrix.file.load import load_matrix

CLEAN = "timeout: 60  # café\nmatrix:\n  - torch: [2.10, 2.5.1]\n    cuda: 12.4\n  - torch: 2.10\n"
START = "matrix:\n  torch: 2.5.1\n"


@pytest.fixture(params=["default", "without libyaml"])
def either_parser(request, monkeypatch):
    if request.param != "default":
        monkeypatch.setattr(yaml_file, "_LOADER", yaml.BaseLoader)


@pytest.mark.usefixtures("either_parser")
@pytest.mark.parametrize(
    "content",
    [
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.encode("utf-16-le"),
        CLEAN.encode("utf-16-be"),
        CLEAN.encode("utf-32"),
        CLEAN.encode("cp1252"),
        codecs.BOM_UTF16_BE + CLEAN.replace("\n", "\r\n").encode("utf-16-be"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", " \t\n"),
        CLEAN.upper(),
        f"---\n{CLEAN}...\n",
        '{"timeout": 60, "matrix": [{"torch": [2.10, "2.5.1"], "cuda": 12.4}, {"torch": 2.10}]}',
        "x-old: &old {torch: 2.10}\ntimeout: 60\nmatrix: [{<<: *old, torch: [2.10, 2.5.1], cuda: 12.4}, *old]",
        ".a: &a {torch: [2.10, 2.5.1]}\n.b: &b {torch: 1.0, cuda: 12.4}\ntimeout: 1m\n"
        "matrix: [{<<: [*a, *b]}, {torch: !!str 2.10}]",
    ],
    ids=lambda content: ascii(content)[:24],
)
def test_another_encoding_or_spelling_means_the_same_as_the_clean_file(tmp_path, content):
    matrix = load(tmp_path, content)
    assert [cell.id for cell in matrix.cells] == ["torch2.10-cu124", "torch2.5.1-cu124", "torch2.10-cpu"]
    assert matrix.settings.timeout == 60


@pytest.mark.usefixtures("either_parser")
@pytest.mark.parametrize(
    ("rest", "line", "words"),
    [
        ("\tcuda: 12.4", 3, "has a tab"),
        ("  cuda:12.4\n  gpus: 1", 3, "space after ':'"),
        ("  cuda: [12.4\n  gpus: 1", 3, "Close the bracket"),
        ("  driver: >=535", 3, "in quotes"),
        ("  driver: !=535", 3, "in quotes"),
        ("  exclude:\n    - gpus: >1", 4, "in quotes"),
        ("  env: {A: x,y}", 3, "'y' has no value"),
        ("  env: {A: ${B}}", 3, "in quotes"),
        ("  env: {A: \u201cx\u201d}", 3, "curly quotes"),
        ("\u00a0\u00a0cuda: 12.4", 3, "non-breaking"),
        ("  cuda:\n    - 12.4\n    -\n", 5, "Nothing follows"),
        ("install:\n  numpy\n  scipy", 4, "runs on"),
        ("  torch: 2.6", 3, "repeated (first on line 2)"),
        ("---\nmatrix: {}", 3, "second document"),
        ("  cuda: &a [*a]", 3, "No anchor"),
        ("<<<<<<< HEAD\n", 3, "merge conflict"),
        ("  cuda: " + "[" * 100_000, 3, "limit of 32"),
    ],
    ids=lambda value: ascii(value)[:24],
)
def test_yaml_that_would_be_misread_is_refused_with_its_line_and_advice(tmp_path, rest, line, words):
    error = refusal(tmp_path, START + rest)
    assert words in error.cause
    assert error.line == line


@pytest.mark.parametrize(
    ("rest", "line", "words"),
    [
        ("  Torch-Version: 2.6", 3, "repeated (first on line 2)"),
        ("  cdua: 12.4", 3, "Did you mean 'cuda'?"),
        ("  exlude: []", 3, "Did you mean 'exclude'?"),
        ("timeuot: 5", 3, "Did you mean 'timeout'?"),
        ("  os: [widnows]", 3, "windows"),
        ("  include:\n    - torchvision-version: 0.20", 4, "packages: {torchvision"),
        ("  cxx11_abi: [TRUE]", 3, "under 'env'"),
        ("  timeout: 5", 3, "is a setting"),
        ("cuda: 12.4", 3, "under 'matrix:'"),
        ("strategy: {}", 3, "GitHub workflow"),
        ("  cuda: ${{ inputs.cuda }}", 3, "GitHub Actions expression"),
        ("  python:\n    - 3.9\n    - '3.1'", 5, "Did you mean '3.10'?"),
        ("  python: 3.12..3.9", 3, "Did you mean '3.9..3.12'?"),
        ("  python:", 3, "has no value"),
        ("  cuda: []", 3, "is empty"),
        ("  cuda: 11.8, 12.4", 3, "[11.8, 12.4]"),
        ("  cuda: 12,4", 3, "Did you mean '12.4'?"),
        ("  rocm: 62", 3, "Did you mean '6.2'?"),
        ("  cuda: 118\n  cuda_version: 12.8.1", 4, "repeated"),
        ("  cuda: 12.4\n  rocm: 6.2", 2, "both cuda 12.4 and rocm 6.2"),
        ("  include:\n    - {torch: 2.5.1+cu118, cuda: 12.4}", 4, "both cuda 12.4 and cuda 11.8"),
        ("  include:\n    - {torch: 2.5.1+cpu, cuda: 12.4}", 4, "both a CPU cell"),
        ("  include:\n    - {cuda: [11.8, 12.4]}", 4, "one value"),
        ("  cuda: 12.4\n  gpus: 0", 2, "cuda: cpu"),
        ("  gpu: 2", 3, "write 'gpus'"),
        ("  gpus: -1", 3, "how many GPUs"),
        ("  packages: [numpy]", 3, "'install'"),
        ("  packages: {numpy: '<2'}", 3, "'install'"),
        ("  packages: {torch: 2.6}", 3, "axis of its own"),
        ("  env: {A-B: 1}", 3, "environment variable"),
        ("  interpreter: $SITE/bin/python", 3, "Did you mean '${SITE}'?"),
        ("  interpreter: a\n  image: b", 2, "not both"),
        ("  name: my cell", 3, "Did you mean 'my-cell'?"),
        ("  gpus: [1, 2]\n  name: x", 2, "single cell"),
        ("  exclude:\n    - gpus: 1\n      troch: 2.5", 5, "Did you mean 'torch'?"),
        ("  env: {MODE: 1}\n  exclude: [env.MOED=1]", 4, "Did you mean 'env.MODE'?"),
        ("  exclude: [torch=2.5]", 2, "removes every cell"),
    ],
)
def test_a_wrong_matrix_gets_its_line_and_the_likely_intent(tmp_path, rest, line, words):
    error = refusal(tmp_path, START + rest)
    assert words in error.cause
    assert error.line == line


@pytest.mark.parametrize("ending", ["", "\n"], ids=["odd length", "even length"])
def test_a_value_that_is_not_utf8_is_refused(tmp_path, ending):
    text = START + "  interpreter: /café/python" + ending
    error = refusal(tmp_path, text.encode("cp1252"))
    assert "UTF-8" in error.cause
    assert error.line == 3


def chain_of_anchors(length, aliases_in_each):
    """Return YAML in which each anchor is a list of aliases of the one before."""
    lines = ["x-0: &a0 [1]"]
    for number in range(1, length + 1):
        aliases = ", ".join([f"*a{number - 1}"] * aliases_in_each)
        lines.append(f"x-{number}: &a{number} [{aliases}]")
    return "\n".join(lines)


def many_variables(count, values):
    lines = [f"    A{number}: {values}\n" for number in range(count)]
    return "matrix:\n  env:\n" + "".join(lines)


@pytest.mark.parametrize(
    ("content", "limit"),
    [
        ("#" * (yaml_file.MAX_BYTES + 1), "4 MiB"),
        (chain_of_anchors(20, aliases_in_each=9), "1,000,000"),
        (chain_of_anchors(2000, aliases_in_each=1), "32 levels"),
        (many_variables(60, "[1, 2, 3]"), "100,000"),
        ("matrix:\n" + "- {torch: 2.0..2.99, python: 3.3..3.99}\n" * 11, "100,000"),
        (many_variables(101, "1"), "limit is 100."),
        (START + "  exclude:\n" + "  - gpus=2\n" * 1001, "1,000 rules"),
        (START + "  image: " + "x" * 5000, "4,096"),
    ],
    ids=["size", "aliases", "nested aliases", "product", "blocks", "axes", "excludes", "value"],
)
def test_a_file_over_a_limit_is_refused_with_that_limit(tmp_path, content, limit):
    assert limit in refusal(tmp_path, content).cause


def test_a_missing_file_names_its_neighbour(tmp_path):
    (tmp_path / "matrix.yml").write_text(START)
    with pytest.raises(InputError, match=r"Did you mean 'matrix\.yml'"):
        load_matrix(tmp_path / "matrix.yaml", {}, {})


WHOLE = "mounts: [a:/b]\nrunners: [{name: a, gpus: 1}]\n" + CLEAN + "    env: {A: [~, 1]}\n    exclude: [env.A=1]\n"
DAMAGE = [*"[]{}:,-#&*!|>'\"?%\t\n \0é", "", "<<", "null", "\n- "]


def test_a_damaged_file_loads_or_is_refused_with_a_line(tmp_path):
    endings = set()

    @settings(max_examples=500)
    @given(start=st.integers(0, len(WHOLE) - 1), deleted=st.integers(0, 3), inserted=st.sampled_from(DAMAGE))
    def load_damaged(start, deleted, inserted):
        damaged = WHOLE[:start] + inserted + WHOLE[start + deleted :]
        try:
            assert ids(tmp_path, damaged)
            endings.add("loaded")
        except InputError as error:
            assert error.file, error
            assert error.line, error
            endings.add("refused")

    load_damaged()
    assert endings == {"loaded", "refused"}


def test_the_examples_in_the_manual_load(tmp_path):
    manual = (REPOSITORY / "docs" / "matrix.md").read_text()
    yaml_blocks = re.findall(r"```yaml\n(.*?)```", manual, re.DOTALL)
    examples = [text for text in yaml_blocks if "matrix:" in text]
    cell_counts = [len(ids(tmp_path, example)) for example in examples]
    assert cell_counts == [30, 3, 4, 2]
