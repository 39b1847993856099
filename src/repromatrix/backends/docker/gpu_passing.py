"""How Docker or Podman is given a cell's GPUs. `demands.visibility` has the variables that the cell itself reads."""

from __future__ import annotations

import logging
import os
import shutil
import stat
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from repromatrix.backends.docker import cdi
from repromatrix.backends.docker.daemon import DaemonInfo, is_podman, is_rootless, version_of
from repromatrix.errors import CellUnavailable
from repromatrix.stack.host import Gpu, Vendor
from repromatrix.util.files import read_if_present

log = logging.getLogger(__name__)

HostOptions = dict[str, list[Any]]  # keywords for the SDK's `create_host_config`

_PODMAN_CDI_FOLDERS = ("/etc/cdi", "/var/run/cdi")
_PODMAN_TAKES_CDI_FROM = (5, 4)  # over its Docker API; older ones silently drop the request
_PODMAN_TAKES_ANNOTATIONS_FROM = (5, 1)  # likewise
_DOCKER_PREFERS_CDI_FROM = (29, 2)  # its "nvidia" driver then tries a CDI file before the hook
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
    if is_podman(info):
        return _nvidia_on_podman(gpus, info, root)
    return _nvidia_on_docker(gpus, info, root)


def oci_annotations(gpus: Sequence[Gpu], info: DaemonInfo) -> dict[str, str]:
    """Return the OCI annotations that go with `docker_options`. The SDK has no keyword for them."""
    if gpus and gpus[0].vendor == Vendor.AMD and _can_keep_groups(info):
        # What Podman's command line makes of `--group-add keep-groups`. Its socket would look for such a group.
        return {"run.oci.keep_original_groups": "1"}
    return {}


def toolkit_variables(gpus: Sequence[Gpu]) -> dict[str, str]:
    """Return the variables for NVIDIA's toolkit, which reads them as the container is made."""
    if not gpus or gpus[0].vendor != Vendor.NVIDIA:
        return {"NVIDIA_VISIBLE_DEVICES": "void"}  # CUDA images preset "all"
    return {
        "NVIDIA_DRIVER_CAPABILITIES": "compute,utility",  # Docker passes on none for "nvidia.runtime-hook"
        "NVIDIA_DISABLE_REQUIRE": "true",  # CUDA images refuse an older driver, though it may well run them
    }


def _can_keep_groups(info: DaemonInfo) -> bool:
    """Whether a rootless container can stay in the groups of its user."""
    return is_podman(info) and is_rootless(info) and version_of(info) >= _PODMAN_TAKES_ANNOTATIONS_FROM


def _nvidia_on_docker(gpus: Sequence[Gpu], info: DaemonInfo, root: Path) -> HostOptions:
    runtimes = info.get("Runtimes") or {}
    has_hook = "nvidia" in runtimes or shutil.which(_TOOLKIT_HOOK) is not None
    hook_lacks_cgroups = is_rootless(info) and not _toolkit_skips_cgroups(root)
    # The toolkit's hook comes first: unlike a CDI file, it cannot be stale after a driver upgrade.
    if has_hook and not hook_lacks_cgroups:
        uuids = [gpu.uuid for gpu in gpus]
        return _request_devices(_hook_driver(info), uuids, capabilities=[["gpu", "compute", "utility"]])

    cdi_folders = info.get("CDISpecDirs") or ()
    if cdi_names := cdi.device_names(gpus, cdi_folders, root):
        return _request_devices("cdi", cdi_names, capabilities=[])

    if has_hook:
        raise CellUnavailable(
            "rootless Docker cannot pass NVIDIA GPUs until the toolkit leaves cgroups alone: "
            "sudo nvidia-ctk config --set nvidia-container-cli.no-cgroups --in-place"
        )
    raise CellUnavailable("Docker cannot pass NVIDIA GPUs: install the NVIDIA Container Toolkit and restart Docker")


def _hook_driver(info: DaemonInfo) -> str:
    """Return the name of Docker's device driver that runs the toolkit's hook."""
    if version_of(info) >= _DOCKER_PREFERS_CDI_FROM and shutil.which(_TOOLKIT_HOOK):
        return "nvidia.runtime-hook"
    return "nvidia"


def _nvidia_on_podman(gpus: Sequence[Gpu], info: DaemonInfo, root: Path) -> HostOptions:
    if version_of(info) < _PODMAN_TAKES_CDI_FROM:
        version = info.get("ServerVersion")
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
    if not is_rootless(info):
        # By number, since the image may not know their names.
        return sorted({str(status.st_gid) for status in device_statuses})
    # The host's groups mean nothing in a rootless container's user namespace.
    are_open_to_all = all(status.st_mode & _OPEN_TO_ALL == _OPEN_TO_ALL for status in device_statuses)
    if are_open_to_all or _can_keep_groups(info):
        return []
    engine = "Podman before 5.1" if is_podman(info) else "Docker"
    raise CellUnavailable(f"rootless {engine} can pass an AMD GPU only if every user may open its device files")
