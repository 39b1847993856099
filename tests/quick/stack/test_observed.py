from datetime import date

import pytest

from repromatrix.matrix.axes.base import Check
from repromatrix.matrix.conditions.parse import parse_condition
from repromatrix.matrix.normalise import make_cell
from repromatrix.stack import builds
from repromatrix.stack.observed import check, digest, fields

CARD = {"name": "NVIDIA A100-SXM4-40GB", "arch": "sm_80", "memory": 40 << 30, "uuid": "GPU-1"}
SEEN = {
    "torch": "2.5.1+cu124",
    "build": "cu124",
    "python": "3.11.7",
    "cuda": "12.4",
    "rocm": None,
    "zluda": False,
    "driver": "535.104.05",
    "libcuda": "535.104.05",
    "gpus": 1,
    "gpu": CARD["name"],
    "arch": "sm_80",
    "cublas": "12.4.5",
    "cublaslt": "12.4.5",
    "devices": [CARD],
    "torch_archs": ["sm_80", "sm_90"],
    "libraries": {"cublas": ["/a/libcublas.so.12"], "cublaslt": ["/a/libcublasLt.so.12"]},
    "providers": {"cublas": ["nvidia-cublas-cu12"], "cublaslt": ["nvidia-cublas-cu12"]},
    "backend": "local",
    "packages": {"nvidia-cublas-cu12": "12.4.5.8", "nvidia-cusolver-cu12": "11.6.1.9", "numpy": "2.0"},
    "env": {"PATH": "/a/bin", "CUDA_VISIBLE_DEVICES": "GPU-1", "LD_PRELOAD": "/a/libx.so", "NCCL_DEBUG": "INFO"},
}
SWAP = {"packages.nvidia-cublas-cu12": "12.4.5.8"}


def judge(declared, **seen):
    cell = make_cell({"gpus": "1", **declared})
    return check(cell, SEEN | seen)


def test_the_declared_stack_is_confirmed():
    declared = {"torch": "2.5", "python": "3.11", "cuda": "12.4", "driver": ">=535", "gpu": "A100", **SWAP}
    assert judge(declared | {"packages.numpy": "2.0.0"}) == Check()


@pytest.mark.parametrize(
    ("declared", "seen", "error"),
    [
        ({"torch": "2.1"}, {"torch": "2.10.0+cu128"}, "declared torch 2.1, but found 2.10.0+cu128"),
        ({"torch": "2.5.1"}, {"torch": None}, "declared torch 2.5.1, but found none"),
        ({"torch": "2.5.1+mine"}, {}, "declared torch 2.5.1+mine, but found 2.5.1+cu124"),
        ({"python": "3.12"}, {}, "declared Python 3.12, but found 3.11.7"),
        ({"cuda": "11.8"}, {}, "declared CUDA 11.8, but found 12.4"),
        ({"rocm": "6.0.2"}, {"rocm": "6.0.3"}, "declared ROCm 6.0.2, but found 6.0.3"),
        ({"driver": "525"}, {}, "declared driver 525, but found 535.104.05"),
        ({"gpus": "2"}, {}, "declared 2 GPUs, but the cell sees 1"),
        ({"gpu": "A10"}, {}, "declared GPU A10, but found NVIDIA A100-SXM4-40GB (sm_80)"),
        ({"packages.numpy": "1.26"}, {}, "declared numpy 1.26, but found 2.0"),
        ({"packages.scipy": "1.1"}, {}, "declared scipy 1.1, but found none"),
        ({"gpus": "2"}, {"unusable": "CUDA error 803"}, "CUDA error 803"),
        ({"torch": "nightly"}, {}, "declared torch nightly, but found the release 2.5.1+cu124"),
        ({"torch": "latest"}, {"torch": "9.0.0rc1"}, "declared torch latest, but found the pre-release 9.0.0rc1"),
        ({"env.LD_PRELOAD": "/typo.so"}, {"not_preloaded": ["/typo.so"]}, "LD_PRELOAD names /typo.so, which could not"),
        ({"env.LD_LIBRARY_PATH": "/b"}, {"library_path": {"cublas": False}}, "the cuBLAS at the head of LD_LIBRARY"),
        ({"image": "a:b"}, {"image": None}, "declared image a:b, but found none"),
        ({"interpreter": "/x"}, {"image": "sha256:1"}, "declared interpreter /x, but found a container's Python"),
    ],
)
def test_another_stack_is_an_error(declared, seen, error):
    [message] = judge(declared, **seen).errors
    assert message.startswith(error)


