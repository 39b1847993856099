"""The end of a bisect: a paragraph to paste into the report, and what to try next."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby

from repromatrix.matrix.words import axis_name, setting
from repromatrix.stack.observed import fields
from repromatrix.triage.bisect.search import Bisection, Change, Step
from repromatrix.triage.bisect.trials import OTHER, PASS
from repromatrix.util.text import count, listed, plain
from repromatrix.util.versions import minor_of, parts

# Projects whose tag for a release is "v" and its version.
_REPOSITORIES = {
    "torch": "pytorch/pytorch",
    "packages.accelerate": "huggingface/accelerate",
    "packages.diffusers": "huggingface/diffusers",
    "packages.numpy": "numpy/numpy",
    "packages.scipy": "scipy/scipy",
    "packages.torchaudio": "pytorch/audio",
    "packages.torchvision": "pytorch/vision",
    "packages.transformers": "huggingface/transformers",
    "packages.vllm": "vllm-project/vllm",
}
_VERBS = {"pass": "passes", "fail": "fails", "crash": "crashes", "timeout": "times out", "flaky": "is flaky"}


def paragraph(found: Bisection, repro: str, axis: str) -> str:
    """Markdown, with the repro's own words in code spans."""
    judged = [step for step in found.steps if step.verdict.state is not None]
    if not judged:
        return plain(f"{_code(repro)} could not be judged. {_unjudged(found.steps, axis)}")
    sentences = [f"Bisected {_code(repro)} {_held(judged, axis)}."]
    for change in found.changes:
        sentences += _change(change, axis, found.sought)
    if not found.changes:
        sentences += _no_change(found, judged, axis)
    elif found.sought:
        sentences += _open_edges(found, judged, axis)
    place = {version: index for index, version in enumerate(found.versions)}
    first, last = place[judged[0].version], place[judged[-1].version]
    beyond = [
        step
        for step in found.steps
        if (place[step.version] < first and _matters(found, judged[0]))
        or (place[step.version] > last and _matters(found, judged[-1]))
    ]
    if beyond and len(found.tried) > 1:
        sentences.append(_unjudged(beyond, axis))
    tried = [step.version for step in found.steps if step.trial]
    sentences.append(f"Tried {listed(tried, limit=20)}; no other version was run.")
    return plain(" ".join(sentences))


def compare_link(axis: str, before: str, after: str) -> str | None:
    if axis not in _REPOSITORIES or not parts(before) or not parts(after):
        return None
    return f"https://github.com/{_REPOSITORIES[axis]}/compare/v{before}...v{after}"


def _matters(found: Bisection, outermost: Step) -> bool:
    return found.sought in (None, outermost.verdict.state) or not found.changes


def _change(change: Change, axis: str, sought: str | None) -> Iterator[str]:
    before, after = change.before, change.after
    both_fail = PASS not in (before.verdict.state, after.verdict.state)
    label = "Broke" if before.verdict.state == PASS else "Another failure" if both_fail else "Fixed"
    yield f"{label}: it {_behaviour(before, axis)} and {_behaviour(after, axis, differently=both_fail)}."
    if both_fail and sought:
        other = after if before.verdict.state == sought else before
        yield f"The failure with {other.version} is not the same bug, and may hide it."
    if change.unjudged:
        suspects = listed([step.version for step in [*change.unjudged, after]], "or", limit=10)
        yield f"{_unjudged(change.unjudged, axis)} So the change came in {suspects}."
    was, now = _stack(before), _stack(after)
    moved = [name for name in was if name != axis and was[name] != now.get(name) and name in now]
    if moved := [name for name in moved if name != "build" or not {"cuda", "rocm"} & {axis, *moved}]:
        also = listed([f"{axis_name(name)} ({was[name]} to {now[name]})" for name in moved])
        yield f"{also[0].upper()}{also[1:]} changed at the same step, and may be the cause."
    if link := compare_link(axis, before.version, after.version):
        yield f"Compare <{link}>."


def _no_change(found: Bisection, judged: Sequence[Step], axis: str) -> Iterator[str]:
    yield "No change was found."
    for _, group in groupby(judged, lambda step: step.verdict.state):
        steps = list(group)
        yield f"It {_behaviour(steps[0], axis, versions=[step.version for step in steps])}."
    if any(step.verdict.state == OTHER for step in judged) and all(
        step.verdict.state != found.sought for step in judged
    ):
        yield "No failure matched the pattern."


def _open_edges(found: Bisection, judged: Sequence[Step], axis: str) -> Iterator[str]:
    for step, word, age in ((judged[0], "already", "oldest"), (judged[-1], "still", "newest")):
        if step.verdict.state == found.sought:
            yield f"It {word} {_VERBS[step.verdict.outcome]} with {setting(axis, step.version)}, the {age} judged."


def _behaviour(step: Step, axis: str, *, differently: bool = False, versions: Sequence[str] = ()) -> str:
    verb = _VERBS[step.verdict.outcome] + (" differently" if differently else "")
    message = f" ({_code(plain(step.verdict.message, 160))})" if step.verdict.message else ""
    return f"{verb} with {setting(axis, listed(versions or [step.version], limit=10))}{message}"


def _unjudged(steps: Sequence[Step], axis: str) -> str:
    reasons: dict[str, list[str]] = {}
    for step in steps:
        reasons.setdefault(step.verdict.message.replace(step.version, "\0"), []).append(step.version)
    said = [
        f"{listed(versions, limit=4)} ({_code(plain(reason.replace(chr(0), versions[0]), 160) or 'no reason given')})"
        for reason, versions in list(reasons.items())[:3]
    ]
    rest = sum(map(len, list(reasons.values())[3:]))
    said += [count(rest, "other version")] if rest else []
    return f"No verdict for {setting(axis, listed(said))}."


def _stack(step: Step) -> dict[str, str]:
    assert step.trial is not None
    seen = fields(step.trial.cell.observed)
    seen["python"] = minor_of(seen.get("python", ""))
    seen["torch"] = seen.get("torch", "").partition("+")[0]
    declared = [name for name in step.trial.cell.declared if name.startswith(("packages.", "env."))]
    names = ("torch", "python", "build", "cuda", "rocm", "driver", "gpus", "gpu", *declared)
    return {name: seen[name] for name in names if seen.get(name)}


def _held(judged: Sequence[Step], axis: str) -> str:
    stacks: list[Mapping[str, str]] = [_stack(step) for step in judged]
    same = {name: value for name, value in stacks[0].items() if all(one.get(name) == value for one in stacks)}
    if "cuda" in same or "rocm" in same:
        same.pop("build", None)
    on_gpu = any(stack.get("gpus", "0") != "0" for stack in stacks)
    held = [setting(name, value) for name, value in same.items() if name != axis and (on_gpu or name != "gpus")]
    return ("on a GPU" if on_gpu else "on the CPU") + (f" with {listed(held, limit=12)}" if held else "")


def _code(text: str) -> str:
    return "`{}`".format(text.replace("`", "'"))
