"""Which of the `runners` takes each cell. It reads only their descriptions, never this host."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

from repromatrix.errors import CellUnavailable, InputError
from repromatrix.matrix.cell import Cell
from repromatrix.matrix.settings import Runner
from repromatrix.stack import builds
from repromatrix.stack.demands import driver_meets, eligible_gpus
from repromatrix.stack.host import Gpu, Host
from repromatrix.util.versions import parts

MOST_SHARDS = 250  # GitHub allows 256 jobs, and the nightly has some of its own
MOST_REFUSALS = 3
HOSTED = Runner("github", labels=("ubuntu-latest",))
AMD_CARD = re.compile(r"(?i)\b(gfx\w+|MI\d+\w*|RX ?\d+|AMD|Radeon|Instinct)\b")
ARCHITECTURE = re.compile(r"\b(gfx\w+|sm_\d+)")
OLDEST_NVIDIA_DRIVER = 100  # amdgpu's versions are far below
NEWEST_OF_BRANCH = ".9999"


@dataclass(frozen=True)
class Shard:
    name: str  # safe as a folder's or an artifact's
    runner: Runner
    cells: list[Cell]


def github_runners(runners: Sequence[Runner]) -> list[Runner]:
    return [runner for runner in runners if runner.labels] or [HOSTED]


def slurm_runners(runners: Sequence[Runner]) -> list[Runner]:
    return [runner for runner in runners if runner.partition or runner.constraint or not runner.labels]


def runner_for(cell: Cell, runners: Sequence[Runner]) -> Runner:
    """The first that can take it, so that a cell meets the same host every night. A CPU cell spares the GPUs."""
    if no_build := builds.why_no_build(cell):
        raise CellUnavailable(no_build)
    if not cell.gpus:
        return min(runners, key=lambda runner: runner.gpus > 0)
    refusals = []
    for runner in runners:
        if runner.gpus:
            refusal = _why_not(cell, runner)
            if refusal is None:
                return runner
            refusals.append(refusal)
    others = len(refusals) - MOST_REFUSALS
    shown = refusals[:MOST_REFUSALS] + [f"and {others} more"] * (others > 0)
    raise CellUnavailable(f"no runner can take it: {'; '.join(shown) or 'none of the `runners` has a GPU'}")


def make_shards(cells: Sequence[Cell], runners: Sequence[Runner]) -> tuple[list[Shard], dict[str, str]]:
    """Cells that download the same things go together. Also returns why each of the rest has no runner."""
    groups: defaultdict[Runner, defaultdict[object, list[Cell]]] = defaultdict(lambda: defaultdict(list))
    unrouted = {}
    for cell in cells:
        try:
            groups[runner_for(cell, runners)][_downloads(cell)].append(cell)
        except CellUnavailable as error:
            unrouted[cell.id] = str(error)
    if len(groups) > MOST_SHARDS:
        raise InputError(f"these cells need {len(groups)} runners, and a night has {MOST_SHARDS} jobs. Use --cells.")
    batches = {runner: list(grouped.values()) for runner, grouped in groups.items()}
    for _ in range(sum(map(len, batches.values())) - MOST_SHARDS):
        most = max(batches.values(), key=len)
        most.sort(key=len, reverse=True)
        most.append(most.pop() + most.pop())
    listed = [(runner, batch) for runner, grouped in batches.items() for batch in grouped]
    shards = [
        Shard(f"{number}-{re.sub(r'[^A-Za-z0-9_]+', '-', runner.name)[:40]}", runner, batch)
        for number, (runner, batch) in enumerate(listed, 1)
    ]
    return shards, unrouted


def _downloads(cell: Cell) -> object:
    if cell.get("interpreter") or not (cell.get("torch") or cell.get("image")):
        return None
    return cell.get("torch"), cell.get("python"), builds.build_tag(cell), cell.get("image")


def _why_not(cell: Cell, runner: Runner) -> str | None:
    demand, driver = cell.get("driver"), runner.driver
    if demand and not (driver and driver_meets(driver, demand)):
        return f"needs driver {demand}, {runner.name} {f'has {driver}' if driver else 'names none'}"
    if driver and len(parts(driver)) == 1:  # a branch: CUDA's floor within it is for the host to check
        driver += NEWEST_OF_BRANCH
        cell = replace(cell, declared={**cell.declared, "driver": driver}) if demand else cell
    model = runner.gpu or "an unnamed GPU"
    architecture = ARCHITECTURE.search(model)
    is_amd = AMD_CARD.search(model) or (driver and parts(driver)[0] < OLDEST_NVIDIA_DRIVER)
    card = Gpu("amd" if is_amd else "nvidia", "", model, architecture[0] if architecture else "")
    try:
        eligible_gpus(cell, Host([card] * runner.gpus, driver, runner=runner.name))
    except CellUnavailable as error:
        return str(error)
    return None