@pytest.mark.parametrize(
    "seen",
    [
        {"cublas": "12.1.3"},
        {"providers": {"cublas": [], "cublaslt": ["nvidia-cublas-cu12"]}},
        {"providers": {"cublas": ["nvidia-cublas"], "cublaslt": ["nvidia-cublas"]}},
        {"providers": {}, "libraries": {}},
    ],
)
def test_a_swapped_library_must_be_the_one_in_use(seen):
    [error] = judge(SWAP, **seen).errors
    assert error.startswith("nvidia-cublas-cu12 12.4.5.8 is installed, but another cuBLAS")
    assert not judge({}, **seen).errors


@pytest.mark.parametrize(
    ("declared", "seen", "axis"),
    [
        ({"cuda": "12.4.1"}, {"torch": None}, "cuda"),
        ({"rocm": "6.2.4"}, {"rocm": "6.2"}, "rocm"),
        ({"rocm": "6.2"}, {}, "rocm"),
        ({"driver": "535"}, {"driver": None}, "driver"),
        ({"gpu": "gfx1031"}, {"devices": [{"name": "AMD Radeon [ZLUDA]", "arch": None}]}, "gpu"),
        ({"packages.nvidia-cusolver-cu12": "11.6"}, {}, "packages.nvidia-cusolver-cu12"),
        ({"torch": "nightly"}, {"torch": "2.6.0a0+git1234"}, "torch"),
        ({"torch": "latest", "interpreter": "/x"}, {"torch": "99.0.0+cpu"}, "torch"),
        ({"image": "a:b"}, {"backend": "docker", "image": None}, "image"),
        ({"interpreter": "/x"}, {"backend": None}, "interpreter"),
        ({"modules": "rocm/6.0"}, {}, "modules"),
        ({"modules": "rocm/6.0"}, {"modules": "gcc/12 rocm/5.7"}, "modules"),
        ({"env.MODE": "1"}, {}, "env.MODE"),
        ({"env.NCCL_DEBUG": "WARN"}, {}, "env.NCCL_DEBUG"),
    ],
)
def test_what_cannot_be_seen_is_unconfirmed(declared, seen, axis):
    assert judge(declared, **seen) == Check(unconfirmed=[axis])


@pytest.mark.parametrize(
    ("declared", "seen"),
    [
        ({"image": "a:b"}, {"backend": "docker", "image": "sha256:1"}),
        ({"interpreter": "${SITE}/bin/python"}, {"image": None}),
        ({"modules": "gcc rocm/6.0"}, {"modules": "site/1 gcc/12.2 rocm/6.0.2"}),
        ({"modules": "an-alias rocm/default"}, {"modules": "python/3.11 rocm/6.0.2"}),
        ({"modules": "rocm/${VERSION} ${MORE}"}, {"modules": "rocm/6.0.2"}),
        ({"env.DATA": "${SITE}/data", "env.EMPTY": ""}, {"env": {"DATA": "${SITE}/data", "EMPTY": ""}}),
    ],
)
def test_a_place_or_a_variable_is_confirmed_by_what_the_host_recorded(declared, seen):
    assert judge(declared, **seen) == Check()


def test_a_cpu_cell_that_sees_a_gpu_is_an_error():
    assert check(make_cell({}), SEEN).errors == ["declared 0 GPUs, but the cell sees 1"]


def test_latest_is_the_newest_release_with_that_python_and_build():
    assert judge({"torch": "latest", "cuda": "12.4"}, torch="2.6.0+cu124") == Check()
    assert judge({"torch": "latest"}, torch="2.4.1+cu121", python="3.8.18") == Check()


