import operator
import random

import pytest

from repromatrix.errors import InputError
from repromatrix.incell import probe
from repromatrix.matrix.conditions.compare import gpu_matches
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
def test_on_an_observed_stack(condition, on_gpu, on_cpu):
    parsed = parse_condition(condition, any_field=True)
    assert (parsed.holds(GPU), parsed.holds(CPU)) == (on_gpu, on_cpu)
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
def test_on_declared_values(condition, declared, holds):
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
def test_refused(condition, advice):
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
def test_gpu_words(wanted, name, arch, matches):
    assert gpu_matches(wanted, name, arch) is matches


def test_any_comparison_is_that_of_the_written_parts():
    rng = random.Random(2)
    operators = {"=": "eq", "!=": "ne", "<": "lt", "<=": "le", ">": "gt", ">=": "ge"}
    for _ in range(500):
        have = [rng.choice([1, 2, 10]) for _ in range(3)]
        want = [rng.choice([1, 2, 10]) for _ in range(rng.randint(1, 3))]
        axis = rng.choice(["driver", "packages.x", "rocblas"])
        for op, name in operators.items():
            written = op + ".".join(map(str, want))
            condition = parse_condition(axis + written, any_field=True)
            assert condition == parse_condition({axis: written}, any_field=True)
            assert condition.holds({axis: ".".join(map(str, have))}) == getattr(operator, name)(have[: len(want)], want)
            assert condition.holds({}) == (op == "!=")


def test_any_text_is_refused_or_means_what_it_prints():
    rng = random.Random(3)
    axes = ["torch", "cuda", "gpu", "driver", "env.A", "arch", "rocm", "cpu", ""]
    operators = ["=", "!=", "<", ">=", "", "=<"]
    values = ["2.5", "12", "sm_90", "nightly", "null", "cpu", "rocm6.1", "2.3..2.6", "2.5+cu118", "é", "..", "", "'"]
    accepted = 0
    for _ in range(4000):
        pieces = [rng.choice(axes) + rng.choice(operators) + rng.choice(values) for _ in range(rng.randint(1, 2))]
        try:
            condition = parse_condition(rng.choice(",|").join(pieces), any_field=True)
        except InputError:
            continue
        again = parse_condition(str(condition), any_field=True)
        assert [again.holds(GPU), again.holds(CPU)] == [condition.holds(GPU), condition.holds(CPU)]
        accepted += 1
    assert accepted > 100


def test_a_condition_may_name_every_field_that_the_probe_gives():
    given = {*probe._UNKNOWN_UNTIL_SEEN} - {"unusable"}  # a cell with that one never runs
    assert {parse_condition(name, any_field=True).axes[0] for name in given} == given
