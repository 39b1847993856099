"""The rocBLAS repros and their bindings, on the real library. Its kernels do nothing, so every product is wrong."""

import re
import signal

import pytest
from rocblas.cards import MI250X, RX_7600_XT, RX_7900_XTX
from rocblas.machine import GEMM_KERNELS, PYTHON

SWEEP = "repro/test_rocblas_gemm_sweep.py"
INITIALIZE = "repro/test_rocblas_initialize.py"
PYFR = "test_listed_solutions[float64-768x16x16-NN]"

LIST_SOLUTIONS = """
import json
from _rocblas import RocBlas
from _sweep import GEMMS, Operands

with RocBlas() as rocblas:
    print(json.dumps({str(gemm): rocblas.solutions(Operands(rocblas.hip, gemm)) for gemm in GEMMS}))
"""
MULTIPLY = """
from _rocblas import RocBlas
from _sweep import Gemm, Operands

with RocBlas() as rocblas:
    operands = Operands(rocblas.hip, Gemm("{dtype}", 67, 33, 45, lda=48, ldb=50, ldc=70, layout="TN", alpha=2, beta=-1))
    print(rocblas.multiply(operands, {index}))
"""


def with_repros(machine, release, *repros, gpus=1):
    """Give the machine the bundled repros and known issues, and a matrix of one cell."""
    machine.call("init", expect=0)
    machine.write("matrix.yaml", f"{{repros: [{', '.join(repros)}], matrix: {{rocm: {release.rocm}, gpus: {gpus}}}}}")
    return machine


def solutions_run(log):
    return [int(index) for index in re.findall(r"^solution (-?\d+)$", log, re.MULTILINE)]


@pytest.mark.parametrize("card", [RX_7900_XTX, MI250X], ids=["gfx1100", "gfx90a"])
def test_solutions_are_listed_for_every_gemm(machine_with, release, card):
    listed = machine_with(card).ask(LIST_SOLUTIONS)

    assert len(listed) == 7
    for indices in listed.values():
        assert len(set(indices)) == len(indices) >= 2
        assert 0 not in indices  # as an entry that was never filled in would be
        assert {index < 0 for index in indices} == {release.rocblas == "5.2"}


def test_the_sweep_runs_every_listed_solution_and_passes_none_that_did_nothing(machine_with, release):
    machine = with_repros(machine_with(RX_7900_XTX), release, SWEEP)
    listed = machine.ask(LIST_SOLUTIONS)
    report = machine.run(expect=1)

    assert set(report.outcomes().values()) == {"fail"}
    messages = report.by_name("message")
    for gemm, indices in listed.items():
        test = f"test_listed_solutions[{gemm}]"
        assert solutions_run(report.log(test)) == indices
        assert f"{len(indices)} of {len(indices)} solutions failed: wrong product" in messages[test]
        assert "refused with" not in report.log(test)
    assert messages["test_default_solution"].endswith("1 of 1 solutions failed: wrong product: 0")


@pytest.mark.parametrize(
    ("dtype", "stored", "computed"),
    [
        ("float64", "f64_r", "f64_r"),
        ("float32", "f32_r", "f32_r"),
        ("float16", "f16_r", "f32_r"),
        ("bfloat16", "bf16_r", "f32_r"),
    ],
)
def test_rocblas_understands_each_argument_as_it_was_meant(machine_with, dtype, stored, computed):
    log_each_call = "2"
    done = machine_with(RX_7900_XTX).python(
        MULTIPLY.format(dtype=dtype, index=0), ROCBLAS_LAYER=log_each_call, expect=0
    )

    understood = dict(re.findall(r" --?(\w+) (\S+)", done.stderr))
    meant = {"transposeA": "T", "transposeB": "N", "m": "67", "n": "33", "k": "45", "alpha": "2", "beta": "-1"}
    meant |= {"lda": "48", "ldb": "50", "ldc": "70", "ldd": "70", "algo": "1", "solution_index": "0", "flags": "0"}
    meant |= {"a_type": stored, "b_type": stored, "c_type": stored, "d_type": stored, "compute_type": computed}
    assert {name: understood.get(name) for name in meant} == meant


def test_an_index_that_rocblas_does_not_know_is_named_as_refused(machine_with, release):
    unknown = -7654321 if release.rocblas == "5.2" else 7654321  # 4.4 accepts any negative index
    done = machine_with(RX_7900_XTX).python(MULTIPLY.format(dtype="float32", index=unknown), expect=0)
    assert done.stdout == "rocblas_status_invalid_value\n"


def test_a_solution_that_faults_is_named(machine_with, release):
    machine = with_repros(machine_with(RX_7900_XTX), release, SWEEP)
    machine.break_kernels(GEMM_KERNELS)
    report = machine.run(f"{SWEEP}::{PYFR}", expect=1)

    (culprit,) = solutions_run(report.log(PYFR))
    if release.rocm == "6.4":  # it aborts the process, so only the log can tell
        assert report.outcomes()[PYFR] == "crash"
    else:
        assert report.outcomes()[PYFR] == "fail"
        assert report.by_name("message")[PYFR].endswith(f"was encountered, which ended the sweep: {culprit}")


def test_the_memory_that_initialize_takes_is_measured_on_each_card_and_is_a_known_issue(machine_with, release):
    machine = with_repros(machine_with(RX_7900_XTX, RX_7600_XT), release, INITIALIZE, gpus=2)
    report = machine.run(f"{INITIALIZE}::test_vram", "--timeout", "600", expect=0)

    assert report.outcomes() == {"test_vram": "fail"}
    assert report.by_name("known")["test_vram"] == "rocblas-initialize-vram"
    taken = re.search(r"took (\d+) MiB on device 0, (\d+) MiB on device 1", report.by_name("message")["test_vram"])
    on_gfx1100, on_gfx1102 = map(int, taken.groups())
    assert 256 < on_gfx1102 < on_gfx1100 < 512  # each has the kernels of its own architecture


def test_plain_pytest_finds_rocm_and_tells_unlike_cards_apart(machine_with, release):
    machine = with_repros(machine_with(RX_7900_XTX, RX_7600_XT), release, INITIALIZE)
    done = machine.call(f"{INITIALIZE}::test_mixed_architectures[never]", program=[PYTHON, "-m", "pytest"], expect=1)
    assert "AssertionError: wrong product on device 0 (gfx1100), turn 1" in done.stdout


def test_the_repros_say_no_gpu_where_initialize_would_abort(machine_with, release):
    machine = with_repros(machine_with(), release, SWEEP, INITIALIZE)
    unguarded = machine.python("from _rocblas import RocBlas; RocBlas().initialize()")
    assert unguarded.returncode == 128 + signal.SIGABRT

    # As in a cell, so that nothing but the bindings' own check stands before the library.
    done = machine.call(SWEEP, INITIALIZE, "-rs", program=[PYTHON, "-m", "pytest"], REPROMATRIX_CELL="any", expect=0)
    reasons = re.findall(r"^SKIPPED .*: (.*)$", done.stdout, re.MULTILINE)
    assert reasons
    for reason in reasons:
        assert re.fullmatch(rf"rocBLAS {release.rocblas}\.\d sees no GPU", reason)
    assert "passed" not in done.stdout
