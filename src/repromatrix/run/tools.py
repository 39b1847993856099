"""The cache, the installer and the backends that one command works with."""

from __future__ import annotations

import threading
from dataclasses import dataclass

from repromatrix.backends.protocol import Backend, BackendContext, make_backends
from repromatrix.envs.base import Environments
from repromatrix.envs.cache import Cache, cache_folder
from repromatrix.envs.uv import Uv
from repromatrix.run.inputs import Inputs


@dataclass(frozen=True)
class Tools:
    uv: Uv
    environments: Environments
    backends: dict[str, Backend]


def make_tools(inputs: Inputs, cancelled: threading.Event, *, on_cluster: bool = False, offline: bool = False) -> Tools:
    """Connect to nothing and install nothing yet. `BackendContext` explains the two switches."""
    cache = Cache(cache_folder(inputs.settings), cancelled)
    uv = Uv(cache)
    environments = Environments(
        uv, inputs.settings, lambda cell: inputs.installs_for(cell).requirements, offline=offline
    )
    context = BackendContext(inputs.settings, inputs.root, cache, uv, on_cluster=on_cluster, offline=offline)
    return Tools(uv, environments, make_backends(context))
