"""Comparing what two cells printed."""

import pytest

from repromatrix.triage.compare.output import Output, compare_output
from repromatrix.triage.compare.printed import read_output

OLD = {"torch": "2.3.1+cu121", "cuda": "12.1", "python": "3.11.7", "gpu": "NVIDIA A100"}
NEW = {"torch": "2.9.1+cu128", "cuda": "12.8", "python": "3.12.3", "gpu": "NVIDIA H100"}
FLOOD = "\n[repromatrix: 999 bytes of output left out]\n"


def compare(before, after):
    """Each side is one text that every repeat prints, or a list of the repeats' texts."""

    def output(texts, stack):
        repeats = [texts] * 3 if isinstance(texts, str) else texts
        return Output([read_output(text, stack) for text in repeats], stack)

    return compare_output(output(before, OLD), output(after, NEW))


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("1.0", "1.0000"),
        ("tensor([1., 2.])", "tensor([1.0000, 2.0000])"),
        ("0.1235", "1.23456e-01"),
        ("tensor([-0.,  1.])", "tensor([0., 1.])"),
        ("nan", "-nan"),
        ("<Net object at 0x7f3a2c001230>", "<Net object at 0x7f99aa00ff10>"),
        ("saved /tmp/tmpab12/a.pt", "saved <scratch>/tmp/tmpzz9/a.pt"),
        ("took 1.25 s", "took 310ms"),
        ("Elapsed time: 0.0123", "Elapsed time: 0.5"),
        ("time_ms=12.5, 30.1 it/s", "time_ms=99.1, 4.5 it/s"),
        ("2026-01-02 10:11:12,123 INFO done", "2026-01-02 10:11:19,001 INFO done"),
        ("torch 2.3.1+cu121 on CUDA 12.1, 3.11", "torch 2.9.1+cu128 on CUDA 12.8, 3.12"),
        ("2.3.1", "2.9.1"),
        ("v2.3.1+cu121", "v2.9.1+cu128"),
        ("Time: 12", "Time: 13"),
        ("times (ms): [12.0, 1.5]", "times (ms): [13.0, 2.5]"),
        ("eager: 0.01  (sec)", "eager: 0.02  (sec)"),
        ("3.11.7 (main, Jan  1 2024, 10:00:00) [GCC 12]", "3.12.3 (main, Feb  2 2025, 11:00:00) [Clang 18]"),
        ("cudnn: 8902 on NVIDIA A100", "cudnn: 91002 on NVIDIA H100"),
        ("tensor(1., grad_fn=<AddBackward>)", "tensor(1., device='cuda:0', grad_fn=<AddBackward0>)"),
        ("[0.5, True]", "[np.float64(0.5), np.True_]"),
        ("tensor([[1, 2],\n        [3, 4]])", "tensor([[1,\n    2], [3, 4]])"),
        ("/a/old.py:12: UserWarning: hm\n  old()\nx", "x\n/b/new.py:99: UserWarning: hm\n  new()\n"),
        ("\x1b[32mok\x1b[0m\r\n", "[repromatrix: run again alone]\nok"),
    ],
)
def test_what_is_no_difference(before, after):
    assert compare(before, after).verdict == "same"


@pytest.mark.parametrize(
    ("before", "after"), [("0.1234", "0.1235"), ("0.0", "1.19e-07"), ("0.30000001192", "0.30000004172")]
)
def test_rounding_is_close(before, after):
    assert compare(before, after).verdict == "close"


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("3.0e-05", "3.1e-02"),
        ("1e-9", "1e-6"),
        ("0.5", "0.54"),
        ("1000000000", "1000000001"),
        ("tensor(1.)", "tensor(nan)"),
        ("inf", "-inf"),
        ("equal: True", "equal: False"),
        ("tensor([1., 2.])", "tensor([1., 2.], dtype=torch.float64)"),
        ("tensor(1.)", "tensor(1., grad_fn=<AddBackward0>)"),
        ("[1, 2]", "[1, 2, 3]"),
        ("done", ""),
        ("done", "a.py:1: FutureWarning: soon\ndone"),
        ("a\nb", "b\na"),
        ("step 1\nstep 2", "step 2\nstep 1"),
        ("loss 12.1", "loss 3.12"),  # each is a version in its stack, but not of the same thing
        ("took 3 s, loss 0.51", "took 4 s, loss 0.75"),
        ("5 samples", "6 samples"),
        ("mean=1.25 min=0.5", "mean=9.75 min=0.5"),
        ("time_embedding max diff: 0.0", "time_embedding max diff: 0.75"),
        ("ONNX Runtime output: 0.25", "ONNX Runtime output: 0.75"),
        ("bits: 0x3f800000", "bits: 0x7fc00000"),
        ("array([], shape=(0, 4))", "array([], shape=(0, 3))"),
        ("result: 1 a.py:3: RuntimeWarning: log", "result: 7 a.py:3: RuntimeWarning: log"),
    ],
)
def test_what_differs(before, after):
    assert compare(before, after).verdict == "differs"


def test_the_first_lines_that_differ_are_shown():
    judgement = compare("same\nloss 1\nloss 2\n", "same\nloss 1\nloss 3\nextra\n")
    assert judgement.lines == ["- loss 2", "+ loss 3", "+ extra"]


def test_a_long_line_is_shown_where_it_differs():
    start = "[" + "1, " * 200
    assert [line[-3:] for line in compare(f"{start}2]", f"{start}3]").lines] == [" 2]", " 3]"]


@pytest.mark.parametrize(
    "varying", [["0.1", "0.2", "0.3"], ["id ax", "id bx", "id cx"], ["0.7", "0.7\n0.7", "0.7"], ["0.7", "", "0.7"]]
)
def test_what_varies_on_one_stack_is_unclear(varying):
    for pair in [(varying, "0.9"), ("0.9", varying), (varying, varying)]:
        judgement = compare(*pair)
        assert judgement.verdict == "unclear"
        assert "varies between repeats" in judgement.detail


def test_what_varies_hides_no_steady_difference():
    before = [f"seed {seed} sum 10" for seed in (1, 2, 3)]
    after = [f"garbled{seed}\nseed {seed} sum 11" for seed in (4, 5, 6)]
    assert compare(before, after).lines == ["- seed 1 sum 10", "+ seed 4 sum 11"]


def test_ranks_may_print_in_any_order():
    ranks = ["rank 0 has 5\nrank 1 has 6", "rank 1 has 6\nrank 0 has 5"]
    assert compare(ranks, "rank 1 has 6\nrank 0 has 5").verdict == "same"
    assert compare(ranks, "rank 1 has 7\nrank 0 has 5").verdict == "differs"


def test_silence_is_no_agreement():
    assert compare("", "\n").detail == "it prints nothing"


def test_a_flood_can_differ_but_is_never_the_same():
    assert compare(f"1\n2\n3{FLOOD}9", f"1\n2\n3\n4{FLOOD}8").verdict == "unclear"
    assert compare(f"1\n2\n3{FLOOD}9", f"1\n7\n3{FLOOD}9").verdict == "differs"
