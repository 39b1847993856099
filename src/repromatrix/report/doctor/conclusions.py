"""What `doctor` concludes from its run: what is wrong, and what to change."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from repromatrix.incell.observed import ObservedStack
from repromatrix.incell.wire import Outcome, TextEnum
from repromatrix.report.grouping import group
from repromatrix.report.notes import MESSAGE_LENGTH
from repromatrix.results.records import CellRecord, Result, Run, Status
from repromatrix.stack.host import Host
from repromatrix.util.text import count, shorten, some

MOST_FILES_NAMED = 3
DEVICE_LISTS = ("CUDA_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES")


class FindingKind(TextEnum):
    ERROR = "error"  # the stack cannot be used
    WARNING = "warning"  # the set-up is doubtful
    FAILURE = "failure"  # repros failed or could not be judged, and no known issue explains it
    KNOWN = "known"  # repros failed as a known issue says
    NOTE = "note"  # something that the report is no evidence about


@dataclass(frozen=True)
class Finding:
    """Field names are those of the published JSON."""

    kind: FindingKind
    what: str
    change: str | None = None
    link: str | None = None


class _Cause(NamedTuple):
    """What the failures of one finding have in common."""

    known: str | None
    looks_like: str | None
    file: str | None  # None for a known issue, which may span files


def findings(run: Run, host: Host, environ: Mapping[str, str]) -> list[Finding]:
    """Return the findings, those about the set-up first: a fault in it explains the failures after it."""
    return [
        *_set_up(run, host, environ),
        *_failures(run),
        *_gaps(run, host, environ),
    ]


def verdict(run: Run, run_findings: list[Finding]) -> str:
    """Return the report's headline."""
    kinds = {finding.kind for finding in run_findings}
    if FindingKind.ERROR in kinds:
        return "This stack cannot be used as it is."

    measured = [result for result in run.results if result.measured]
    if not measured:
        return "Nothing could be measured."

    beside_the_gpu = [result for result in measured if _is_known_without_the_gpu(result)]
    if beside_the_gpu and any(result.used_gpu for result in measured):
        the_rest = [result for result in measured if not _is_known_without_the_gpu(result)]
        aside = f"Without the GPU, {count(len(beside_the_gpu), 'case')} failed as known issues of this torch say."
        return f"{_outcome(run, the_rest, kinds)} {aside}"
    return _outcome(run, measured, kinds)


def _is_known_without_the_gpu(result: Result) -> bool:
    """Whether it is a known failure that never opened the machine's GPU, and so says nothing of it."""
    return result.failed and result.known is not None and result.used_gpu is False


def _outcome(run: Run, measured: list[Result], kinds: set[FindingKind]) -> str:
    cases = count(len(measured), "case")
    failed = sum(result.failed for result in measured)
    if failed and FindingKind.FAILURE in kinds:
        return f"{failed} of {cases} failed."
    if failed:
        return f"{failed} of {cases} failed, as known issues say."

    sentences = [f"{cases} {_passed_where(run, measured)}."]
    if FindingKind.FAILURE in kinds:
        sentences.append("Others could not be judged.")
    if FindingKind.WARNING in kinds:
        sentences.append("The set-up is doubtful.")
    return " ".join(sentences)


def observed_stack(run: Run) -> ObservedStack:
    cell = _observed_cell(run)
    return cell.observed if cell else ObservedStack()


def _observed_cell(run: Run) -> CellRecord | None:
    """Return the first cell that was observed. Doctor runs a second, without GPUs, only if its first was not."""
    for cell in run.cells:
        if cell.observed:
            return cell
    return None


def _passed_where(run: Run, passes: list[Result]) -> str:
    gpus = observed_stack(run).get("gpus") or 0
    on_gpu = [result for result in passes if result.used_gpu]
    if len(on_gpu) == len(passes):
        return f"passed on {count(gpus, 'GPU')}"
    if on_gpu:
        return f"passed, {len(on_gpu)} of them on {count(gpus, 'GPU')}"
    if gpus:
        return "passed, but none used a GPU"
    return "passed on the CPU"


def _set_up(run: Run, host: Host, environ: Mapping[str, str]) -> Iterator[Finding]:
    errors = [cell.reason or "" for cell in run.cells if cell.status != Status.RAN]
    for error in dict.fromkeys(errors):
        yield Finding(FindingKind.ERROR, error)

    warnings = [host.broken] if host.broken else []
    warnings += host.warnings
    for cell in run.cells:
        warnings += cell.warnings
    for warning in dict.fromkeys(warnings):
        is_already_printed = any(warning in error for error in errors)
        if not is_already_printed:
            yield Finding(FindingKind.WARNING, warning)

    if observed_stack(run).get("cublas_mixed") and environ.get("LD_PRELOAD"):
        yield Finding(FindingKind.WARNING, "LD_PRELOAD is set", "Unset it, and run doctor again")


def _failures(run: Run) -> Iterator[Finding]:
    failures = [result for result in run.results if result.failed or result.is_new]
    failures.sort(key=lambda result: (not result.is_new, result.used_gpu is False))  # new first, then the GPU's
    for cause, results in group(failures, _cause_of).items():
        yield _failure(run, cause, results)


def _cause_of(result: Result) -> _Cause:
    file = None if result.known else result.file
    return _Cause(result.known, result.looks_like, file)


def _failure(run: Run, cause: _Cause, results: list[Result]) -> Finding:
    all_errors = all(result.outcome == Outcome.ERROR for result in results)
    verb = "could not be judged" if all_errors else "fails"
    message = shorten(results[0].message, MESSAGE_LENGTH)
    what = f"{_name_cases(results)} {verb}: {message}"

    issue = cause.known or cause.looks_like or ""
    entry = run.header.known_issues.get(issue, {})
    change = entry.get("workaround")
    if cause.known:
        return Finding(FindingKind.KNOWN, what, change, entry.get("link"))
    if cause.looks_like:
        change = f"This looks like {cause.looks_like}, which is not known on this stack. {change or ''}"
    return Finding(FindingKind.FAILURE, what, change, entry.get("link"))


def _name_cases(results: list[Result]) -> str:
    names = []
    for file, cases in group(results, lambda result: result.file).items():
        if len(cases) == 1:
            names.append(cases[0].repro)
        else:
            names.append(f"{file} ({len(cases)} cases)")
    return some(names, MOST_FILES_NAMED)


def _gaps(run: Run, host: Host, environ: Mapping[str, str]) -> Iterator[Finding]:
    """Yield what this report is no evidence about."""
    cell = _observed_cell(run)
    if cell and _lacks_torch(cell):
        yield Finding(
            FindingKind.NOTE,
            "this Python has no torch, so the repros that need it did not run",
            "Run doctor again with --interpreter PATH, naming the Python that your program uses",
        )

    if not host.gpus and not host.broken:
        settings = [f"{name}={environ[name]!r}" for name in DEVICE_LISTS if name in environ]
        change = None
        if settings:
            change = f"If this machine has one, check {' and '.join(settings)}"
        yield Finding(FindingKind.NOTE, "no GPU was found, so this report says nothing of GPUs", change)


def _lacks_torch(cell: CellRecord) -> bool:
    """Whether torch is absent, rather than present and failing to import."""
    observed = cell.observed
    if observed.get("torch"):
        return False
    if not observed.get("unusable"):
        return True
    # Either torch or a GPU cannot be used. In a cell that asked for no GPU, it can only be torch.
    packages = observed.get("packages") or {}
    return "gpus" in cell.declared and "torch" not in packages
