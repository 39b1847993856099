import pytest

from repromatrix.backends.dockerfile import read_dockerfile


@pytest.fixture
def parse(tmp_path):
    def write_and_read(text, **build_arguments):
        path = tmp_path / "Dockerfile"
        path.write_text(text, encoding="utf-8")
        return read_dockerfile(path, build_arguments)

    return write_and_read


@pytest.mark.parametrize(
    ("text", "parents"),
    [
        ("FROM ubuntu", ["ubuntu"]),
        ("\ufeff  from --platform=linux/amd64 ubuntu", ["ubuntu"]),
        ("# FROM debian\nFROM scratch", []),
        ("ARG UNSET\nFROM $UNSET", []),
        ("FROM gcc AS builder\nFROM ubuntu", ["ubuntu"]),
        ("FROM gcc AS Builder\nFROM builder\nFROM ubuntu\nCOPY --from=1 a b", ["ubuntu", "gcc"]),
        ("ARG KIND=cpu\nFROM rocm AS for-gpu\nFROM debian AS for-cpu\nFROM for-$KIND", ["debian"]),
        ("FROM debian AS debian\nCOPY --link --from=uv:1 /uv /bin", ["debian", "uv:1"]),
        ("FROM debian\nRUN \\\n # why\n --mount=type=bind,from=gcc,target=/x tool --from=y", ["debian", "gcc"]),
        ("FROM debian\nRUN python -c ' \\\n  from torch import nn'", ["debian"]),
        ("# escape=`\nFROM `\n debian", ["debian"]),
        ("FROM debian\nRUN python <<'A' <<-B\nfrom torch import nn\nA\nfrom os import sep\n\tB", ["debian"]),
        ("FROM gcc\nRUN echo $((1 << 2))\nFROM debian", ["debian"]),
        ("ARG A=1 B\nFROM gcc\nARG B=2\nFROM debian:${A:+12}${B:+-slim}", ["debian:12"]),
        ("ARG TAG=12.1\nFROM debian:${TAG%.*}", ["debian:${TAG%.*}"]),
        ('ARG MINOR="3.11"\nARG TAG=$MINOR-slim\nFROM python:${TAG}', ["python:3.11-slim"]),
        ("ARG TAG\nFROM ubuntu:${TAG:-22.04}", ["ubuntu:22.04"]),
    ],
)
def test_the_parents_are_the_images_that_a_build_would_pull(parse, text, parents):
    assert parse(text).parents == parents


def test_a_build_argument_replaces_the_default_only_where_it_is_declared(parse):
    dockerfile = parse("ARG PYTHON=3.11\nFROM python:$PYTHON$TORCH", PYTHON="3.9", TORCH="2.5.1")
    assert dockerfile.parents == ["python:3.9"]


@pytest.mark.parametrize(
    ("text", "is_alias"),
    [
        ("# Python alone\nARG PYTHON=3.11\nFROM python:$PYTHON", True),
        ("FROM ubuntu\nRUN true", False),
        ("FROM ubuntu\nFROM debian\nCOPY --from=0 a b", False),
        ("FROM scratch", False),
    ],
)
def test_an_alias_names_one_image_and_adds_nothing(parse, text, is_alias):
    assert parse(text).is_alias == is_alias


def test_only_a_syntax_line_at_the_top_names_a_frontend(parse):
    dockerfile = parse("# check=skip=all\n#Syntax = docker/dockerfile:1\nFROM debian")
    assert dockerfile.frontend == "docker/dockerfile:1"
    assert dockerfile.without_frontend() == "# check=skip=all\nFROM debian"
    assert parse("# A comment\n# syntax=docker/dockerfile:1\nFROM debian").frontend is None
