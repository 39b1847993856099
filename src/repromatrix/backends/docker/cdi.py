"""The names that Container Device Interface (CDI) files give to NVIDIA GPUs."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

import yaml

from repromatrix.stack.host import Gpu
from repromatrix.util.files import read_if_present

_KIND = "nvidia.com/gpu"


def device_names(gpus: Sequence[Gpu], folders: Sequence[str], root: Path) -> list[str]:
    """Return a name for each GPU, or nothing unless the files in `folders` describe them all."""
    described = _described_devices(folders, root)
    if described == {"all"}:  # as on WSL2, where CUDA_VISIBLE_DEVICES then narrows the choice
        return [f"{_KIND}=all"]
    names = []
    for gpu in gpus:
        number = str(gpu.index) if gpu.mig is None else f"{gpu.index}:{gpu.mig}"
        if gpu.uuid in described:
            names.append(f"{_KIND}={gpu.uuid}")
        elif number in described:
            names.append(f"{_KIND}={number}")
        else:
            return []
    return names


def _described_devices(folders: Sequence[str], root: Path) -> set[str]:
    devices: set[str] = set()
    for name in folders:
        folder = root / name.lstrip("/")
        for file in [*folder.glob("*.yaml"), *folder.glob("*.json")]:
            devices.update(_devices_in(file))
    return devices


def _devices_in(file: Path) -> list[str]:
    try:
        spec = yaml.load(read_if_present(file), yaml.BaseLoader)  # all as text: YAML would read 1:0 as sixty
        if spec["kind"] != _KIND:
            return []
        return [str(device["name"]) for device in spec["devices"]]
    except (yaml.YAMLError, KeyError, TypeError):
        return []  # the daemon passes over a bad file too
