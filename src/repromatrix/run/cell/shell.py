"""Opens a cell for a person, with what a repro would have in it."""

from __future__ import annotations

import contextlib
import json
import os
import signal
import threading
from collections.abc import Sequence
from dataclasses import replace

from repromatrix.backends.leftovers import held_folder
from repromatrix.backends.protocol import Access, Runtime, Say
from repromatrix.incell.wire import Role, ShellSetup
from repromatrix.matrix.cell import Cell
from repromatrix.run.cell.lifecycle import lease_gpus
from repromatrix.run.cell.link import failure_to_start, messages_from
from repromatrix.run.cell.provision import Provisioned, Provisioner
from repromatrix.run.cell.setup import access_for, setup_for
from repromatrix.run.inputs import Inputs
from repromatrix.run.planner import Placement, Planner
from repromatrix.run.tools import make_tools
from repromatrix.stack.host import Gpu
from repromatrix.util.threads import cores, ignoring


def open_shell(inputs: Inputs, cell: Cell, program: Sequence[str], say: Say) -> int:
    """Run `program` in the cell, or a shell if it is empty, and return its exit status."""
    never_cancelled = threading.Event()
    tools = make_tools(inputs, never_cancelled)
    route = Planner(inputs.settings, tools).route(cell)
    provisioner = Provisioner(inputs, tools.environments, tools.uv)

    def prepare_in(placement: Placement, announcement: str) -> tuple[Provisioned, list[Gpu]]:
        with contextlib.ExitStack() as attempt:
            provisioned = provisioner.provision(cell, placement, attempt, say)
            gpus = attempt.enter_context(lease_gpus(cell, route, never_cancelled))
            if placement is not route.placements[-1]:
                _require_a_start(provisioned, access_for(inputs, provisioned, gpus))
            resources.enter_context(attempt.pop_all())
        say(announcement)
        return provisioned, gpus

    with contextlib.ExitStack() as resources:
        provisioned, gpus = route.on_first_that_works(prepare_in)
        setup = setup_for(inputs, cell, provisioned, gpus, cores())
        setup["environ"].setdefault("TERM", os.environ.get("TERM", "dumb"))
        access = access_for(inputs, provisioned, gpus)
        return _interact(provisioned.runtime, {**setup, "program": list(program)}, access)


def _require_a_start(provisioned: Provisioned, access: Access) -> None:
    """Try the backend first, since on the user's terminal its failure would pass for the program's exit status."""
    with contextlib.closing(provisioned.runtime.start(Role.SURVEY, access)) as connection:
        if not any(messages_from(connection)):
            raise failure_to_start(provisioned.backend_name, connection)


def _interact(runtime: Runtime, setup: ShellSetup, access: Access) -> int:
    # The setup goes in a private file: the terminal has the standard input, and an argument would show its secrets.
    with held_folder() as folder, ignoring(signal.SIGINT):  # Ctrl-C belongs to the shell
        setup_file = folder / "setup.json"
        setup_file.write_text(json.dumps(setup), encoding="utf-8")
        access = replace(access, folders=[*access.folders, folder])
        return runtime.interact([Role.SHELL.value, str(setup_file)], access)
