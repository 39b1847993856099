import itertools
import operator
import typing

import pytest
from hypothesis import given
from hypothesis import strategies as st

from repromatrix.backends import BACKENDS
from repromatrix.errors import InputError
from repromatrix.incell.observed import ObservedStack
from repromatrix.matrix.axes.gpus import gpu_matches
from repromatrix.matrix.conditions.parse import parse_condition

GPU = {
    "torch": "2.5.1+cu124",
    "build": "cu124",
    "python": "3.10.12",
    "cuda": "12.4",
    "driver": "535.104.05",
    "gpus": "2",
    "gpu": "NVIDIA A100-SXM4-80GB",
    "arch": "sm_80",
    "cublas": "12.4.5",
    "zluda": "false",
    "packages.transformer-engine": "1.10.0",
    "env.MODE": "1.5",
}
CPU = {"torch": "2.10.0+cpu", "gpus": "0"}


@pytest.mark.parametrize(
    ("condition", "on_gpu", "on_cpu"),
    [
        ("torch<=2.5", True, False),
        ("torch>2.5", False, True),
        ("torch=2.1", False, False),
        ("torch>=2.4,<2.6", True, False),
        ("torch=2.3|2.10", False, True),
        ("torch!=2.5|2.6", False, True),
        ("torch<2.3|>2.9", False, True),
        ("torch=2.3..2.6", True, False),
        ("torch<3", True, True),
        ("torch<latest", True, True),
        ("torch=2.5.1+cu124", True, False),
        ("torch=2.5.1+cu118", False, False),
        ("PyTorch-Version == v2.5.1", True, False),
        ("cuda=cu124", True, False),
        ("cuda=12.4.1", True, False),
        ("cuda<13", True, False),
        ("cuda!=11.8", True, True),
        ("cuda=cpu", False, True),
        ("cpu", False, True),
        ("cuda|rocm", True, False),
        ("gpus", True, False),
        ("gpus>=2, driver=535", True, False),
        ("driver<535.104.06", True, False),
        ("gpu=a100", True, False),
        ("gpu=A10", False, False),
        ("gpu=sm80", True, False),
        ("arch>=sm_80", True, False),
        ("gpu>=sm_89", False, False),
        ("cublas<12.5", True, False),
        ("build=cu124", True, False),
        ("zluda", False, False),
        ("zluda=False", True, True),
        ("packages.transformer_engine>=1.9", True, False),
        ("env.MODE=1", False, False),
        ("env.MODE=null", False, True),
        ({"torch": "<2.6", "gpus": 2}, True, False),
        ({"torch": ["2.3", "2.10"]}, False, True),
        ({"driver": ">=530,<540"}, True, False),
        ({"env": {"MODE": None}}, False, True),
        ({"env": {"MODE": "!=null"}}, True, False),
        ({"zluda": True}, False, False),
    ],
)
def test_a_condition_is_judged_on_an_observed_stack(condition, on_gpu, on_cpu):
    parsed = parse_condition(condition, any_field=True)
    assert parsed.holds(GPU) == on_gpu
    assert parsed.holds(CPU) == on_cpu
    assert parse_condition(str(parsed), any_field=True) == parsed


@pytest.mark.parametrize(
    ("condition", "declared", "holds"),
    [
        ("torch>latest", {"torch": "nightly"}, True),
        ("torch>99", {"torch": "latest"}, True),
        ("torch=latest", {"torch": "2.5.1"}, False),
        ("torch=2.5.0", {"torch": "2.5"}, False),
        ("torch>=2.5.1", {"torch": "2.5"}, True),
        ("torch=2.5.1+cu118", {"torch": "2.5.1", "cuda": "11.8"}, True),
        ("driver>=530", {"driver": ">=535"}, True),
        ("driver>=550", {"driver": ">=535"}, False),
        ("driver=535", {"driver": ">=535"}, False),
        ("driver<600", {"driver": ">=535"}, False),
        ({"driver": "525|535"}, {"driver": "525|535"}, True),
        ("gpu", {"gpus": "1"}, True),
        ("gpus<2", {}, False),
        ("cuda=cpu", {"rocm": "6.2", "gpus": "1"}, False),
        ({"env.CONF": "a:1,b:2"}, {"env.CONF": "a:1,b:2"}, True),
    ],
)
def test_a_condition_is_judged_on_declared_values(condition, declared, holds):
    assert parse_condition(condition).holds(declared) is holds


def test_unmet_names_only_the_terms_that_fail():
    condition = parse_condition("torch>=2.4, cuda=11.8|cu121, gpus>=4")
    assert condition.unmet(GPU) == ["cuda=11.8|12.1", "gpus>=4"]
    assert condition.axes == ("torch", "cuda", "gpus")


