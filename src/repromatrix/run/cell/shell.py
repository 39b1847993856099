"""A cell, opened for a person."""

from __future__ import annotations

import contextlib
import json
import os
import signal
from collections.abc import Callable, Sequence
from dataclasses import replace

from repromatrix.backends.leftovers import held_folder
from repromatrix.matrix.cell import Cell
from repromatrix.run.cell.provision import provision
from repromatrix.run.cell.setup import access_for, setup_for
from repromatrix.run.inputs import Project
from repromatrix.run.planner import Planner
from repromatrix.stack.host.leases import lease
from repromatrix.util.threads import cores


def open_shell(project: Project, cell: Cell, program: Sequence[str], say: Callable[[str], None]) -> int:
    planner = Planner(project)
    route = planner.route(cell)

    def on(backend: str, why: str) -> int:
        with contextlib.ExitStack() as held:
            ready = provision(planner, cell, backend, held, say)
            gpus = held.enter_context(lease(route.gpus, cell.gpus, planner.cache.cancelled)) if cell.gpus else []
            setup = setup_for(project, cell, ready, gpus, cores())
            setup["environ"].setdefault("TERM", os.environ.get("TERM", "dumb"))
            # In a private file, as the terminal has the standard input and an argument would show secrets to all.
            folder = held.enter_context(held_folder())
            (folder / "setup.json").write_text(json.dumps({**setup, "program": list(program)}), encoding="utf-8")
            access = access_for(project, ready, gpus)
            say(f"backend {backend}{why}")
            held.callback(
                signal.signal, signal.SIGINT, signal.signal(signal.SIGINT, lambda *_: None)
            )  # it is the shell's
            return ready.runtime.interact(
                ["shell", str(folder / "setup.json")], replace(access, folders=[*access.folders, folder])
            )

    return route.on_first_that_works(on)
