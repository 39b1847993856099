"""Times rivals side by side: interleaved, so that a change in the machine's load falls on all of them alike."""

import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

SOURCE = Path(__file__).resolve().parent.parent / "src"
REPROMATRIX = [sys.executable, "-m", "repromatrix"]
ENVIRON = {**os.environ, "PYTHONPATH": str(SOURCE)}
SHOWN_CHARACTERS = 3000  # of each stream of a command that failed


def output_of(command: Sequence[object], folder: Path, **environ: str) -> str:
    """Run a command and return its output. Exit if it fails, since a rival that fails has measured nothing."""
    words = [str(word) for word in command]
    process = subprocess.run(words, cwd=folder, env={**ENVIRON, **environ}, capture_output=True, text=True)
    if process.returncode:
        errors = process.stderr[-SHOWN_CHARACTERS:]
        output = process.stdout[-SHOWN_CHARACTERS:]
        sys.exit(f"{' '.join(words)} exited {process.returncode}:\n{errors}\n{output}")
    return process.stdout


def median_seconds(
    rivals: Mapping[str, Callable[[], object]],
    rounds: int,
    after_each_round: Callable[[], None] | None = None,
) -> list[float]:
    """Time the rivals in turn, print their times, and return their medians in the order given."""
    seconds: dict[str, list[float]] = {name: [] for name in rivals}
    for _ in range(rounds):
        for name, rival in rivals.items():
            started = time.perf_counter()
            rival()
            seconds[name].append(time.perf_counter() - started)
        if after_each_round:
            after_each_round()

    medians = []
    for name, times in seconds.items():
        median = statistics.median(times)
        print(f"  {name:48} {median:7.2f} s  ({min(times):.2f} to {max(times):.2f})", flush=True)
        medians.append(median)
    return medians


def check_at_most(what: str, value: float, bound: float) -> bool:
    holds = value <= bound
    _print_check(what, value, f"at most {bound:g}", holds)
    return holds


def check_at_least(what: str, value: float, bound: float) -> bool:
    holds = value >= bound
    _print_check(what, value, f"at least {bound:g}", holds)
    return holds


def _print_check(what: str, value: float, bound: str, holds: bool) -> None:
    mark = "holds " if holds else "MISSED"
    print(f"{mark} {what}: {value:.3g} ({bound})", flush=True)
