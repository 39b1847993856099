"""Memory that grows with every step of a loop. The loop is cut short, and watched."""

from __future__ import annotations

import ast
import re
from collections.abc import Sequence

from repromatrix.triage.issue.code import Program
from repromatrix.triage.issue.code.edits import prepend
from repromatrix.triage.issue.code.snippets import parsed
from repromatrix.triage.issue.symptoms.base import Finding, Seen, Symptom, Verdict, agreed

LEAST_STEPS = 9
CLEAR_GROWTH_MIB = 8  # in each of the last two thirds; the first is the warm-up
NO_GROWTH_MIB = 1

WATCHER = '''\
def watched(steps):
    """Stop after 10 seconds or 512 MiB, and print how memory grew."""
    import os, sys, time

    def held():
        with open("/proc/self/statm") as file:
            on_the_host = int(file.read().split()[1]) * os.sysconf("SC_PAGE_SIZE")
        cuda = sys.modules.get("torch.cuda")
        return (on_the_host + (cuda.memory_allocated() if cuda and cuda.is_initialized() else 0)) / 2**20

    started, sizes, ending = time.monotonic(), [], "all"
    for step in steps:
        yield step
        sizes.append(held())
        if time.monotonic() - started > 10 or sizes[-1] - sizes[0] > 512 or len(sizes) == 20_000:
            ending = "the first"
            break
    first, second, third = (sizes[len(sizes) * part // 3 - 1] for part in (1, 2, 3))
    growths = f"{second - first:.1f} and {third - second:.1f} MiB"
    print(f"over {ending} {len(sizes)} steps, the last two thirds grew by {growths}")


'''
_REPORT = re.compile(r"over (?:all|the first) (\d+) steps, the last two thirds grew by (\S+) and (\S+) MiB")


def watch_its_loop(program: Program) -> bool:
    """Edit the program's only outermost loop, and return whether it has one."""
    tree = parsed(program.code)
    loops = [node for node in ast.walk(tree or ast.Pass()) if isinstance(node, ast.For | ast.While)]
    inner = {id(node) for loop in loops for node in ast.walk(loop) if node is not loop}
    outermost = [loop for loop in loops if id(loop) not in inner]
    if len(outermost) != 1 or outermost[0].body[0].lineno == outermost[0].lineno:
        return False
    (loop,) = outermost
    if isinstance(loop, ast.For):
        head, last_line = f"for {ast.unparse(loop.target)} in watched({ast.unparse(loop.iter)}):", loop.iter.end_lineno
    else:
        head, last_line = (
            f"for _ in watched(iter(lambda: bool({ast.unparse(loop.test)}), False)):",
            loop.test.end_lineno,
        )
    lines = program.code.split("\n")
    lines[loop.lineno - 1 : last_line] = [lines[loop.lineno - 1][: loop.col_offset] + head]
    if parsed("\n".join(lines)) is None:
        return False
    program.code = "\n".join(lines)
    prepend(program, WATCHER)
    program.edits.append("cut its loop short, and measured the memory after each step")
    return True


class Leaks(Symptom):
    kind = "memory"
    description = "its memory grows with every step"

    def after_a_pass(self, seen: Seen, everywhere: Sequence[Seen]) -> Finding:
        leaks_elsewhere = any(self._judge(other.log, False).verdict is Verdict.REPRODUCES for other in everywhere)
        return agreed([self._judge(output, leaks_elsewhere) for output in seen.outputs])

    def _judge(self, output: str, leaks_elsewhere: bool) -> Finding:
        report = _REPORT.search(output)
        if report is None or int(report[1]) < LEAST_STEPS:
            return Finding(Verdict.UNCLEAR, "its loop did not run long enough to show a trend")
        growths = [float(report[2]), float(report[3])]
        if min(growths) >= CLEAR_GROWTH_MIB:
            return Finding(Verdict.REPRODUCES, quote=report[0])
        if max(growths) < NO_GROWTH_MIB and leaks_elsewhere:
            return Finding(Verdict.DOES_NOT_REPRODUCE, quote=report[0])
        return Finding(Verdict.UNCLEAR, "a slow leak would need a longer run", report[0])
