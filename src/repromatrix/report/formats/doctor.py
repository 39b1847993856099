"""What `doctor` found, as Markdown for a bug report: what is wrong, what to change, and the stack."""

from __future__ import annotations

import html
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from repromatrix import __version__
from repromatrix.report.formats.markdown import escape
from repromatrix.report.marks import SOME_UNMEASURED, roll_up
from repromatrix.report.notes import EXCERPT_LINES, MESSAGE_LENGTH, group
from repromatrix.results.records import CellRecord, Result, Run
from repromatrix.results.store import read_log
from repromatrix.stack import libraries
from repromatrix.stack.host import Host
from repromatrix.util.text import count, moment, one_line, printable, shorten, some, tail, web_link

MOST_EXCERPTS = 3
_DEVICE_LISTS = ("CUDA_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES")


@dataclass(frozen=True)
class Finding:
    kind: str  # "error", "warning", "failure", "known" or "note"
    what: str
    change: str | None = None
    link: str | None = None


def findings(run: Run, host: Host, environ: Mapping[str, str]) -> list[Finding]:
    """The set-up comes first: a fault in it explains the failures after it."""
    errors = [cell.reason or "" for cell in run.cells if cell.status != "ran"]
    warnings = [*filter(None, [host.broken]), *host.warnings, *(text for cell in run.cells for text in cell.warnings)]
    found = [Finding("error", reason) for reason in dict.fromkeys(errors)]
    found += [Finding("warning", text) for text in dict.fromkeys(warnings) if not any(text in one for one in errors)]
    if _observed(run).get("cublas_mixed") and environ.get("LD_PRELOAD"):
        found.append(Finding("warning", "LD_PRELOAD is set", "Unset it, and run doctor again"))
    return [*found, *_failures(run), *_gaps(run, host, environ)]


def verdict(run: Run, found: list[Finding]) -> str:
    kinds = {finding.kind for finding in found}
    measured = [result for result in run.results if result.measured]
    if "error" in kinds:
        return "This stack cannot be used as it is."
    if not measured:
        return "Nothing could be measured."
    if failed := sum(result.failed for result in measured):
        return (
            f"{failed} of {count(len(measured), 'case')} failed{'' if 'failure' in kinds else ', as known issues say'}."
        )
    caveats = {"failure": " Others could not be judged.", "warning": " The set-up is doubtful."}
    where = _where_passed(measured, _observed(run).get("gpus") or 0)
    return f"{count(len(measured), 'case')} passed{where}." + "".join(
        caveats[kind] for kind in caveats if kind in kinds
    )


def _where_passed(passes: list[Result], gpus: int) -> str:
    on_gpu = sum(bool(result.used_gpu) for result in passes)
    if not on_gpu:
        return ", but none used a GPU" if gpus else " on the CPU"
    return f"{'' if on_gpu == len(passes) else f', {on_gpu} of them'} on {count(gpus, 'GPU')}"


def render(run: Run, host: Host, environ: Mapping[str, str]) -> str:
    found, observed = findings(run, host, environ), _observed(run)
    listed = [f"{name}=={version}" for name, version in (observed.get("packages") or {}).items()]
    variables = [f"{name}={value}" for name, value in sorted((observed.get("env") or {}).items())]
    blocks = [
        "## repromatrix doctor",
        "> **SIMULATED: this run stages a fault.**" if run.header.simulated else "",
        f"**{verdict(run, found)}**",
        "\n".join(f"{number}. {_item(finding)}" for number, finding in enumerate(found, 1)),
        "### Stack",
        _verbatim("\n".join(map(one_line, _stack(observed, host)))),
        *_repros(run),
        *_excerpts(run),
        _folded("Libraries loaded", [path for paths in (observed.get("libraries") or {}).values() for path in paths]),
        _folded("Variables", [shorten(line, MESSAGE_LENGTH) for line in variables]),
        _folded("Packages", listed),
        f"repromatrix {__version__}, {escape(moment(run.header.started))}",
    ]
    return "\n\n".join(filter(None, blocks)) + "\n"


def _observed(run: Run) -> dict[str, Any]:
    return next((cell.observed for cell in run.cells if cell.observed), {})


def _failures(run: Run) -> Iterator[Finding]:
    failing = sorted((one for one in run.results if one.failed or one.is_new), key=lambda one: not one.is_new)
    for (known, like, _), results in group(failing, _kind_of_failure).items():
        entry = run.header.known_issues.get(known or like or "", {})
        does = "could not be judged" if all(result.outcome == "error" for result in results) else "fails"
        what = f"{_cases(results)} {does}: {shorten(results[0].message, MESSAGE_LENGTH)}"
        change = entry.get("workaround")
        if like and not known:
            change = f"This looks like {like}, which is not known on this stack. {change or ''}"
        yield Finding("known" if known else "failure", what, change, entry.get("link"))


