"""What the kernel calls a cell's AMD cards, since ROCm may call them something else.

ROCm says "AMD Radeon Graphics" for any card when it cannot find libdrm's list of names, as in a wheel.
Under HSA_OVERRIDE_GFX_VERSION it reports that architecture, and not the card's.
"""

from __future__ import annotations

from collections.abc import Sequence

from repromatrix.incell.observed import ObservedStack
from repromatrix.matrix.axes.gpus import CARD_SEPARATOR
from repromatrix.stack.host import Gpu, Vendor


def own_names(leased: Sequence[Gpu], observed: ObservedStack) -> str | None:
    """Return "AMD Radeon RX 6700 XT (gfx1031)". None if the cell sees other cards than the leased ones."""
    if not leased or leased[0].vendor != Vendor.AMD:
        return None
    if not _sees_these_cards(leased, observed):
        return None
    return CARD_SEPARATOR.join(sorted({gpu.model for gpu in leased}))


def _sees_these_cards(leased: Sequence[Gpu], observed: ObservedStack) -> bool:
    devices = observed.get("devices") or []
    if len(devices) != len(leased):
        return False
    if observed.get("gfx_override"):
        return True
    seen_archs = sorted(device["arch"] or "" for device in devices)
    return seen_archs == sorted(gpu.arch for gpu in leased)
