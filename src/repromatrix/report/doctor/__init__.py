"""Doctor's report, as Markdown for a bug report: what is wrong, what to change, and the stack."""

from __future__ import annotations

import html
from collections.abc import Iterator, Mapping, Sequence

from repromatrix import __version__
from repromatrix.incell.observed import ObservedStack
from repromatrix.incell.wire import Outcome
from repromatrix.matrix.axes.system import system_in_words
from repromatrix.report.doctor.conclusions import Finding, FindingKind, findings, observed_stack, verdict
from repromatrix.report.doctor.operators import card_and_operator
from repromatrix.report.formats.markdown_text import escape, join_blocks, link, table
from repromatrix.report.grouping import group
from repromatrix.report.marks import roll_up
from repromatrix.report.notes import MESSAGE_LENGTH, log_excerpt
from repromatrix.results.records import Run, Status
from repromatrix.stack import libraries
from repromatrix.stack.host import Host
from repromatrix.stack.host.gpus import Vendor
from repromatrix.util.text import moment, one_line, shorten, some

__all__ = ["findings", "render", "verdict"]

MOST_EXCERPTS = 3
MOST_OPERATORS_NAMED = 20
SKIP_REASONS_LENGTH = 120
LABELS = {
    FindingKind.ERROR: "Error",
    FindingKind.WARNING: "Warning",
    FindingKind.FAILURE: "Failure",
    FindingKind.KNOWN: "Known issue",
    FindingKind.NOTE: "Note",
}


def render(run: Run, host: Host, environ: Mapping[str, str]) -> str:
    run_findings = findings(run, host, environ)
    observed = observed_stack(run)

    blocks = ["## repromatrix doctor"]
    if run.header.simulated:
        blocks.append("> **SIMULATED: this run stages a fault.**")
    blocks += [
        f"**{verdict(run, run_findings)}**",
        _numbered_list(run_findings),
        "### Stack",
        _code_block(_stack_lines(observed, host)),
        *_repros(run),
        *_operators(run),
        *_excerpts(run),
        *_stack_details(observed),
        f"repromatrix {__version__}, {escape(moment(run.header.started))}",
    ]
    return join_blocks(blocks)


def _numbered_list(run_findings: list[Finding]) -> str:
    lines = []
    for number, finding in enumerate(run_findings, start=1):
        what = escape(finding.what.rstrip("."))
        lines.append(f"{number}. **{LABELS[finding.kind]}:** {what}.")
        if finding.change:
            change = escape(finding.change.rstrip(". "))
            lines.append(f"    - {change}.")
        if finding.link:
            lines.append(f"    - {link(finding.link)}")
    return "\n".join(lines)


def _stack_lines(observed: ObservedStack, host: Host) -> list[str]:
    """Return the stack in the words of torch's collect_env, which maintainers know and `repromatrix import` reads."""
    torch = observed.get("torch")
    cuda_label = "CUDA used to build PyTorch" if torch else "CUDA runtime version"
    rocm_label = "ROCM used to build PyTorch" if torch else "ROCm version"
    driver_label = "amdgpu version" if _is_amd(observed, host) else "Nvidia driver version"

    facts: dict[str, object] = {
        "PyTorch version": torch or "N/A",
        cuda_label: observed.get("cuda"),
        rocm_label: observed.get("rocm"),
        "PyTorch architectures": " ".join(observed.get("torch_archs") or ()),
        "Python version": observed.get("python"),
        "OS": system_in_words(observed),
        "Machine": observed.get("machine"),
        driver_label: observed.get("driver") or host.driver,
    }
    for index, name in enumerate(_gpu_names(observed, host)):
        facts[f"GPU {index}"] = name
    facts["Architecture of the GPUs"] = observed.get("arch")
    facts["Cards, as the kernel names them"] = observed.get("card")
    facts["HSA_OVERRIDE_GFX_VERSION"] = observed.get("gfx_override")
    for library, label in libraries.NAMES.items():
        facts[label] = observed.get(library)
    if observed.get("zluda"):
        facts["ZLUDA"] = "yes"
    return [f"{label}: {value}" for label, value in facts.items() if value]