@pytest.mark.parametrize(
    ("condition", "advice"),
    [
        ("troch>=2", "Did you mean 'torch'?"),
        ("torch=>2.4", "Did you mean '>='?"),
        ("torch~=2.4", "is not an operator"),
        ("torch=2.3,2.4", "write '|'"),
        ({"torch": "2.3,2.4"}, "write '|'"),
        ("torch>=", "lacks a value"),
        ("torch>=2.4 and gpus=1", "Join terms with commas"),
        ("env.A=1 && gpus=1", "Join terms with commas"),
        ("gpu>A100", "not a version"),
        ("rocblas<4", "only needs and known issues"),
        ("pakages.numpy=1", "Did you mean 'packages.numpy'?"),
        (" , ", "empty"),
    ],
)
def test_a_bad_condition_is_refused_with_advice(condition, advice):
    with pytest.raises(InputError) as raised:
        parse_condition(condition)
    assert advice in str(raised.value)


@pytest.mark.parametrize(
    ("wanted", "name", "arch", "matches"),
    [
        ("A10", "NVIDIA A100", "sm_80", False),
        ("A100 80GB", "NVIDIA A100-SXM4-80GB", "sm_80", True),
        ("RTX3090", "NVIDIA GeForce RTX 3090", "sm_86", True),
        ("H100|H200", "NVIDIA H200", None, True),
        ("H200", "NVIDIA GH200", None, False),
        ("sm_9", "NVIDIA H100", "sm_90", False),
        ("gfx90a", None, "gfx90a:sramecc+:xnack-", True),
        ("", "NVIDIA H100", "sm_90", False),
    ],
)
def test_a_gpu_matches_by_whole_words_of_its_name_or_architecture(wanted, name, arch, matches):
    assert gpu_matches(wanted, name, arch) is matches


OPERATORS = {
    "=": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
PART = st.sampled_from([1, 2, 10])


def dotted(parts):
    return ".".join(map(str, parts))


@given(
    axis=st.sampled_from(["driver", "packages.x", "rocblas"]),
    have=st.lists(PART, min_size=3, max_size=3),
    want=st.lists(PART, min_size=1, max_size=3),
)
def test_versions_are_compared_as_far_as_they_were_written(axis, have, want):
    for op, compare in OPERATORS.items():
        written = op + dotted(want)
        condition = parse_condition(axis + written, any_field=True)
        assert condition == parse_condition({axis: written}, any_field=True)
        assert condition.holds({axis: dotted(have)}) == compare(have[: len(want)], want)
        assert condition.holds({}) == (op == "!=")


NAMES = ["torch", "cuda", "gpu", "driver", "env.A", "arch", "rocm", "cpu", ""]
SIGNS = ["=", "!=", "<", ">=", "", "=<"]
VALUES = ["2.5", "12", "sm_90", "nightly", "null", "cpu", "rocm6.1", "2.3..2.6", "2.5+cu118", "é", "..", "", "'"]
PIECES = ["".join(piece) for piece in itertools.product(NAMES, SIGNS, VALUES)]


def parsed_or_none(text):
    try:
        return parse_condition(text, any_field=True)
    except InputError:
        return None


ACCEPTED = [piece for piece in PIECES if parsed_or_none(piece)]


def assert_means_what_it_prints(condition):
    printed = parse_condition(str(condition), any_field=True)
    assert printed.holds(GPU) == condition.holds(GPU)
    assert printed.holds(CPU) == condition.holds(CPU)


def test_any_comparison_is_refused_or_means_what_it_prints():
    assert len(ACCEPTED) > 100
    for text in ACCEPTED:
        assert_means_what_it_prints(parsed_or_none(text))


@given(first=st.sampled_from(ACCEPTED), seconds=st.lists(st.sampled_from(PIECES), min_size=10, max_size=10))
def test_any_two_comparisons_are_refused_or_mean_what_they_print(first, seconds):
    for second, joiner in itertools.product(seconds, ",|"):
        if condition := parsed_or_none(first + joiner + second):
            assert_means_what_it_prints(condition)


def test_a_condition_may_name_every_field_that_the_probe_gives():
    for name, kind in typing.get_type_hints(ObservedStack).items():
        is_text = kind in (str, str | None)
        if is_text and name != "unusable":  # a cell with that one never runs
            assert parse_condition(name, any_field=True).axes == (name,)


def test_a_condition_may_name_any_backend_in_the_registry(monkeypatch):
    with pytest.raises(InputError, match="Write local or docker or apptainer"):
        parse_condition("backend=toy", any_field=True)

    monkeypatch.setitem(BACKENDS, "toy", "nowhere:Toy")
    assert parse_condition("backend=toy", any_field=True).holds({"backend": "toy"})
