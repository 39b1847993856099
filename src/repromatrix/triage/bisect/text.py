"""The paragraph that ends a bisect, ready to paste into a bug report."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import groupby

from repromatrix.incell.observed import LINUX
from repromatrix.incell.wire import Outcome
from repromatrix.matrix.axes import summary_fields
from repromatrix.matrix.axes.runtimes import TOOLKITS
from repromatrix.matrix.axes.system import system_in_words
from repromatrix.matrix.words import axis_name, setting
from repromatrix.stack.observed import fields
from repromatrix.triage.bisect.bisection import Bisection, Boundary, Retraction, Step
from repromatrix.triage.bisect.trials import Behaviour, State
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
_VERBS = {
    Outcome.PASS: "passes",
    Outcome.FAIL: "fails",
    Outcome.CRASH: "crashes",
    Outcome.TIMEOUT: "times out",
    Outcome.FLAKY: "is flaky",
}
_MESSAGE_WIDTH = 160
_MOST_REASONS = 3  # quoted for versions without a verdict; the versions with further reasons are counted


def paragraph(bisection: Bisection, repro: str, axis: str) -> str:
    """Return the findings as Markdown, with the repro's own words in code spans."""
    return plain(" ".join(_sentences(bisection, repro, axis)))


def _sentences(bisection: Bisection, repro: str, axis: str) -> Iterator[str]:
    if not bisection.judged:
        yield f"{code_span(repro)} could not be judged."
        yield _no_verdict_for(bisection.steps, axis)
        return

    yield f"Bisected {code_span(repro)} {_common_stack(bisection.judged, axis)}."
    if bisection.boundaries:
        for boundary in bisection.boundaries:
            yield from _describe_boundary(boundary, axis, bisection.sought)
        yield from _describe_open_edges(bisection, axis)
    elif not bisection.retractions:
        yield from _describe_no_change(bisection, axis)
    yield from _describe_retractions(bisection, axis)

    outside = _unjudged_outside(bisection)
    if outside and len(bisection.tried) > 1:
        yield _no_verdict_for(outside, axis)
    tried = [step.version for step in bisection.steps if step.trial]
    yield f"Tried {listed(tried, limit=20)}; no other version was run."


def _describe_boundary(boundary: Boundary, axis: str, sought: State | None) -> Iterator[str]:
    before = boundary.before
    after = boundary.after
    if before.state is Behaviour.PASS:
        yield f"Broke: it {_behaviour(before, axis)} and {_behaviour(after, axis)}."
    elif after.state is Behaviour.PASS:
        yield f"Fixed: it {_behaviour(before, axis)} and {_behaviour(after, axis)}."
    else:
        yield f"Another failure: it {_behaviour(before, axis)} and {_behaviour(after, axis, differently=True)}."
        if sought is not None:
            unrelated = after if before.state == sought else before
            yield f"The failure with {unrelated.version} is not the same bug, and may hide it."

    if boundary.unjudged:
        suspects = [step.version for step in [*boundary.unjudged, after]]
        yield _no_verdict_for(boundary.unjudged, axis)
        yield f"So the change came in {listed(suspects, 'or', limit=10)}."

    other_changes = listed(_changed_at_the_same_step(boundary, axis))
    if other_changes:
        capitalised = other_changes[0].upper() + other_changes[1:]
        yield f"{capitalised} changed at the same step, and may be the cause."

    if link := link_between(axis, before.version, after.version):
        yield link


def link_between(axis: str, before: str, after: str) -> str | None:
    if axis in _REPOSITORIES and parts(before) and parts(after):
        return f"Compare <https://github.com/{_REPOSITORIES[axis]}/compare/v{before}...v{after}>."
    return None


def _describe_retractions(bisection: Bisection, axis: str) -> Iterator[str]:
    if not bisection.retractions:
        return
    if bisection.boundaries:
        yield "Another change was seen, but not confirmed."
    else:
        yield "A change was seen, but not confirmed, so no version is blamed."
    for retraction in bisection.retractions:
        first = _behaviour(retraction.first, axis)
        yield f"In the search it {first}, but alone and in fresh processes it {_second_behaviour(retraction)}."


def _second_behaviour(retraction: Retraction) -> str:
    second = retraction.second
    text = "has no verdict" if second.state is None else _verb(second)
    if second.judgement.message:
        text += f" ({code_span(plain(second.judgement.message, _MESSAGE_WIDTH))})"
    return text


def _changed_at_the_same_step(boundary: Boundary, axis: str) -> list[str]:
    """Return a phrase such as "CUDA (12.1 to 12.4)" for each other axis that differs across the boundary."""
    old_stack = _stack_of(boundary.before)
    new_stack = _stack_of(boundary.after)
    phrases = {}
    for name, old_value in old_stack.items():
        new_value = new_stack.get(name)
        if name != axis and new_value is not None and new_value != old_value:
            phrases[name] = f"{axis_name(name)} ({old_value} to {new_value})"

    if any(toolkit == axis or toolkit in phrases for toolkit in TOOLKITS):
        phrases.pop("build", None)  # it would only repeat the CUDA or ROCm version
    return list(phrases.values())


