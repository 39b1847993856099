"""The rocBLAS repros against a simulated library: they pass if it is healthy, and name each of its faults."""

import signal

import pytest
from support.simulated.staging import PASS, assert_all_say, build_library, run_pytest, run_repros, verdicts_of

SWEEP = "test_rocblas_gemm_sweep.py"
INITIALIZE = "test_rocblas_initialize.py"
PYFR = f"{SWEEP}::test_listed_solutions[float64-768x16x16-NN]"
PADDED = f"{SWEEP}::test_listed_solutions[float64-67x33x45-TT]"
VRAM = f"{INITIALIZE}::test_vram"
SURVIVES = f"{INITIALIZE}::test_survives"
MIXED = f"{INITIALIZE}::test_mixed_architectures"

HEALTHY = {"gpus": "gfx90a", "version": "4.0.0.88df9726", "solutions": "31 7 2000 12"}
LIKE_PAIR = "gfx1100,gfx1100"
MIXED_PAIR = "gfx1100,gfx1102"


def build_rocm(folder, *flags):
    hip = build_library("hip.c", folder / "libamdhip64.so.7", "-Wl,-soname,libamdhip64.so.7")
    (folder / "libamdhip64.so").symlink_to(hip)
    build_library("rocblas.c", folder / "librocblas.so.4", hip, *flags)
    return folder


class SimulatedRocm:
    """Runs repros on the simulated libraries. A setting such as `wrong=31` is SIMULATED_WRONG, as rocblas.c lists."""

    def __init__(self, libraries, report_folder):
        self.libraries = libraries
        self.report_folder = report_folder

    def variables(self, settings):
        variables = {"LD_LIBRARY_PATH": self.libraries}
        for name, value in {**HEALTHY, **settings}.items():
            variables[f"SIMULATED_{name.upper()}"] = value
        return variables

    def process(self, case, **settings):
        return run_pytest(self.report_folder, case, **self.variables(settings))

    def verdicts(self, *repros, **settings):
        return run_repros(self.report_folder, *repros, **self.variables(settings))

    def verdict(self, case, **settings):
        (verdict,) = self.verdicts(case, **settings).values()
        return verdict


@pytest.fixture(scope="module")
def libraries(tmp_path_factory):
    return build_rocm(tmp_path_factory.mktemp("rocm"))


@pytest.fixture
def rocm(libraries, tmp_path):
    return SimulatedRocm(libraries, tmp_path)


def test_the_sweep_passes_on_a_healthy_library(rocm):
    verdicts = rocm.verdicts(SWEEP)
    assert set(verdicts.values()) == {PASS}


def test_a_refused_index_is_named_and_index_0_works_around_it(rocm):
    verdicts = rocm.verdicts(SWEEP, refused="2000 12")
    message = "AssertionError: 2 of 4 solutions failed: refused with rocblas_status_invalid_value: 12, 2000"
    assert verdicts_of(verdicts, "test_listed_solutions") == {message}
    assert verdicts_of(verdicts, "test_default_solution") == {PASS}


def test_one_element_off_by_one_is_seen_in_every_shape_and_type(rocm):
    verdicts = rocm.verdicts(SWEEP, wrong=31)
    message = "AssertionError: 1 of 4 solutions failed: wrong product: 31"
    assert verdicts_of(verdicts, "test_listed_solutions") == {message}


def test_a_solution_that_writes_nothing_does_not_inherit_the_last_product(rocm):
    verdict = rocm.verdict(PYFR, idle=12)
    assert verdict.endswith("1 of 4 solutions failed: wrong product: 12")


def test_a_write_into_the_padding_is_seen(rocm):
    verdict = rocm.verdict(PADDED, overrun=7)
    assert verdict.endswith("wrong product: 7")


def test_negative_indices_are_swept_with_their_sign(rocm):
    verdict = rocm.verdict(PYFR, version="5.2.0.", solutions="-621283 -40 -9", refused=-40, wrong=-621283)
    assert verdict.endswith(
        "2 of 3 solutions failed: wrong product: -621283; refused with rocblas_status_invalid_value: -40"
    )


def test_a_lost_device_is_blamed_on_one_index(rocm):
    verdict = rocm.verdict(PYFR, fatal=12)
    assert verdict.endswith("failed: hipDeviceSynchronize returned 700: simulated error, which ended the sweep: 12")


def test_the_sweep_is_skipped_when_no_solution_is_listed(rocm):
    assert rocm.verdict(PYFR, solutions="") == "skip: the library lists no solution for this gemm"


def test_the_sweep_is_skipped_on_a_release_that_cannot_list_solutions(tmp_path):
    old_libraries = build_rocm(tmp_path, "-DBEFORE_ROCM_5_5")
    old_rocm = SimulatedRocm(old_libraries, tmp_path)
    assert old_rocm.verdict(PYFR) == "skip: rocBLAS lists solutions from ROCm 5.5 on"


def test_vram_is_given_for_each_device_less_the_runtimes_own(rocm):
    assert rocm.verdict(VRAM, gpus=LIKE_PAIR, mib="200 200") == PASS
    assert rocm.verdict(VRAM, gpus=LIKE_PAIR, mib="0 498") == (
        "AssertionError: rocblas_initialize took 0 MiB on device 0, 498 MiB on device 1; the budget is 256 MiB"
    )


def test_a_crash_on_the_second_card_kills_the_repro_inside_initialize(rocm):
    assert rocm.verdict(SURVIVES, gpus=MIXED_PAIR) == PASS
    process = rocm.process(SURVIVES, gpus=MIXED_PAIR, segfault=1)
    assert process.returncode == -signal.SIGSEGV
    assert "in initialize" in process.stderr


@pytest.mark.parametrize(
    ("initialize", "expected"),
    [
        ("never", "AssertionError: wrong product on device 0 (gfx1100), turn 2"),
        ("always", PASS),
        ("below-4", PASS),
    ],
)
def test_rocblas_3_needs_initialize_on_mixed_cards(rocm, initialize, expected):
    verdict = rocm.verdict(f"{MIXED}[{initialize}]", gpus=MIXED_PAIR, version="3.1.0.b80e4220", stale=0)
    assert verdict == expected


@pytest.mark.parametrize("version", ["4.0.0.", "10.0"])
def test_the_workaround_compares_versions_as_numbers(rocm, version):
    verdict = rocm.verdict(f"{MIXED}[below-4]", gpus=MIXED_PAIR, version=version, segfault=1)
    assert verdict == PASS


@pytest.mark.parametrize(
    ("gpus", "reason"),
    [
        ("gfx90a", "needs gpus>=2"),
        ("gfx90a,gfx90a", "every GPU is a gfx90a"),
    ],
)
def test_the_mixed_case_is_skipped_without_two_unlike_cards(rocm, gpus, reason):
    assert rocm.verdict(f"{MIXED}[never]", gpus=gpus) == f"skip: {reason}"


def test_the_initialize_cases_are_skipped_in_a_process_that_has_used_rocblas(rocm):
    verdicts = rocm.verdicts(PYFR, INITIALIZE, gpus=MIXED_PAIR, mib=498, stale=0)
    initialize_cases = verdicts_of(verdicts, "test_vram", "test_mixed_architectures")
    assert_all_say(initialize_cases, "skip: ", "a process of its own")
