"""Kernels run asynchronously, so the fault of a repro's last one shows only if something waits for it."""

from __future__ import annotations

from typing import Any

from .modules import namespace_of

_REFUSED_DURING_CAPTURE = "when stream is capturing"  # the wait itself was refused, which is no fault of a kernel


def pending_gpu_fault() -> str | None:
    """Wait for each GPU that this process has opened, and return the first fault as one line."""
    return _fault_in_torch() or _fault_in_driver()


def _fault_in_torch() -> str | None:
    torch = namespace_of("torch")
    try:
        if "cuda" in torch and torch["cuda"].is_initialized():
            _synchronise(torch)
    except RuntimeError as error:
        first_line = str(error).strip().partition("\n")[0]
        if _REFUSED_DURING_CAPTURE not in first_line:
            return first_line or type(error).__name__
    except Exception:  # the repro has replaced parts of torch, so only the driver can tell
        pass
    return None


def _synchronise(torch: dict[str, Any]) -> None:
    cuda = torch["cuda"]
    has_context = getattr(torch.get("_C"), "_cuda_hasPrimaryContext", None)
    if has_context is None:
        cuda.synchronize()
        return
    for device in range(cuda.device_count()):
        if has_context(device):  # waiting for any other would open it
            cuda.synchronize(device)


def _fault_in_driver() -> str | None:
    from .gpu_drivers import driver_fault  # it imports ctypes, which a CPU cell's jobs do not need

    return driver_fault()