def _is_amd(observed: ObservedStack, host: Host) -> bool:
    if observed.get("rocm") or observed.get("zluda"):
        return True
    vendors = {gpu.vendor for gpu in host.gpus}
    return vendors == {Vendor.AMD}


def _gpu_names(observed: ObservedStack, host: Host) -> list[str]:
    """Return the GPUs that the cell saw or, if it saw none, the host's."""
    if devices := observed.get("devices"):
        return [device["name"] for device in devices]
    return [gpu.name for gpu in host.gpus]


def _repros(run: Run) -> Iterator[str]:
    by_file = group([result for result in run.results if not card_and_operator(result)], lambda result: result.file)
    rows = []
    for file in sorted(by_file):
        results = by_file[file]
        # The last column stands in for the star that marks unmeasured cases.
        mark = roll_up(results)._replace(incomplete=False)
        reasons = dict.fromkeys(result.message for result in results if result.outcome == Outcome.SKIP)
        why_skipped = shorten("; ".join(reasons), SKIP_REASONS_LENGTH)
        rows.append([escape(file), escape(mark.text), escape(why_skipped)])
    if rows:
        yield "### Repros"
        yield table(["Repro", "Result", "Why cases were skipped"], rows)


def _operators(run: Run) -> Iterator[str]:
    swept = [(names, result) for result in run.results if (names := card_and_operator(result))]
    if not swept:
        return
    rows = []
    left_out: dict[str, dict[str, None]] = {}  # the operators for each reason
    for card, pairs in group(swept, lambda pair: pair[0].card).items():
        passed = sum(result.outcome is Outcome.PASS for _, result in pairs)
        wrong = [names.operator for names, result in pairs if result.outcome not in (Outcome.PASS, Outcome.SKIP)]
        rows.append([str(card), str(passed), escape(some(wrong, MOST_OPERATORS_NAMED) or "none")])
    for names, result in swept:
        if result.outcome is Outcome.SKIP:
            left_out.setdefault(result.message, {})[names.operator] = None
    yield "### Operators"
    yield table(["GPU", "Agree with the CPU", "Do not, or did not run"], rows)
    yield _folded("Operators left out", [f"{reason}: {' '.join(names)}" for reason, names in left_out.items()])


def _excerpts(run: Run) -> Iterator[str]:
    logs = []
    for cell in run.cells:
        if cell.status == Status.ERROR:
            logs.append(("Log of the set-up", cell.log))
    # Read backwards, so that each file is left with its first failure.
    first_failures = {result.file: result for result in reversed(run.results) if result.is_new}
    for failure in first_failures.values():
        logs.append((f"Log of {failure.repro}", failure.log))

    for title, log in logs[:MOST_EXCERPTS]:
        yield _folded(title, log_excerpt(run, log).splitlines())


def _stack_details(observed: ObservedStack) -> Iterator[str]:
    loaded = observed.get("libraries") or {}
    paths = []
    for library_paths in loaded.values():
        paths += library_paths
    yield _folded("Libraries loaded", paths)

    variables = observed.get("env") or {}
    settings = [f"{name}={variables[name]}" for name in sorted(variables)]
    yield _folded("Variables", [shorten(setting, MESSAGE_LENGTH) for setting in settings])

    packages = observed.get("packages") or {}
    yield _folded("Packages", [f"{name}=={version}" for name, version in packages.items()])


def _folded(title: str, lines: Sequence[str]) -> str:
    """Return a block that opens on a click, or nothing if there are no lines."""
    if not lines:
        return ""
    summary = html.escape(one_line(title))
    return f"<details><summary>{summary}</summary>\n\n{_code_block(lines)}\n\n</details>"


def _code_block(lines: Sequence[str]) -> str:
    text = "\n".join(map(one_line, lines))
    fence = "```"
    while fence in text:
        fence += "`"
    return f"{fence}text\n{text}\n{fence}"
