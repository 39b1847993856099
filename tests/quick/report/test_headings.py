from dataclasses import replace

from support.made_up_runs import cell

from repromatrix.report.headings import in_words, observed_axes


def headings_of(*cells):
    return [in_words(axes) for axes in observed_axes(cells)]


def test_headings_show_what_was_observed():
    latest = cell(declared={"torch": "latest"}, torch="2.9.1+cu128")
    vague = cell(declared={"rocm": "6.2.4", "gpus": "1"}, rocm="6.2", unconfirmed=["rocm"])
    unseen = cell(declared={"rocm": "6.0.3", "gpus": "1"}, gpus=1, unconfirmed=["rocm"])
    assert headings_of(latest, vague, unseen) == [
        "torch 2.9.1, CPU, Python 3.11",
        "ROCm 6.2?, 1 GPU, Python 3.11",
        "ROCm ?, 1 GPU, Python 3.11",
    ]


def test_no_two_headings_are_equal():
    headings = headings_of(
        cell(declared={"torch": "2.9.1"}, torch="2.9.1", cublas="12.4.5"),
        cell(declared={"torch": "2.9.1"}, torch="2.9.1", cublas="12.8.4"),
        cell(torch="2.5.1", env={"FAST": "1"}),
        cell(torch="2.5.1"),
        cell("mine", torch="2.5.1"),
    )
    assert len(set(headings)) == 5
    assert headings[0].endswith("cublas 12.4.5")
    assert headings[2].endswith("$FAST 1")
    assert headings[4].startswith("mine, torch 2.5.1")


def test_a_cells_id_is_in_its_heading_only_if_the_user_named_it():
    unnamed = cell(declared={"interpreter": "/opt/env/bin/python"}, torch="2.5.1")
    masked = replace(unnamed, declared={"interpreter": "<path>/python"})
    assert headings_of(masked) == ["torch 2.5.1, CPU, Python 3.11"]


def test_a_cpu_cell_shows_its_build_only_where_nothing_else_differs():
    plain = cell("plain", torch="2.5.1+cpu")
    for_cuda = cell("for-cuda", torch="2.5.1+cu124")
    assert headings_of(plain, for_cuda) == [
        "plain, torch 2.5.1, CPU, cpu build, Python 3.11",
        "for-cuda, torch 2.5.1, CPU, cu124 build, Python 3.11",
    ]