def _kind_of_failure(result: Result) -> tuple[str | None, str | None, str]:
    return result.known, result.looks_like, "" if result.known else result.file


def _cases(results: list[Result]) -> str:
    files = group(results, lambda result: result.file)
    return some(
        [f"{file} ({len(cases)} cases)" if len(cases) > 1 else cases[0].repro for file, cases in files.items()], 3
    )


def _gaps(run: Run, host: Host, environ: Mapping[str, str]) -> Iterator[Finding]:
    """What this report is no evidence about."""
    observed = _observed(run)
    if observed and not observed.get("torch") and not (observed.get("unusable") or "").startswith("torch"):
        again = "Run doctor again with --interpreter PATH, naming the Python that your program uses"
        yield Finding("note", "this Python has no torch, so the repros that need it did not run", again)
    if not host.gpus and not host.broken:
        lists = [f"{name}={environ[name]!r}" for name in _DEVICE_LISTS if name in environ]
        change = f"If this machine has one, check {' and '.join(lists)}" if lists else None
        yield Finding("note", "no GPU was found, so this report says nothing of GPUs", change)


def _item(finding: Finding) -> str:
    label = {"known": "Known issue"}.get(finding.kind, finding.kind.capitalize())
    lines = [f"**{label}:** {escape(finding.what.rstrip('.'))}."]
    if finding.change:
        lines.append(f"{escape(finding.change.rstrip('. '))}.")
    if finding.link:
        lines.append(f"<{printable(finding.link)}>" if web_link(finding.link) else escape(finding.link))
    return "\n    - ".join(lines)


def _stack(observed: Mapping[str, Any], host: Host) -> Iterator[str]:
    """In the words of torch's collect_env, which maintainers know and `repromatrix import` reads."""
    has_torch = observed.get("torch")
    cards = observed.get("devices") or [{"name": gpu.name} for gpu in host.gpus]
    is_amd = observed.get("rocm") or observed.get("zluda") or {gpu.vendor for gpu in host.gpus} == {"amd"}
    lines = {
        "PyTorch version": has_torch or "N/A",
        "CUDA used to build PyTorch" if has_torch else "CUDA runtime version": observed.get("cuda"),
        "ROCM used to build PyTorch" if has_torch else "ROCm version": observed.get("rocm"),
        "PyTorch architectures": " ".join(observed.get("torch_archs") or ()),
        "Python version": observed.get("python"),
        "Machine": observed.get("machine"),
        "amdgpu version" if is_amd else "Nvidia driver version": observed.get("driver") or host.driver,
        **{f"GPU {index}": card["name"] for index, card in enumerate(cards)},
        "Architecture of the GPUs": observed.get("arch"),
        **{label: observed.get(name) for name, label in libraries.NAMES.items()},
        "ZLUDA": "yes" if observed.get("zluda") else None,
    }
    return (f"{label}: {value}" for label, value in lines.items() if value)


def _repros(run: Run) -> Iterator[str]:
    rows = []
    for file, results in sorted(group(run.results, lambda result: result.file).items()):
        reasons = dict.fromkeys(result.message for result in results if result.outcome == "skip")
        columns = (file, roll_up(results).text.rstrip(SOME_UNMEASURED), shorten("; ".join(reasons), 120))
        rows.append(f"| {' | '.join(map(escape, columns))} |")
    if rows:
        yield "### Repros"
        yield "\n".join(["| Repro | Result | Why cases were skipped |", "| --- | --- | --- |", *rows])


def _excerpts(run: Run) -> Iterator[str]:
    first_of_file = {result.file: result for result in reversed(run.results) if result.is_new}
    records: list[CellRecord | Result] = [*(cell for cell in run.cells if cell.status == "error")]
    for record in [*records, *first_of_file.values()][:MOST_EXCERPTS]:
        title = f"Log of {record.repro}" if isinstance(record, Result) else "Log of the set-up"
        yield _folded(title, tail(read_log(run, record.log) or "", EXCERPT_LINES).splitlines())


def _folded(title: str, lines: list[str]) -> str:
    body = _verbatim("\n".join(map(one_line, lines)))
    return f"<details><summary>{html.escape(one_line(title))}</summary>\n\n{body}\n\n</details>" if lines else ""


def _verbatim(text: str) -> str:
    fence = "```"
    while fence in text:
        fence += "`"
    return f"{fence}text\n{text}\n{fence}"
