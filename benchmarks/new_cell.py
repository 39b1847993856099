"""A new Docker cell whose wheels are cached, up to its first result, beside baking that torch into an image."""

import argparse
import sys
import tempfile
import threading
from pathlib import Path

import docker
from _timing import REPROMATRIX, call, medians, verdict
from _workload import write_repros
from docker.types import Mount
from uv import find_uv_bin

from repromatrix.backends.images import base_tag
from repromatrix.envs.cache import Cache
from repromatrix.envs.pythons import RUNNING

TORCH = "2.5.1"


def bytes_in(folder: Path) -> int:
    return int(call(["du", "--summarize", "--block-size=1", folder], folder).split()[0])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    rounds = parser.parse_args().rounds
    client, base = docker.from_env(), base_tag(RUNNING)
    disk: dict[str, int] = {}
    baked = []
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        cache = Cache(folder / "cache", threading.Event())
        (repro,) = write_repros(folder / "project" / "repro", 1, "cpu")

        def ours() -> None:
            run = [*REPROMATRIX, "run", "--torch", TORCH, "--backend=docker"]
            call(run, folder / "project", REPROMATRIX_CACHE=str(cache.root), REPROMATRIX_TORCH_INDEX="none")

        def bake() -> None:
            """From the same unpacked wheels, so it downloads nothing either."""
            options = "--cache-dir /wheels --offline --system --break-system-packages"
            install = f"uv pip install {options} torch=={TORCH} numpy pytest"
            shared = [Mount("/bin/uv", find_uv_bin(), "bind"), Mount("/wheels", str(cache.root / "uv"), "bind")]
            builder = client.containers.run(base, install.split(), mounts=shared, network_mode="none", detach=True)
            try:
                assert builder.wait()["StatusCode"] == 0, builder.logs()
                client.api.timeout = 1800
                baked.append(builder.commit())
            finally:
                builder.remove(force=True)
            test = ["python3", "-m", "pytest", "-q", str(repro)]
            client.containers.run(baked[-1], test, volumes=[f"{repro}:{repro}:ro"], network_mode="none", remove=True)

        def forget_both() -> None:
            with_cell = bytes_in(cache.root)
            for entry in cache.oldest_first():
                cache.remove_if_idle(entry)
            disk["cell"] = with_cell - bytes_in(cache.root)
            while baked:
                disk["image"] = baked[-1].attrs["Size"] - client.images.get(base).attrs["Size"]
                baked.pop().remove(force=True)

        try:
            ours()
            forget_both()
            cell, image = medians({"a new cell": ours, "a baked image": bake}, rounds, forget_both).values()
        finally:
            for entry in cache.oldest_first():
                cache.remove_if_idle(entry)
            for left in baked:
                left.remove(force=True)
    print(f"  disk: {disk['cell'] / 1e6:.0f} MB for the cell, {disk['image'] / 1e6:.0f} MB for the image")
    checks = [
        verdict("times faster than baking", image / cell, at_least=5),
        verdict("percent of the image's disk", 100 * disk["cell"] / disk["image"], at_most=1),
    ]
    return 0 if all(checks) else 1


if __name__ == "__main__":
    sys.exit(main())
