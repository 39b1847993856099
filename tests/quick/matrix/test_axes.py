import random
import re

import pytest

from repromatrix.errors import CellUnavailable
from repromatrix.matrix.ids import identity
from repromatrix.matrix.normalise import make_cell
from repromatrix.matrix.variables import expand_variables

CU118 = {"torch": "2.5.1", "cuda": "11.8", "gpus": "1"}


@pytest.mark.parametrize(
    ("written", "declared"),
    [
        *(
            ({"torch": "2.5.1", "cuda": cuda}, CU118)
            for cuda in ("11.8", "cu118", "118", "11.8.0", "CU118", "cuda11.8")
        ),
        *(({key: "v2.5.1+cu118"}, CU118) for key in ("pytorch", "Torch-Version", "torch_version", "pytorch-version")),
        ({"torch": "2.5.1+cu118", "cuda": "11.8.0", "gpus": "1", "rocm": ""}, CU118),
        ({"torch": "2.5.1+cpu", "gpus": "2"}, {"torch": "2.5.1"}),
        ({"torch": "2.5.1", "cuda": "cpu", "driver": "535", "gpu": "A100"}, {"torch": "2.5.1"}),
        ({"torch": "2.5.1", "cuda": "", "rocm": "", "gpus": "2"}, {"torch": "2.5.1"}),
        ({"torch": "2.5.1", "gpus": "0", "driver": "535"}, {"torch": "2.5.1"}),
        ({"torch": "2.5.1", "driver": "R535+"}, {"torch": "2.5.1", "driver": ">=535", "gpus": "1"}),
        ({"torch": "2.6.0a0+df5bbc0"}, {"torch": "2.6.0a0+df5bbc0"}),
        ({"cuda": "12.4.1"}, {"cuda": "12.4.1", "gpus": "1"}),
        ({"cuda": "cu92"}, {"cuda": "9.2", "gpus": "1"}),
        ({"cuda": "cpu", "rocm": "rocm6.2.4", "gpus": "2"}, {"rocm": "6.2.4", "gpus": "2"}),
        ({"suffix": "rocm6.1"}, {"rocm": "6.1", "gpus": "1"}),
        ({"gpu": "SM90"}, {"gpu": "sm_90", "gpus": "1"}),
        ({"pyver": "cp310"}, {"python": "3.10"}),
        ({"packages.Transformer_Engine": "==1.10", "packages.numpy": None}, {"packages.transformer-engine": "1.10"}),
        ({"env.Mixed": "", "env.UNSET": None}, {"env.Mixed": ""}),
        ({"modules": " gcc   rocm/6.0 "}, {"modules": "gcc rocm/6.0"}),
        ({"interpreter": "${SITE}/my env/bin/python"}, {"interpreter": "${SITE}/my env/bin/python"}),
    ],
)
def test_normal_forms(written, declared):
    assert make_cell(written).declared == declared
    assert make_cell(written) == make_cell(declared)


@pytest.mark.parametrize(
    ("declared", "expected"),
    [
        ({"gpus": "2", "driver": ">=535", "cuda": "12.4", "torch": "2.5.1"}, "torch2.5.1-cu124-drv535up-2gpu"),
        ({"torch": "2.10", "python": "3.10"}, "torch2.10-py3.10-cpu"),
        ({"torch": "nightly", "gpus": "1"}, "torch-nightly-1gpu"),
        ({"rocm": "6.2.4", "gpu": "gfx90a"}, "rocm6.2.4-gfx90a"),
        ({"torch": "2.5", "packages.numpy": "1.26", "env.MODE": "1"}, "torch2.5-cpu-numpy1.26-MODE_1"),
        ({"rocm": "6.0.2", "gpu": "gfx90a", "image": "images/rocm.Dockerfile"}, "rocm6.0.2-gfx90a-image-ghw3mgvv"),
    ],
)
def test_ids_stay_the_same_from_release_to_release(declared, expected):
    assert make_cell(declared).id == expected


def test_an_id_shows_no_path():
    cell = make_cell({"interpreter": "/home/ada/bin/python", "env.A": "/home/ada", "modules": "/home/ada/module"})
    assert "ada" not in cell.id


def test_distinct_cells_have_distinct_safe_ids():
    lookalikes = {
        "torch": ["2.1", "2.10", "2.1.0", "latest", "2.1.0a0", "2.1.0a0+x", "2.1.0a0+X.y", "2.1.0a0+x-y"],
        "python": ["3.10", "3.10.1"],
        "cuda": ["12.4", "12.10", "12", "12.4.1"],
        "driver": ["535", ">=535", ">535", "<535", "!=535", "535|550", ">=535,<550", ">535,<550"],
        "gpu": ["A100", "A 100", "A1|00", "cu124", "py3", "sm_90", "sm 90", "drv535", "numpy1", "cuda12"],
        "gpus": ["1", "2"],
        "packages.a": ["100"],
        "packages.cuda": ["12"],
        "packages.numpy": ["1", "1.2", "12"],
        "packages.numpy1": ["2"],
        "env.A": ["1", "1_2", "", "a", "A", "a b", "$(x)", "é", "x" * 300],
        "env.A_1": ["2"],
        "env.a": ["1"],
        "image": ["a/b", "a:b"],
        "modules": ["a b", "b a", "b", "a/1", "a1"],
    }
    rng = random.Random(4)
    seen = {}
    for _ in range(5000):
        axes = rng.sample(sorted(lookalikes), rng.choice([1, 2, 3, 12]))
        cell = make_cell({axis: rng.choice(lookalikes[axis]) for axis in axes})
        assert re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9._-]{0,79}", cell.id)
        assert seen.setdefault(cell.id, identity(cell.declared)) == identity(cell.declared)
        assert make_cell(dict(reversed(cell.declared.items()))) == cell


def test_variables_expand_once_and_only_in_braces():
    assert expand_variables("${A}/$B/${EMPTY}", {"A": "${B}", "B": "no", "EMPTY": ""}) == "${B}/$B/"
    with pytest.raises(CellUnavailable, match="SITE_ENV"):
        expand_variables("${SITE_ENV}/bin/python", {})
