"""What Docker and Podman are asked for, on simulated hosts."""

import json
import os

import pytest
from docker.types import HostConfig
from support.simulated.hosts import A100, MI250, StandInHost, uuid

from repromatrix.backends.docker.gpu_passing import docker_options, oci_annotations, toolkit_variables
from repromatrix.errors import CellUnavailable

# What `docker info` says.
DOCKER = {"Runtimes": {"runc": {}}, "SecurityOptions": ["name=seccomp,profile=builtin"]}
DOCKER_WITH_TOOLKIT = DOCKER | {"Runtimes": {"runc": {}, "nvidia": {}}}
DOCKER_WITH_CDI = DOCKER | {"CDISpecDirs": ["/etc/cdi", "/var/run/cdi"]}
PODMAN = {"BuildahVersion": "1.39.0", "ServerVersion": "5.4.0"}
ROOTLESS = {"SecurityOptions": ["name=rootless"]}

TOOLKIT_CONFIG = "etc/nvidia-container-runtime/config.toml"
EVERY_GPU = slice(None)


@pytest.fixture
def machine(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    return StandInHost(tmp_path, monkeypatch)


def host_config(machine, info, chosen=EVERY_GPU):
    """Return what the Docker SDK would send to the daemon."""
    gpus = machine.detect().gpus[chosen]
    return HostConfig("1.41", **docker_options(gpus, info, machine.root))


def device_request(machine, info, chosen=EVERY_GPU):
    """Return the driver and the ids of the only device request."""
    (request,) = host_config(machine, info, chosen)["DeviceRequests"]
    assert request["Count"] == 0
    return request["Driver"], request["DeviceIDs"]


def write_cdi_file(machine, names):
    devices = ", ".join(f"name: {name}" for name in names)
    machine.write("etc/cdi/nvidia.yaml", f"kind: nvidia.com/gpu\ndevices: [{devices}]")


def test_a_cpu_cell_asks_for_nothing():
    assert docker_options([], DOCKER) == {}


def test_nvidia_gpus_are_requested_by_uuid(machine):
    machine.nvidia(*[A100] * 8)
    assert device_request(machine, DOCKER_WITH_TOOLKIT, chosen=slice(5, 7)) == ("nvidia", [uuid(5), uuid(6)])


def test_the_toolkit_works_without_a_registered_runtime(machine):
    machine.nvidia(A100)
    with pytest.raises(CellUnavailable, match="NVIDIA Container Toolkit"):
        host_config(machine, DOCKER)

    machine.write("bin/nvidia-container-runtime-hook").chmod(0o755)
    assert device_request(machine, DOCKER) == ("nvidia", [uuid(0)])


@pytest.mark.parametrize(
    ("version", "has_hook", "driver"),
    [("29.1.5", True, "nvidia"), ("29.2.0", True, "nvidia.runtime-hook"), ("29.2.0", False, "nvidia")],
)
def test_the_hook_is_asked_for_by_name_where_docker_would_try_cdi_first(machine, version, has_hook, driver):
    machine.nvidia(A100)
    if has_hook:
        machine.write("bin/nvidia-container-runtime-hook").chmod(0o755)
    assert device_request(machine, DOCKER_WITH_TOOLKIT | {"ServerVersion": version}) == (driver, [uuid(0)])


def test_the_toolkit_ignores_an_images_demands_and_gives_other_cells_no_gpu(machine):
    machine.nvidia(A100)
    variables = toolkit_variables(machine.detect().gpus)
    assert variables == {"NVIDIA_DISABLE_REQUIRE": "true", "NVIDIA_DRIVER_CAPABILITIES": "compute,utility"}
    assert toolkit_variables([]) == {"NVIDIA_VISIBLE_DEVICES": "void"}


def test_rootless_docker_needs_a_toolkit_that_leaves_cgroups_alone(machine):
    machine.nvidia(A100)
    machine.write(TOOLKIT_CONFIG, "#no-cgroups = true")
    with pytest.raises(CellUnavailable, match="no-cgroups"):
        host_config(machine, DOCKER_WITH_TOOLKIT | ROOTLESS)

    machine.write(TOOLKIT_CONFIG, "no-cgroups = true")
    driver, _ = device_request(machine, DOCKER_WITH_TOOLKIT | ROOTLESS)
    assert driver == "nvidia"


@pytest.mark.parametrize(
    ("described", "names"),
    [
        (["0", uuid(0), "1:0", "all"], [uuid(0), "1:0"]),
        (["0", "1:0"], ["0", "1:0"]),
        (["all"], ["all"]),
    ],
)
def test_cdi_devices_are_requested_by_the_most_exact_name_described(machine, described, names):
    machine.nvidia(A100)
    machine.nvidia(A100, mig=1)
    write_cdi_file(machine, described)
    machine.write("etc/cdi/bad.yaml", "{")

    expected = ("cdi", [f"nvidia.com/gpu={name}" for name in names])
    assert device_request(machine, DOCKER_WITH_CDI) == expected
    assert device_request(machine, PODMAN) == expected
    with pytest.raises(CellUnavailable):
        host_config(machine, DOCKER)  # CDI is off in this daemon


def test_podman_needs_a_cdi_file_and_a_recent_version(machine):
    machine.nvidia(A100)
    another_vendors = {"kind": "other/gpu", "devices": [{"name": "0"}]}
    machine.write("etc/cdi/other.json", json.dumps(another_vendors))
    with pytest.raises(CellUnavailable, match="nvidia-ctk cdi generate"):
        host_config(machine, PODMAN)

    write_cdi_file(machine, ["0"])
    with pytest.raises(CellUnavailable, match=r"Podman 4\.9\.3 cannot"):
        host_config(machine, PODMAN | {"ServerVersion": "4.9.3"})


def test_an_amd_cell_gets_its_own_render_nodes_and_their_groups(machine):
    machine.amd(MI250, MI250, MI250)
    config = host_config(machine, DOCKER, chosen=slice(1, 2))
    assert [device["PathOnHost"] for device in config["Devices"]] == ["/dev/kfd", "/dev/dri/renderD129"]
    assert config["GroupAdd"] == [str(os.getegid())]


def test_rootless_podman_keeps_the_callers_groups_for_an_amd_gpu(machine):
    machine.amd(MI250)
    gpus = machine.detect().gpus
    assert not host_config(machine, PODMAN | ROOTLESS).get("GroupAdd")
    assert oci_annotations(gpus, PODMAN | ROOTLESS) == {"run.oci.keep_original_groups": "1"}
    assert oci_annotations(gpus, PODMAN) == {}
    with pytest.raises(CellUnavailable, match=r"rootless Podman before 5\.1"):
        host_config(machine, PODMAN | ROOTLESS | {"ServerVersion": "4.9.3"})


def test_rootless_docker_passes_an_amd_gpu_only_if_everyone_may_open_it(machine):
    machine.amd(MI250)
    with pytest.raises(CellUnavailable, match="rootless Docker"):
        host_config(machine, DOCKER | ROOTLESS)

    for device_file in ("dev/kfd", "dev/dri/renderD128"):
        (machine.root / device_file).chmod(0o666)
    assert len(host_config(machine, DOCKER | ROOTLESS)["Devices"]) == 2
