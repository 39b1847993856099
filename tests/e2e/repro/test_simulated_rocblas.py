"""The rocBLAS repros against a simulated library: green when it is healthy, and red for each fault's own reason."""

import signal

import pytest
from support.simulated import staging
from support.simulated.staging import PASS, all_say, of

SWEEP, INITIALIZE = "test_rocblas_gemm_sweep.py", "test_rocblas_initialize.py"
PYFR = f"{SWEEP}::test_listed_solutions[float64-768x16x16-NN]"
MIXED_PAIR = "gfx1100,gfx1102"


def build_rocm(folder, *flags):
    hip = staging.build("hip.c", folder / "libamdhip64.so.6", "-Wl,-soname,libamdhip64.so.6")
    (folder / "libamdhip64.so").symlink_to(hip)
    staging.build("rocblas.c", folder / "librocblas.so.4", hip, *flags)
    return folder


@pytest.fixture(scope="module")
def libraries(tmp_path_factory):
    return build_rocm(tmp_path_factory.mktemp("rocm"))


@pytest.fixture
def run(libraries, tmp_path):
    def run(*repros, how=staging.run, libraries=libraries, **faults):
        settings = {"gpus": "gfx90a", "version": "4.0.0.88df9726", "solutions": "31 7 2000 12", **faults}
        variables = {f"SIMULATED_{name.upper()}": value for name, value in settings.items()}
        return how(tmp_path, *repros, LD_LIBRARY_PATH=libraries, **variables)

    return run


def only(verdicts):
    (verdict,) = verdicts.values()
    return verdict


def test_a_healthy_library_is_green(run):
    assert set(run(SWEEP).values()) == {PASS}


def test_a_refused_index_is_named_and_index_0_works_around_it(run):
    verdicts = run(SWEEP, refused="2000 12")
    message = "AssertionError: 2 of 4 solutions failed: refused with rocblas_status_invalid_value: 12, 2000"
    assert of(verdicts, "test_listed_solutions") == {message}
    assert of(verdicts, "test_default_solution") == {PASS}


def test_one_element_off_by_one_is_seen_in_every_shape_and_type(run):
    verdicts = run(SWEEP, wrong=31)
    assert of(verdicts, "test_listed_solutions") == {"AssertionError: 1 of 4 solutions failed: wrong product: 31"}


def test_a_solution_that_writes_nothing_does_not_inherit_the_last_product(run):
    assert only(run(PYFR, idle=12)).endswith("1 of 4 solutions failed: wrong product: 12")


def test_a_write_into_the_padding_is_seen(run):
    assert only(run(f"{SWEEP}::test_listed_solutions[float64-67x33x45-TT]", overrun=7)).endswith("wrong product: 7")


def test_negative_indices_are_swept_with_their_sign(run):
    verdict = only(run(PYFR, version="5.2.0.", solutions="-621283 -40 9", refused=-40, wrong=-621283))
    assert verdict.endswith(
        "2 of 3 solutions failed: wrong product: -621283; refused with rocblas_status_invalid_value: -40"
    )


def test_a_lost_device_is_blamed_on_one_index(run):
    verdict = only(run(PYFR, fatal=12))
    assert verdict.endswith("failed: hipDeviceSynchronize returned 700: simulated error, which ended the sweep: 12")


def test_an_empty_list_is_no_pass(run):
    assert only(run(PYFR, solutions="")) == "skip: the library lists no solution for this gemm"


def test_a_release_that_cannot_list_is_no_pass(run, tmp_path):
    old = build_rocm(tmp_path, "-DBEFORE_ROCM_5_5")
    assert only(run(PYFR, libraries=old)) == "skip: rocBLAS lists solutions from ROCm 5.5 on"


def test_vram_is_given_for_each_device_less_the_runtimes_own(run):
    vram = f"{INITIALIZE}::test_vram"
    assert only(run(vram, gpus="gfx1100,gfx1100", mib="200 200")) == PASS
    assert only(run(vram, gpus="gfx1100,gfx1100", mib="0 498")) == (
        "AssertionError: rocblas_initialize took 0 MiB on device 0, 498 MiB on device 1; the budget is 256 MiB"
    )


def test_a_crash_on_the_second_card_kills_the_repro_inside_initialize(run):
    survives = f"{INITIALIZE}::test_survives"
    assert only(run(survives, gpus=MIXED_PAIR)) == PASS
    process = run(survives, how=staging.start, gpus=MIXED_PAIR, segfault=1)
    assert process.returncode == -signal.SIGSEGV
    assert "in initialize" in process.stderr


@pytest.mark.parametrize(
    ("initialize", "expected"),
    [("never", "AssertionError: wrong product on device 0 (gfx1100), turn 2"), ("always", PASS), ("below-4", PASS)],
)
def test_rocblas_3_needs_initialize_on_mixed_cards(run, initialize, expected):
    case = f"{INITIALIZE}::test_mixed_architectures[{initialize}]"
    assert only(run(case, gpus=MIXED_PAIR, version="3.1.0.b80e4220", stale=0)) == expected


@pytest.mark.parametrize("version", ["4.0.0.", "10.0"])
def test_the_workaround_compares_versions_as_numbers(run, version):
    case = f"{INITIALIZE}::test_mixed_architectures[below-4]"
    assert only(run(case, gpus=MIXED_PAIR, version=version, segfault=1)) == PASS


@pytest.mark.parametrize(("gpus", "reason"), [("gfx90a", "needs gpus>=2"), ("gfx90a,gfx90a", "every GPU is a gfx90a")])
def test_like_cards_say_nothing_about_mixed_ones(run, gpus, reason):
    assert only(run(f"{INITIALIZE}::test_mixed_architectures[never]", gpus=gpus)) == f"skip: {reason}"


def test_a_process_that_has_used_rocblas_cannot_pass_for_a_fresh_one(run):
    verdicts = run(PYFR, INITIALIZE, gpus=MIXED_PAIR, mib=498, stale=0)
    assert all_say(of(verdicts, "test_vram", "test_mixed_architectures"), "skip: ", "a process of its own")