def test_a_development_version_confirms_nightly():
    assert judge({"torch": "nightly"}, torch=f"2.17.0.dev{date.today():%Y%m%d}+cu132") == Check()
    [warning] = judge({"torch": "nightly"}, torch="2.6.0.dev20241112+cu121").warnings
    assert "is a stale nightly, built on 2024-11-12" in warning


def test_an_outdated_latest_is_a_warning_from_an_index_and_an_error_in_an_interpreter():
    newest = builds.releases()[-1]
    python = builds.pythons_for(newest)[-1]

    from_an_index = judge({"torch": "latest"}, python=python)
    assert newest in from_an_index.warnings[0]

    in_an_interpreter = judge({"torch": "latest", "interpreter": "/x"}, python=python)
    assert newest in in_an_interpreter.errors[0]


@pytest.mark.parametrize(
    ("declared", "seen", "warning"),
    [
        ({}, {"cublas": "12.1.3"}, "cuBLAS 12.1.3 and cuBLASLt 12.4.5 differ"),
        ({}, {"cublas": None, "cublas_mixed": True}, "cuBLAS and cuBLASLt differ"),
        ({}, {"libraries": {"nccl": ["/a", "/b"]}}, "2 copies of NCCL are loaded: /a and /b"),
        ({}, {"libcuda": "560.28.03"}, "libcuda 560.28.03 is not kernel driver 535.104.05's own"),
        ({}, {"not_preloaded": ["/gone.so"]}, "LD_PRELOAD names /gone.so"),
        ({"torch": "2.5"}, {"torch": "2.5.0a0+nv24"}, "torch 2.5.0a0+nv24 is a pre-release"),
        ({"env.CUDA_VISIBLE_DEVICES": "0,1"}, {}, "CUDA_VISIBLE_DEVICES names 2 GPUs, but the cell sees 1"),
        ({"env.LD_LIBRARY_PATH": "/b"}, {"library_path": {"libcuda": True, "cublas": False}}, "the cuBLAS at the"),
    ],
)
def test_a_doubtful_stack_runs_with_a_warning(declared, seen, warning):
    result = judge(declared, **seen)
    [message] = result.warnings
    assert message.startswith(warning)
    assert not result.errors


def test_the_digest_ignores_the_host():
    elsewhere = {
        "devices": [CARD | {"uuid": "GPU-2", "memory": 39 << 30}],
        "libraries": {"cublas": ["/b/libcublas.so.12"], "cublaslt": ["/b/libcublasLt.so.12"]},
        "env": {"NCCL_DEBUG": "INFO", "LD_PRELOAD": "/b/libx.so", "CUDA_HOME": "/b", "CUDA_VISIBLE_DEVICES": "3"},
    }
    in_another_order = dict(reversed((SEEN | elsewhere).items()))
    assert digest(in_another_order) == digest(SEEN)


def test_the_digest_follows_the_stack():
    changes = [
        {},
        {"driver": "535.129.03"},
        {"cublas": "12.1.3"},
        {"packages": {}},
        {"cublas_mixed": True},
        {"env": SEEN["env"] | {"NCCL_DEBUG": "WARN"}},
        {"env": SEEN["env"] | {"LD_PRELOAD": "/a/liby.so"}},
    ]
    digests = {digest(SEEN | change) for change in changes}
    assert len(digests) == len(changes)


def test_a_stack_with_no_fingerprints_equals_one_stored_without_the_field():
    assert digest(SEEN | {"fingerprints": {}}) == digest(SEEN)
    assert digest(SEEN | {"fingerprints": {"cublas": "1f"}}) != digest(SEEN)


def test_the_flat_fields_of_a_stack_serve_conditions():
    flat = fields(SEEN)
    condition = "cublas<13, zluda=false, gpus=1, packages.numpy>=2, env.NCCL_DEBUG=INFO, torch_archs=sm_90"
    assert parse_condition(condition, any_field=True).unmet(flat) == []
    assert not {"rocm", "devices", "libraries"} & flat.keys()
