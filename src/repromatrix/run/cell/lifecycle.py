"""The life of one cell, from top to bottom."""

from __future__ import annotations

import contextlib
import logging
import threading
from dataclasses import dataclass
from pathlib import Path

from repromatrix.backends.local import env_modules
from repromatrix.envs.cache import cache_folder, key_of
from repromatrix.envs.project.resolution import are_in_use
from repromatrix.incell.observed import ObservedStack
from repromatrix.incell.wire import Role
from repromatrix.matrix.cell import Cell
from repromatrix.run.capacity import Capacity
from repromatrix.run.cell.artifacts import ArtifactStore
from repromatrix.run.cell.client import CellClient
from repromatrix.run.cell.link import Link
from repromatrix.run.cell.provision import Provisioned, Provisioner
from repromatrix.run.cell.setup import access_for, setup_for, stack_variables
from repromatrix.run.inputs import Inputs
from repromatrix.run.masks import mask_for
from repromatrix.run.measure.bench import Bench
from repromatrix.run.measure.measurement import measure
from repromatrix.run.planner import Placement, Route
from repromatrix.run.recorder import Recorder
from repromatrix.run.resume import EarlierResults, Stamps
from repromatrix.stack import observed as observed_stack
from repromatrix.stack.cards import own_names
from repromatrix.stack.host import Gpu
from repromatrix.stack.host.leases import lease
from repromatrix.util.text import listed

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class StartedCell:
    provisioned: Provisioned
    client: CellClient
    gpus: list[Gpu]


@dataclass(frozen=True)
class Lifecycle:
    """The cells of a run share all of this but `inputs`, to which a block may add."""

    inputs: Inputs
    provisioner: Provisioner
    capacity: Capacity
    earlier: EarlierResults
    repeat: int
    results: Path
    run_folder: Path
    cancelled: threading.Event
    has_leased_gpus: bool = False  # the caller holds the first of each route's, for cells that take turns

    def run(self, cell: Cell, route: Route, recorder: Recorder) -> None:
        with self.capacity.room_in_cache(cell), contextlib.ExitStack() as resources:
            if bench := self.open(cell, route, recorder, resources):
                self._measure(bench)

    def open(self, cell: Cell, route: Route, recorder: Recorder, resources: contextlib.ExitStack) -> Bench | None:
        """Start the cell, and record its stack. Return None if that is not what it declared."""
        stamps = Stamps(self.inputs, cell, self.results, self.run_folder, self.capacity.threads_per_repro)
        started = self._start(cell, route, recorder, resources)
        observed = self._observe(cell, started, recorder)
        recorder.name_projects(started.provisioned.projects)
        if not self._confirm(cell, observed, [*route.warnings, *started.provisioned.warnings], recorder):
            return None
        if unprotected := started.client.unprotected:
            recorder.say_once(f"too large to copy, so a repro could change the project's own: {listed(unprotected)}")
        return Bench(
            started.client, started.provisioned, recorder, self.earlier, stamps, self.repeat, self.inputs.selection
        )

    def _start(self, cell: Cell, route: Route, recorder: Recorder, resources: contextlib.ExitStack) -> StartedCell:
        """Start the cell in the first backend that works. A backend that fails gives back all that it took."""

        def start_in(placement: Placement, announcement: str) -> StartedCell:
            with contextlib.ExitStack() as attempt:
                provisioned = self._provision(cell, placement, recorder, attempt)
                gpus = route.gpus[: cell.gpus]
                if not self.has_leased_gpus:
                    gpus = attempt.enter_context(lease_gpus(cell, route, self.cancelled))
                client = self._start_supervisor(cell, provisioned, gpus, attempt)
                resources.enter_context(attempt.pop_all())
            recorder.say(announcement)
            return StartedCell(provisioned, client, gpus)

        return route.on_first_that_works(start_in)

    def _provision(
        self, cell: Cell, placement: Placement, recorder: Recorder, resources: contextlib.ExitStack
    ) -> Provisioned:
        turn_to_install = contextlib.nullcontext() if placement.is_cached else self.capacity.installs.take()
        with turn_to_install:
            return self.provisioner.provision(cell, placement, resources, recorder.say)

    def _start_supervisor(
        self, cell: Cell, provisioned: Provisioned, gpus: list[Gpu], resources: contextlib.ExitStack
    ) -> CellClient:
        our_folders = [self.run_folder.parent.resolve(), cache_folder(self.inputs.settings)]
        setup = setup_for(self.inputs, cell, provisioned, gpus, self.capacity.threads_per_repro, our_folders)
        access = access_for(self.inputs, provisioned, gpus)
        connection = provisioned.runtime.start(Role.SUPERVISE, access)
        link = Link(connection, setup, self.cancelled)
        resources.callback(link.close)
        link.wait_until_ready(provisioned.backend_name)
        return CellClient(link, setup, self.capacity.repros, self.cancelled)

    def _observe(self, cell: Cell, started: StartedCell, recorder: Recorder) -> ObservedStack:
        """Ask the cell what is in it, and add what only the host knows."""
        observation = started.client.observe()
        provisioned = started.provisioned
        recorder.mask = mask_for(
            self.inputs, cell, site_folders=provisioned.site_folders, python_prefixes=observation["prefixes"]
        )
        observed = observation["stack"]
        observed["backend"] = provisioned.backend_name
        observed["image"] = provisioned.runtime.image
        observed["env"] = stack_variables(self.inputs.settings, cell)
        observed["project"] = self._project_digest()
        resolution = cell.get("resolution")
        if resolution and are_in_use(provisioned.resolved, observed.get("packages", {})):
            observed["resolution"] = resolution
        if cards := own_names(started.gpus, observed):
            observed["card"] = cards
        if cell.modules:
            observed["modules"] = " ".join(env_modules.load(cell).names)
        return observed

    def _project_digest(self) -> str | None:
        digests = [project.digest for project in self.inputs.installs.projects]
        if not digests:
            return None
        return key_of("", digests).lstrip("-")

    def _confirm(self, cell: Cell, observed: ObservedStack, warnings: list[str], recorder: Recorder) -> bool:
        """Record the observed stack, and return whether it is what the cell declared."""
        check = observed_stack.check(cell, observed)
        recorder.cell_observed(observed, check, warnings)
        log.debug(
            "[%s] observed torch %s, Python %s and %s GPUs; mismatches: %s; unconfirmed: %s",
            cell.id,
            observed.get("torch"),
            observed.get("python"),
            observed.get("gpus"),
            "; ".join(check.errors) or "none",
            ", ".join(check.unconfirmed) or "none",
        )
        return not check.errors

    def _measure(self, bench: Bench) -> None:
        recorder = bench.recorder
        artifacts = ArtifactStore(self.run_folder, recorder)
        bench.client.on_artifacts = artifacts.add
        measure(bench, self.inputs)
        if artifacts.kept:
            recorder.say_once(f"artifacts are in {artifacts.folder.parent}")
        elif self.inputs.settings.artifacts:
            recorder.say("no artifact was kept")


def lease_gpus(cell: Cell, route: Route, cancelled: threading.Event) -> contextlib.AbstractContextManager[list[Gpu]]:
    """Wait until the cell's GPUs are free, and hold them."""
    if not cell.gpus:
        return contextlib.nullcontext([])
    return lease(route.gpus, cell.gpus, cancelled)
