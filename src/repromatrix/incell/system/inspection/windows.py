"""With no signals between processes, and no way to see into another."""

from __future__ import annotations

import contextlib
import ctypes
import faulthandler
import functools
import os
import signal
import sys
from ctypes import byref, c_int, c_void_p, wintypes
from typing import Any

from ..win32 import Handle, checked, closing, kernel32, memory_of

STDERR = 2
_STACK_EVENT = "Local\\repromatrix-stack-{pid}"
_SET_EVENT = 0x2
_FOR_EVER = wintypes.ULONG(0xFFFFFFFF)
_ONLY_ONCE = 0x8
_STARTS_A_PROGRAM = frozenset({"_winapi.CreateProcess", "os.system", "os.spawn", "os.startfile"})


def enable_stack_dumps(descriptor: int = STDERR) -> None:
    """Print the stack in a crash, and when the supervisor asks."""
    faulthandler.enable(descriptor)
    _abort_on_request()


@functools.lru_cache(maxsize=None)
def _abort_on_request() -> None:
    """faulthandler cannot be signalled here. So one of Windows' threads waits, and calls raise(SIGABRT): no GIL."""
    event = checked(kernel32.CreateEventW(None, True, False, _STACK_EVENT.format(pid=os.getpid())))
    raise_signal = ctypes.CDLL("ucrtbase")["raise"]
    abort = c_void_p(signal.SIGABRT.value)
    checked(kernel32.RegisterWaitForSingleObject(byref(Handle()), event, raise_signal, abort, _FOR_EVER, _ONLY_ONCE))


def request_stack(pid: int) -> None:
    """It also ends the process."""
    name = _STACK_EVENT.format(pid=pid)
    with contextlib.suppress(OSError), closing(kernel32.OpenEventW(_SET_EVENT, False, name)) as event:
        kernel32.SetEvent(event)


def reset_peak_memory() -> None:
    """It cannot be, so `memory` gives the peak for both, and only a rise above an earlier one counts."""


def memory() -> tuple[int, int]:
    peak = memory_of(kernel32.GetCurrentProcess()).peak_working_set
    return peak, peak


def use_of_children() -> object:
    """Return something that differs once another child has run."""
    return len(_programs_started())


@functools.lru_cache(maxsize=None)
def _programs_started() -> list[str]:
    started: list[str] = []
    sys.addaudithook(lambda event, _: started.append(event) if event in _STARTS_A_PROGRAM else None)
    return started


def uses_gpu(pid: int) -> bool:
    """Only this process can be asked."""
    return pid == os.getpid() and (_has_a_cuda_context() or _torch_has_allocated())


def _has_a_cuda_context() -> bool:
    if not kernel32.GetModuleHandleW("nvcuda.dll"):
        return False
    driver = ctypes.CDLL("nvcuda.dll")
    count = c_int()
    active = c_int()
    with contextlib.suppress(AttributeError):  # a stand-in for the driver may lack a function
        driver.cuDeviceGetCount(byref(count))  # it stays 0 if nothing has called cuInit
        for device in range(count.value):
            driver.cuDevicePrimaryCtxGetState(device, byref(c_int()), byref(active))
            if active:
                return True
    return False


def _torch_has_allocated() -> bool:
    """Any call to HIP would itself open the GPU."""
    cuda: Any = sys.modules.get("torch.cuda")
    return bool(cuda and cuda.is_initialized() and any(map(cuda.max_memory_allocated, range(cuda.device_count()))))
