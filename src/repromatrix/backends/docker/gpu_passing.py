"""How a container engine is given a cell's GPUs. `demands.visibility` has the variables that go with these."""

from __future__ import annotations

import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import yaml

from repromatrix.errors import CellUnavailable
from repromatrix.stack.host import Gpu
from repromatrix.util.files import read_if_present
from repromatrix.util.versions import parts

_CDI_KIND = "nvidia.com/gpu"
_PODMAN_CDI_FOLDERS = ("/etc/cdi", "/var/run/cdi")
_PODMAN_TAKES_CDI_FROM = (5, 4)  # over its Docker API; older ones drop the request in silence
_TOOLKIT_HOOK = "nvidia-container-runtime-hook"
_TOOLKIT_CONFIG = "etc/nvidia-container-runtime/config.toml"
_WRITE_CDI = "sudo nvidia-ctk cdi generate --output=/etc/cdi/nvidia.yaml"


def docker_options(gpus: Sequence[Gpu], engine_info: Mapping[str, Any], root: Path = Path("/")) -> dict[str, Any]:
    """Host-config keywords for the Docker SDK. `engine_info` is `client.info()` of an engine on this host."""
    if not gpus:
        return {}
    if gpus[0].vendor == "amd":
        return _amd(gpus, engine_info, root)
    return _nvidia_on_podman(gpus, engine_info, root) if _is_podman(engine_info) else _nvidia(gpus, engine_info, root)


def _is_podman(engine_info: Mapping[str, Any]) -> bool:
    return "BuildahVersion" in engine_info


def _has_option(engine_info: Mapping[str, Any], name: str) -> bool:
    return any(f"name={name}" in option for option in engine_info.get("SecurityOptions") or ())


def _nvidia(gpus: Sequence[Gpu], engine_info: Mapping[str, Any], root: Path) -> dict[str, Any]:
    """The toolkit's hook comes first: unlike a CDI file, it cannot be stale after a driver upgrade."""
    uuids = [gpu.uuid for gpu in gpus]
    has_hook = "nvidia" in (engine_info.get("Runtimes") or {}) or shutil.which(_TOOLKIT_HOOK)
    needs_cgroups = _has_option(engine_info, "rootless") and not _toolkit_skips_cgroups(root)
    if has_hook and not needs_cgroups:
        return {"device_requests": [_request("nvidia", uuids, [["gpu", "compute", "utility"]])]}
    if names := _cdi_names(gpus, engine_info.get("CDISpecDirs") or (), root):
        return {"device_requests": [_request("cdi", names, [])]}
    if has_hook:
        raise CellUnavailable(
            "rootless Docker cannot pass NVIDIA GPUs until the toolkit leaves cgroups alone: "
            "sudo nvidia-ctk config --set nvidia-container-cli.no-cgroups --in-place"
        )
    raise CellUnavailable("Docker cannot pass NVIDIA GPUs: install the NVIDIA Container Toolkit and restart Docker")


def _nvidia_on_podman(gpus: Sequence[Gpu], engine_info: Mapping[str, Any], root: Path) -> dict[str, Any]:
    version = engine_info.get("ServerVersion") or ""
    if parts(version) < _PODMAN_TAKES_CDI_FROM:
        raise CellUnavailable(f"Podman {version} cannot pass NVIDIA GPUs through its socket; 5.4 and newer can")
    names = _cdi_names(gpus, _PODMAN_CDI_FOLDERS, root)
    if not names:
        raise CellUnavailable(f"Podman cannot pass NVIDIA GPUs that no CDI file describes. Write one: {_WRITE_CDI}")
    return {"device_requests": [_request("cdi", names, [])]}


def _amd(gpus: Sequence[Gpu], engine_info: Mapping[str, Any], root: Path) -> dict[str, Any]:
    nodes = ["/dev/kfd", *(str(gpu.render_node) for gpu in gpus)]
    try:
        states = [(root / node.lstrip("/")).stat() for node in nodes]
    except OSError as error:
        raise CellUnavailable(f"the AMD GPU cannot be passed: {error.filename}: {error.strerror}") from error
    groups = sorted({str(state.st_gid) for state in states})  # by number: the image may not know their names
    if _has_option(engine_info, "rootless"):  # the host's groups mean nothing in its user namespace
        if _is_podman(engine_info):
            groups = ["keep-groups"]
        elif all(state.st_mode & 0o006 == 0o006 for state in states):
            groups = []
        else:
            raise CellUnavailable("rootless Docker can pass an AMD GPU only if every user may open its device files")
    return {"devices": [f"{node}:{node}:rw" for node in nodes], "group_add": groups}


def _request(driver: str, ids: list[str], capabilities: list[list[str]]) -> Any:
    """Always by id: a count would give every cell the same first GPUs."""
    from docker.types import DeviceRequest

    return DeviceRequest(driver=driver, device_ids=ids, capabilities=capabilities)


def _toolkit_skips_cgroups(root: Path) -> bool:
    return any(
        line.replace(" ", "") == "no-cgroups=true" for line in read_if_present(root / _TOOLKIT_CONFIG).splitlines()
    )


def _cdi_names(gpus: Sequence[Gpu], folders: Sequence[str], root: Path) -> list[str]:
    """Empty unless every GPU is described. WSL2 has only `all`, which CUDA_VISIBLE_DEVICES then narrows."""
    described = {name for folder in folders for name in _cdi_devices(root / folder.lstrip("/"))}
    if described == {"all"}:
        return [f"{_CDI_KIND}=all"]
    names = []
    for gpu in gpus:
        number = str(gpu.index) if gpu.mig is None else f"{gpu.index}:{gpu.mig}"
        name = next((name for name in (gpu.uuid, number) if name in described), None)
        if name is None:
            return []
        names.append(f"{_CDI_KIND}={name}")
    return names


def _cdi_devices(folder: Path) -> list[str]:
    names = []
    for file in [*folder.glob("*.yaml"), *folder.glob("*.json")]:
        try:
            spec = yaml.load(read_if_present(file), yaml.BaseLoader)  # all as text: YAML would read 1:0 as sixty
            if spec["kind"] == _CDI_KIND:
                names += [str(device["name"]) for device in spec["devices"]]
        except (yaml.YAMLError, KeyError, TypeError):
            continue  # the engine passes over a bad file too
    return names
