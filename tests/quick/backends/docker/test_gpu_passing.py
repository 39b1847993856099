import json
import os

import pytest
from docker.types import HostConfig
from support.simulated.hosts import A100, MI250, StandInHost, uuid

from repromatrix.backends.docker.gpu_passing import docker_options
from repromatrix.errors import CellUnavailable

DOCKER = {"Runtimes": {"runc": {}}, "SecurityOptions": ["name=seccomp,profile=builtin"]}
TOOLKIT = DOCKER | {"Runtimes": {"runc": {}, "nvidia": {}}}
PODMAN = {"BuildahVersion": "1.39.0", "ServerVersion": "5.4.0"}
ROOTLESS = {"SecurityOptions": ["name=rootless"]}


@pytest.fixture
def machine(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    return StandInHost(tmp_path, monkeypatch)


def sent(machine, engine, chosen=slice(None)):
    """What the Docker SDK would send to the engine."""
    return HostConfig("1.41", **docker_options(machine.detect().gpus[chosen], engine, machine.root))


def requested(*arguments):
    [request] = sent(*arguments)["DeviceRequests"]
    assert request["Count"] == 0
    return request["Driver"], request["DeviceIDs"]


def write_cdi(machine, *names):
    machine.write("etc/cdi/nvidia.yaml", f"kind: nvidia.com/gpu\ndevices: [{', '.join(f'name: {n}' for n in names)}]")


def test_a_cpu_cell_asks_for_nothing():
    assert docker_options([], DOCKER) == {}


def test_nvidia_gpus_go_by_uuid(machine):
    assert requested(machine.nvidia(*[A100] * 8), TOOLKIT, slice(5, 7)) == ("nvidia", [uuid(5), uuid(6)])


def test_the_toolkit_works_without_a_registered_runtime(machine):
    with pytest.raises(CellUnavailable, match="NVIDIA Container Toolkit"):
        sent(machine.nvidia(A100), DOCKER)
    machine.write("bin/nvidia-container-runtime-hook").chmod(0o755)
    assert requested(machine, DOCKER) == ("nvidia", [uuid(0)])


def test_rootless_docker_needs_no_cgroups(machine):
    machine.nvidia(A100).write("etc/nvidia-container-runtime/config.toml", "#no-cgroups = true")
    with pytest.raises(CellUnavailable, match="no-cgroups"):
        sent(machine, TOOLKIT | ROOTLESS)
    machine.write("etc/nvidia-container-runtime/config.toml", "no-cgroups = true")
    assert requested(machine, TOOLKIT | ROOTLESS)[0] == "nvidia"


@pytest.mark.parametrize(
    ("described", "names"),
    [(["0", uuid(0), "1:0", "all"], [uuid(0), "1:0"]), (["0", "1:0"], ["0", "1:0"]), (["all"], ["all"])],
)
def test_cdi(machine, described, names):
    write_cdi(machine.nvidia(A100).nvidia(A100, mig=1), *described)
    machine.write("etc/cdi/bad.yaml", "{")
    expected = ("cdi", [f"nvidia.com/gpu={name}" for name in names])
    assert requested(machine, DOCKER | {"CDISpecDirs": ["/etc/cdi", "/var/run/cdi"]}) == expected
    assert requested(machine, PODMAN) == expected
    with pytest.raises(CellUnavailable):
        sent(machine, DOCKER)  # CDI is off in this engine


def test_podman_says_what_it_lacks(machine):
    machine.nvidia(A100).write("etc/cdi/other.json", json.dumps({"kind": "other/gpu", "devices": [{"name": "0"}]}))
    with pytest.raises(CellUnavailable, match="nvidia-ctk cdi generate"):
        sent(machine, PODMAN)
    write_cdi(machine, "0")
    with pytest.raises(CellUnavailable, match=r"Podman 4\.9\.3 cannot"):
        sent(machine, PODMAN | {"ServerVersion": "4.9.3"})


def test_amd_gets_its_own_render_nodes_and_their_groups(machine):
    config = sent(machine.amd(MI250, MI250, MI250), DOCKER, slice(1, 2))
    assert [device["PathOnHost"] for device in config["Devices"]] == ["/dev/kfd", "/dev/dri/renderD129"]
    assert config["GroupAdd"] == [str(os.getegid())]


def test_amd_without_root(machine):
    assert sent(machine.amd(MI250), PODMAN | ROOTLESS)["GroupAdd"] == ["keep-groups"]
    with pytest.raises(CellUnavailable, match="rootless Docker"):
        sent(machine, DOCKER | ROOTLESS)
    for node in ("dev/kfd", "dev/dri/renderD128"):
        (machine.root / node).chmod(0o666)
    assert len(sent(machine, DOCKER | ROOTLESS)["Devices"]) == 2
