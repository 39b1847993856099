"""How Docker or Podman is given a cell's GPUs. `demands.visibility` has the variables that go with these options."""

from __future__ import annotations

import logging
import os
import shutil
import stat
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from repromatrix.backends.docker import cdi
from repromatrix.backends.docker.daemon import DaemonInfo
from repromatrix.errors import CellUnavailable
from repromatrix.stack.host import Gpu, Vendor
from repromatrix.util import versions
from repromatrix.util.files import read_if_present

log = logging.getLogger(__name__)

HostOptions = dict[str, list[Any]]  # keywords for the SDK's `create_host_config`

_PODMAN_CDI_FOLDERS = ("/etc/cdi", "/var/run/cdi")
_PODMAN_TAKES_CDI_FROM = (5, 4)  # over its Docker API; older ones silently drop the request
_TOOLKIT_HOOK = "nvidia-container-runtime-hook"
_TOOLKIT_CONFIG = "etc/nvidia-container-runtime/config.toml"
_WRITE_CDI = "sudo nvidia-ctk cdi generate --output=/etc/cdi/nvidia.yaml"
_OPEN_TO_ALL = stat.S_IROTH | stat.S_IWOTH


def docker_options(gpus: Sequence[Gpu], info: DaemonInfo, root: Path = Path("/")) -> HostOptions:
    """Return the options that pass these GPUs, or raise CellUnavailable. `root` holds etc/ and dev/."""
    if not gpus:
        return {}
    if gpus[0].vendor == Vendor.AMD:
        return _amd(gpus, info, root)
    if _is_podman(info):
        return _nvidia_on_podman(gpus, info, root)
    return _nvidia_on_docker(gpus, info, root)


def _is_podman(info: DaemonInfo) -> bool:
    return "BuildahVersion" in info


def _is_rootless(info: DaemonInfo) -> bool:
    security_options = info.get("SecurityOptions") or ()
    return any("name=rootless" in option for option in security_options)


def _nvidia_on_docker(gpus: Sequence[Gpu], info: DaemonInfo, root: Path) -> HostOptions:
    runtimes = info.get("Runtimes") or {}
    has_hook = "nvidia" in runtimes or shutil.which(_TOOLKIT_HOOK) is not None
    hook_lacks_cgroups = _is_rootless(info) and not _toolkit_skips_cgroups(root)
    # The toolkit's hook comes first: unlike a CDI file, it cannot be stale after a driver upgrade.
    if has_hook and not hook_lacks_cgroups:
        uuids = [gpu.uuid for gpu in gpus]
        return _request_devices("nvidia", uuids, capabilities=[["gpu", "compute", "utility"]])

    cdi_folders = info.get("CDISpecDirs") or ()
    if cdi_names := cdi.device_names(gpus, cdi_folders, root):
        return _request_devices("cdi", cdi_names, capabilities=[])

    if has_hook:
        raise CellUnavailable(
            "rootless Docker cannot pass NVIDIA GPUs until the toolkit leaves cgroups alone: "
            "sudo nvidia-ctk config --set nvidia-container-cli.no-cgroups --in-place"
        )
    raise CellUnavailable("Docker cannot pass NVIDIA GPUs: install the NVIDIA Container Toolkit and restart Docker")


def _nvidia_on_podman(gpus: Sequence[Gpu], info: DaemonInfo, root: Path) -> HostOptions:
    version = info.get("ServerVersion") or ""
    if versions.parts(version) < _PODMAN_TAKES_CDI_FROM:
        raise CellUnavailable(f"Podman {version} cannot pass NVIDIA GPUs through its socket; 5.4 and newer can")
    cdi_names = cdi.device_names(gpus, _PODMAN_CDI_FOLDERS, root)
    if not cdi_names:
        raise CellUnavailable(f"Podman cannot pass NVIDIA GPUs that no CDI file describes. Write one: {_WRITE_CDI}")
    return _request_devices("cdi", cdi_names, capabilities=[])


def _request_devices(driver: str, device_ids: list[str], capabilities: list[list[str]]) -> HostOptions:
    """Ask for GPUs by id. Asking for a number of them would give every cell the same first ones."""
    from docker.types import DeviceRequest

    log.debug("the device driver '%s' passes %s", driver, device_ids)
    request = DeviceRequest(driver=driver, device_ids=device_ids, capabilities=capabilities)
    return {"device_requests": [request]}


def _toolkit_skips_cgroups(root: Path) -> bool:
    config = read_if_present(root / _TOOLKIT_CONFIG)
    return "no-cgroups=true" in config.replace(" ", "").splitlines()


def _amd(gpus: Sequence[Gpu], info: DaemonInfo, root: Path) -> HostOptions:
    render_nodes = [str(gpu.render_node) for gpu in gpus]
    device_files = ["/dev/kfd", *render_nodes]
    try:
        statuses = [(root / path.lstrip("/")).stat() for path in device_files]
    except OSError as error:
        raise CellUnavailable(f"the AMD GPU cannot be passed: {error.filename}: {error.strerror}") from error
    groups = _groups_that_open(statuses, info)
    log.debug("passing %s, with the groups %s", device_files, groups)
    return {"devices": [f"{path}:{path}:rw" for path in device_files], "group_add": groups}


def _groups_that_open(device_statuses: Sequence[os.stat_result], info: DaemonInfo) -> list[str]:
    """Return the groups that a container needs in order to open these device files."""
    if not _is_rootless(info):
        # By number, since the image may not know their names.
        return sorted({str(status.st_gid) for status in device_statuses})
    # The host's groups mean nothing in a rootless container's user namespace.
    if _is_podman(info):
        return ["keep-groups"]
    if all(status.st_mode & _OPEN_TO_ALL == _OPEN_TO_ALL for status in device_statuses):
        return []
    raise CellUnavailable("rootless Docker can pass an AMD GPU only if every user may open its device files")
