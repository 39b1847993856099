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


def call(command: Sequence[object], folder: Path, **environ: str) -> str:
    """A rival that fails has measured nothing."""
    words = [str(word) for word in command]
    done = subprocess.run(words, cwd=folder, env={**ENVIRON, **environ}, capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"{' '.join(words)} exited {done.returncode}:\n{done.stderr[-3000:]}\n{done.stdout[-3000:]}")
    return done.stdout


def medians(
    rivals: Mapping[str, Callable[[], object]], rounds: int, tidy: Callable[[], None] = lambda: None
) -> dict[str, float]:
    seconds: dict[str, list[float]] = {name: [] for name in rivals}
    for _ in range(rounds):
        for name, rival in rivals.items():
            started = time.perf_counter()
            rival()
            seconds[name].append(time.perf_counter() - started)
        tidy()
    for name, times in seconds.items():
        print(f"  {name:48} {statistics.median(times):7.2f} s  ({min(times):.2f} to {max(times):.2f})", flush=True)
    return {name: statistics.median(times) for name, times in seconds.items()}


def verdict(what: str, value: float, *, at_most: float | None = None, at_least: float | None = None) -> bool:
    holds = (at_most is None or value <= at_most) and (at_least is None or value >= at_least)
    bound = f"at most {at_most:g}" if at_least is None else f"at least {at_least:g}"
    print(f"{'holds ' if holds else 'MISSED'} {what}: {value:.3g} ({bound})", flush=True)
    return holds