def _describe_open_edges(bisection: Bisection, axis: str) -> Iterator[str]:
    """Say where the sought failure reaches the last version that could be judged."""
    oldest = bisection.judged[0]
    newest = bisection.judged[-1]
    if oldest.state == bisection.sought:
        yield f"It already {_verb(oldest)} with {setting(axis, oldest.version)}, the oldest judged."
    if newest.state == bisection.sought:
        yield f"It still {_verb(newest)} with {setting(axis, newest.version)}, the newest judged."


def _describe_no_change(bisection: Bisection, axis: str) -> Iterator[str]:
    yield "No change was found."
    for _, group in groupby(bisection.judged, key=lambda step: step.state):
        alike = list(group)
        versions = [step.version for step in alike]
        yield f"It {_behaviour(alike[0], axis, versions=versions)}."

    states = {step.state for step in bisection.judged}
    if Behaviour.OTHER in states and bisection.sought not in states:
        yield "No failure matched the pattern."


def _unjudged_outside(bisection: Bisection) -> list[Step]:
    """Return the steps beyond the judged ones, on each side where they may hide an edge of the sought failure."""
    steps = bisection.steps
    oldest = bisection.judged[0]
    newest = bisection.judged[-1]
    outside = []
    if _may_hide_an_edge(bisection, oldest):
        outside += steps[: steps.index(oldest)]
    if _may_hide_an_edge(bisection, newest):
        outside += steps[steps.index(newest) + 1 :]
    return outside


def _may_hide_an_edge(bisection: Bisection, outermost: Step) -> bool:
    if bisection.sought is None or not bisection.boundaries:
        return True
    return outermost.state == bisection.sought


def _behaviour(step: Step, axis: str, *, differently: bool = False, versions: Sequence[str] = ()) -> str:
    """Return a phrase such as "fails with torch 2.3.0 (`exit status 2`)"."""
    text = _verb(step)
    if differently:
        text += " differently"
    values = listed(versions or [step.version], limit=10)
    text += f" with {setting(axis, values)}"
    if step.judgement.message:
        message = plain(step.judgement.message, _MESSAGE_WIDTH)
        text += f" ({code_span(message)})"
    return text


def _verb(step: Step) -> str:
    return _VERBS[step.judgement.outcome]


def _no_verdict_for(steps: Sequence[Step], axis: str) -> str:
    groups = _group_by_reason(steps)
    phrases = []
    for group in groups[:_MOST_REASONS]:
        versions = listed([step.version for step in group], limit=4)
        reason = plain(group[0].judgement.message, _MESSAGE_WIDTH) or "no reason given"
        phrases.append(f"{versions} ({code_span(reason)})")

    left_out = sum(len(group) for group in groups[_MOST_REASONS:])
    if left_out:
        phrases.append(count(left_out, "other version"))
    return f"No verdict for {setting(axis, listed(phrases))}."


def _group_by_reason(steps: Sequence[Step]) -> list[list[Step]]:
    """Group steps whose reasons differ only in their own version, as "no wheel for torch 2.3.0" and "... 2.3.1" do."""
    groups: dict[tuple[str, ...], list[Step]] = {}
    for step in steps:
        words_around_version = tuple(step.judgement.message.split(step.version))
        groups.setdefault(words_around_version, []).append(step)
    return list(groups.values())


def _common_stack(judged: Sequence[Step], axis: str) -> str:
    """Return what every judged version had in common, such as "on the CPU with Python 3.12"."""
    stacks = [_stack_of(step) for step in judged]
    common = {}
    for name, value in stacks[0].items():
        if all(stack.get(name) == value for stack in stacks):
            common[name] = value

    on_gpu = any(stack.get("gpus", "0") != "0" for stack in stacks)
    if not on_gpu:
        common.pop("gpus", None)
    if any(toolkit in common for toolkit in TOOLKITS):
        common.pop("build", None)  # it would only repeat the CUDA or ROCm version
    common.pop(axis, None)

    device = "on a GPU" if on_gpu else "on the CPU"
    if not common:
        return device
    settings = [setting(name, value) for name, value in common.items()]
    return f"{device} with {listed(settings, limit=12)}"


def _stack_of(step: Step) -> dict[str, str]:
    """Return the observed values that a bug report names."""
    assert step.trial is not None
    cell = step.trial.cell
    observed = fields(cell.observed)
    observed["python"] = minor_of(observed.get("python", ""))
    observed["torch"], _, _ = observed.get("torch", "").partition("+")
    observed["os"] = "" if observed.get("os") == LINUX else system_in_words(cell.observed)
    names = summary_fields(cell.declared)
    return {name: observed[name] for name in names if observed.get(name)}


def code_span(text: str) -> str:
    without_backticks = text.replace("`", "'")
    return f"`{without_backticks}`"
