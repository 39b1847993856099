"""The life of one cell: provision it, lease its GPUs, observe its stack, and only then measure."""

from __future__ import annotations

import contextlib
from dataclasses import dataclass, replace
from typing import Any

from repromatrix.backends.local import env_modules
from repromatrix.envs.cache import key_of
from repromatrix.errors import Cancelled, CellError, CellUnavailable
from repromatrix.matrix.cell import Cell
from repromatrix.run.cell.client import Session
from repromatrix.run.cell.link import Link
from repromatrix.run.cell.measure import Measurement
from repromatrix.run.cell.provision import provision
from repromatrix.run.cell.setup import access_for, mask_for, recorded, setup_for
from repromatrix.run.planner import Planner, Route, brings_python
from repromatrix.run.recorder import Recorder
from repromatrix.run.resume import Earlier
from repromatrix.stack import observed as stacks
from repromatrix.stack.host.leases import lease
from repromatrix.util.threads import Slots


@dataclass(frozen=True)
class Shared:
    """What the cells of a run have in common."""

    planner: Planner
    slots: Slots  # repros at once
    torches: Slots  # environments held at once, which the cache must have room for
    installers: Slots
    threads: int  # for each repro
    repeat: int
    earlier: Earlier


def run_cell(cell: Cell, shared: Shared, recorder: Recorder) -> None:
    """Whatever goes wrong in it costs only this cell."""
    try:
        route = shared.planner.route(cell)
        with contextlib.ExitStack() as held:
            session = _start(cell, route, shared, recorder, held)
            if _confirm(cell, session, shared, recorder):
                Measurement(session, recorder, shared.earlier, shared.repeat).run(shared.planner.project.repros)
    except (CellUnavailable, CellError, OSError) as error:
        if shared.planner.cache.cancelled.is_set():
            raise Cancelled from error
        status = "not-run" if isinstance(error, CellUnavailable) else "error"
        log = error.log if isinstance(error, CellError) else ""
        recorder.update_cell(replace(recorder.record, status=status, reason=str(error)), log)


def _start(cell: Cell, route: Route, shared: Shared, recorder: Recorder, held: contextlib.ExitStack) -> Session:
    if cell.get("torch") and not brings_python(cell):
        held.enter_context(shared.torches.take(key=(cell.get("torch"), cell.get("cuda"), cell.get("rocm"))))
    return route.on_first_that_works(lambda backend, why: _start_on(backend, why, cell, route, shared, recorder, held))


def _start_on(
    backend: str, why: str, cell: Cell, route: Route, shared: Shared, recorder: Recorder, held: contextlib.ExitStack
) -> Session:
    planner, project, cancelled = shared.planner, shared.planner.project, shared.planner.cache.cancelled
    with contextlib.ExitStack() as attempt:
        with contextlib.nullcontext() if planner.is_cached(cell) else shared.installers.take():
            ready = provision(planner, cell, backend, attempt, recorder.say)
        gpus = attempt.enter_context(lease(route.gpus, cell.gpus, cancelled)) if cell.gpus else []
        setup = setup_for(project, cell, ready, gpus, shared.threads)
        link = Link(ready.runtime.start("supervise", access_for(project, ready, gpus)), setup, cancelled)
        attempt.callback(link.close)
        held.enter_context(attempt.pop_all())
    recorder.say(f"backend {backend}{why}")
    return Session(link, ready, setup, shared.slots, xdist=planner.settings.isolation == "xdist")


def _confirm(cell: Cell, session: Session, shared: Shared, recorder: Recorder) -> bool:
    """Records the observed stack. A cell that is not what it declared gives no results."""
    observed = session.observe()
    recorder.mask = mask_for(shared.planner.project, cell, session.ready.site_folders, observed.pop("prefixes"))
    observed |= _seen_from_outside(cell, session, shared)
    check = stacks.check(cell, observed)
    host_warnings = shared.planner.host.warnings if cell.gpus else []
    record = replace(
        recorder.record,
        status="error" if check.errors else "ran",
        reason="; ".join(check.errors) or None,
        stack=None if check.errors else stacks.digest(observed),
        observed=observed,
        unconfirmed=check.unconfirmed,
        warnings=[*host_warnings, *session.ready.warnings, *check.warnings],
    )
    recorder.update_cell(record)
    return not check.errors


def _seen_from_outside(cell: Cell, session: Session, shared: Shared) -> dict[str, Any]:
    projects = [project.digest for project in shared.planner.project.installs.projects]
    return {
        "backend": session.ready.backend,
        "image": session.ready.runtime.image,
        "env": recorded(shared.planner.project, cell),
        "project": key_of("", projects).lstrip("-") if projects else None,
        **env_modules.observed(cell),
    }
