"""From how a process ended to an outcome. A pass needs positive evidence."""

from __future__ import annotations

import signal
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

from repromatrix.results.records import MEASURED
from repromatrix.run.cell.link import Message, last_line


@dataclass(frozen=True)
class Verdict:
    outcome: str
    message: str = ""
    known: str | None = None
    isolation: str | None = None
    used_gpu: bool = False
    seconds: float = 0.0
    log: str = ""
    runs: int = 0
    passes: int = 0

    @property
    def may_hide_gpu_use(self) -> bool:
        """A quick crash leaves no trace."""
        return self.outcome == "crash" and not self.used_gpu


def judge(ended: Message, kind: str, timeout: float, memory: int) -> Verdict:
    """`ended` is the supervisor's last word on a script, a test, a listing of tests or a test under xdist."""
    said = _from_outside(ended, timeout, memory) or (_of_script(ended) if kind == "script" else _of_pytest(ended))
    log = ended["log"]
    if ended.get("refreshed"):
        log = f"[repromatrix: run in a new interpreter, because {ended['refreshed']}]\n{log}"
    return Verdict(
        said["outcome"],
        said["message"],
        "xfail" if said.get("xfail") else None,
        isolation="xdist" if "test" in ended else "fork" if ended["forked"] else "fresh",
        used_gpu=ended["used_gpu"],
        seconds=ended["seconds"],
        log=log,
        runs=1,
        passes=int(said["outcome"] == "pass"),
    )


def combine(repeats: Sequence[Verdict]) -> Verdict:
    """One verdict for the repeats of a repro, with the log of the first that did not pass."""
    shown = min(repeats, key=lambda one: (one.outcome != "error", one.outcome in ("pass", "skip")))
    passes = sum(one.passes for one in repeats)
    counts = Counter(one.outcome for one in repeats)
    if len(counts) > 1 and shown.outcome != "error":
        mix = ", ".join(f"{count} {outcome}" for outcome, count in counts.items())
        shown = replace(shown, outcome="flaky", message=shown.message or mix)
    seen = [one for one in repeats if one.outcome in MEASURED and not one.may_hide_gpu_use]
    used_gpu = all(one.used_gpu for one in seen or [shown])
    seconds = sum(one.seconds for one in repeats) / len(repeats)
    return replace(shown, runs=sum(one.runs for one in repeats), passes=passes, used_gpu=used_gpu, seconds=seconds)


def _said(outcome: str, message: str = "") -> Message:
    return {"outcome": outcome, "message": message}


def _from_outside(ended: Message, timeout: float, memory: int) -> Message | None:
    if ended["stopped"] == "timeout":
        return _said("timeout", f"no result after {timeout:g} s")
    if ended["stopped"] == "memory":
        return _said("crash", f"killed for memory: it held more than {_size(memory)}")
    if ended["stopped"] == "parent":
        return _said("crash", "its parent process was killed")
    if ended.get("code", 0) < 0:
        return _said("crash", _signal_name(-ended["code"]))
    if "began" not in ended and "test" not in ended:
        return _said("error", f"the cell's Python did not start: {last_line(ended['log'])}")
    return None


def _of_script(ended: Message) -> Message:
    if ended["code"] == 0:
        return _said("pass")
    return ended.get("finding") or _said("fail", f"exit status {ended['code']}")


def _of_pytest(ended: Message) -> Message:
    if ended.get("finding"):
        verdict: Message = ended["finding"]
        return verdict
    if ended.get("selected") == 0:
        return _said("error", "pytest did not find the test again: its id changes from one collection to the next")
    if "selected" not in ended and ended.get("pytest_status") in (3, 4):  # its own fault, or its options'
        complaint = next((line for line in ended["log"].splitlines() if "error: " in line.lower()), None)
        return _said("error", f"pytest could not run: {(complaint or last_line(ended['log'])).strip()}")
    return _said("crash", f"exit status {ended.get('code', 0)} with no verdict")


def _signal_name(number: int) -> str:
    try:
        return signal.Signals(number).name
    except ValueError:
        return f"signal {number}"


def _size(size: int) -> str:
    return f"{size / 2**30:.3g}G" if size >= 2**30 else f"{size / 2**20:.0f}M"
