"""Every released spelling of a condition picks the same cells."""

import json
from pathlib import Path

from support.released import recorded, routed_ids

CONDITIONS = recorded("conditions")


def selected_by(selector):
    Path("matrix.yaml").write_text(CONDITIONS["matrix to select from"])
    return " ".join(routed_ids("--cells", selector))


def left_by(rule):
    Path("matrix.yaml").write_text(f"{CONDITIONS['block to exclude from']}  exclude:\n    - {rule}\n")
    return " ".join(routed_ids())


def test_each_selector_picks_the_same_cells():
    released = CONDITIONS["selected"]
    assert {selector: selected_by(selector) for selector in released} == released


def test_selectors_add_up():
    Path("matrix.yaml").write_text(CONDITIONS["matrix to select from"])
    assert routed_ids("--cells", "rocm", "--cells", "old", "--cells", "torch=2.1") == ["amd", "old"]


def test_each_exclude_rule_leaves_the_same_cells():
    released = CONDITIONS["left by exclude"]
    assert {rule: left_by(rule) for rule in released} == released


def test_a_known_issue_may_still_use_each_condition_on_an_observed_stack():
    entries = [
        f"- id: issue-{number}\n  repro: repro\n  where: {condition}\n"
        for number, condition in enumerate(CONDITIONS["met by"])
    ]
    Path("known-issues.yaml").write_text("".join(entries))
    Path("matrix.yaml").write_text(json.dumps({"matrix": {"torch": "2.5.1"}}))
    assert routed_ids() == ["torch2.5.1-cpu"]
