"""A GPU, and what one vendor's driver says of this host."""

from __future__ import annotations

from dataclasses import dataclass, field

from repromatrix.incell.wire import TextEnum


class Vendor(TextEnum):
    NVIDIA = "nvidia"
    AMD = "amd"

    @property
    def label(self) -> str:
        """Its name in a message."""
        return self.name


@dataclass(frozen=True)
class Gpu:
    vendor: Vendor
    uuid: str  # names its lease; an AMD card that has none is called after its render node
    name: str
    arch: str
    memory: int = 0  # bytes
    index: int = 0  # as its driver counts; a MIG instance has its card's
    driver: str | None = None  # where the host has cards of both vendors, each has its own
    mig: int | None = None  # its place among its card's MIG instances
    card_uuid: str | None = None  # of the card that holds a MIG instance
    render_node: str | None = None  # AMD: /dev/dri/renderD128


@dataclass
class Inventory:
    """One vendor's GPUs on this host, and what is wrong with them."""

    gpus: list[Gpu] = field(default_factory=list)
    driver: str | None = None
    warnings: list[str] = field(default_factory=list)
    broken: str | None = None  # a GPU is there, but its driver cannot use it


@dataclass(frozen=True)
class NvmlFailure:
    """Why NVIDIA's management library could not list the GPUs."""

    cause: str
    library_is_missing: bool = False
    versions_differ: bool = False  # those of the driver's libraries and its kernel module
