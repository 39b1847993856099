"""A new Docker cell whose wheels are cached, up to its first result, beside baking that torch into an image."""

import argparse
import sys
import tempfile
import threading
from pathlib import Path

import docker
from _timing import REPROMATRIX, check_at_least, check_at_most, median_seconds, output_of
from _workload import write_repros
from docker.models.images import Image
from docker.types import Mount
from uv import find_uv_bin

from repromatrix.backends.images import base_tag
from repromatrix.envs.cache import Cache
from repromatrix.envs.pythons import RUNNING

TORCH = "2.5.1"
COMMIT_TIMEOUT_SECONDS = 1800
MEGABYTE = 1e6


def bytes_in(folder: Path) -> int:
    output = output_of(["du", "--summarize", "--block-size=1", folder], folder)
    size, _ = output.split(maxsplit=1)
    return int(size)


class Rivals:
    """The two ways to a first result, and the disk that each takes."""

    def __init__(self, folder: Path) -> None:
        self.client = docker.from_env()
        self.base_image = base_tag(RUNNING)
        self.cache = Cache(folder / "cache", threading.Event())
        self.project = folder / "project"
        (self.repro,) = write_repros(self.project / "repro", 1, "cpu")
        self.baked_images: list[Image] = []
        self.cell_bytes = 0
        self.image_bytes = 0

    def run_in_new_cell(self) -> None:
        command = [*REPROMATRIX, "run", "--torch", TORCH, "--backend=docker"]
        output_of(command, self.project, REPROMATRIX_CACHE=str(self.cache.root), REPROMATRIX_TORCH_INDEX="none")

    def run_in_baked_image(self) -> None:
        self.bake_image()
        self.client.containers.run(
            self.baked_images[-1],
            ["python3", "-m", "pytest", "-q", str(self.repro)],
            volumes=[f"{self.repro}:{self.repro}:ro"],
            network_mode="none",
            remove=True,
        )

    def bake_image(self) -> None:
        """Install from the cell's unpacked wheels, so that this rival downloads nothing either."""
        options = ["--cache-dir", "/wheels", "--offline", "--system", "--break-system-packages"]
        install = ["uv", "pip", "install", *options, f"torch=={TORCH}", "numpy", "pytest"]
        mounts = [
            Mount("/bin/uv", find_uv_bin(), "bind"),
            Mount("/wheels", str(self.cache.root / "uv"), "bind"),
        ]
        builder = self.client.containers.run(self.base_image, install, mounts=mounts, network_mode="none", detach=True)
        try:
            assert builder.wait()["StatusCode"] == 0, builder.logs()
            self.client.api.timeout = COMMIT_TIMEOUT_SECONDS
            self.baked_images.append(builder.commit())
        finally:
            builder.remove(force=True)

    def measure_and_remove(self) -> None:
        """Note the disk that the cell and the image take, and remove both. The wheels stay."""
        for image in self.baked_images:
            base = self.client.images.get(self.base_image)
            self.image_bytes = image.attrs["Size"] - base.attrs["Size"]
        bytes_with_cell = bytes_in(self.cache.root)
        self.remove()
        self.cell_bytes = bytes_with_cell - bytes_in(self.cache.root)

    def remove(self) -> None:
        for entry in self.cache.oldest_first():
            self.cache.remove_if_idle(entry)
        while self.baked_images:
            self.baked_images.pop().remove(force=True)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    rounds = parser.parse_args().rounds

    with tempfile.TemporaryDirectory() as temporary:
        rivals = Rivals(Path(temporary))
        runs = {"a new cell": rivals.run_in_new_cell, "a baked image": rivals.run_in_baked_image}
        try:
            rivals.run_in_new_cell()  # to cache the wheels
            rivals.measure_and_remove()
            cell_seconds, image_seconds = median_seconds(runs, rounds, after_each_round=rivals.measure_and_remove)
        finally:
            rivals.remove()

    cell_megabytes = rivals.cell_bytes / MEGABYTE
    image_megabytes = rivals.image_bytes / MEGABYTE
    print(f"  disk: {cell_megabytes:.0f} MB for the cell, {image_megabytes:.0f} MB for the image")
    checks = [
        check_at_least("times faster than baking", image_seconds / cell_seconds, 5),
        check_at_most("percent of the image's disk", 100 * rivals.cell_bytes / rivals.image_bytes, 1),
    ]
    return 0 if all(checks) else 1


if __name__ == "__main__":
    sys.exit(main())
