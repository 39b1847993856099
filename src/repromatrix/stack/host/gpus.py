"""A GPU, and what one vendor's driver says of this host."""

from __future__ import annotations

from dataclasses import dataclass, field

from repromatrix.incell.wire import TextEnum

# The processors that LLVM's guide to AMDGPU lists as APUs. The MI300A, which is one too, is a server's accelerator.
_INTEGRATED_ARCHS = (
    *("gfx700", "gfx703", "gfx705", "gfx801", "gfx810"),
    *("gfx902", "gfx909", "gfx90c"),
    *("gfx1013", "gfx1033", "gfx1035", "gfx1036", "gfx1037", "gfx1103"),
)
_INTEGRATED_FAMILIES = ("gfx115", "gfx117")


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
    render_node: str | None = None  # AMD, except under WSL2: /dev/dri/renderD128
    has_rocr: bool = True  # AMD: on Windows, HIP reaches the card without that runtime and its list

    @property
    def model(self) -> str:
        """Its name and its architecture: "NVIDIA A10 (sm_86)"."""
        if self.arch in self.name:
            return self.name
        return f"{self.name} ({self.arch})"

    @property
    def is_integrated(self) -> bool:
        """Whether it is the graphics part of an AMD processor."""
        return self.arch in _INTEGRATED_ARCHS or self.arch.startswith(_INTEGRATED_FAMILIES)


@dataclass
class Inventory:
    """One vendor's GPUs on this host, and what is wrong with them."""

    gpus: list[Gpu] = field(default_factory=list)
    driver: str | None = None
    warnings: list[str] = field(default_factory=list)
    broken: str | None = None  # a GPU is there, but its driver cannot use it
    unseen: str | None = None  # why we cannot tell whether there is one
    hidden: dict[str, int] = field(default_factory=dict)  # how many GPUs each of the caller's variables leaves out


@dataclass(frozen=True)
class NvmlFailure:
    """Why NVIDIA's management library could not list the GPUs."""

    cause: str
    library_is_missing: bool = False
    versions_differ: bool = False  # those of the driver's libraries and its kernel module
