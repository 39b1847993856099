"""What images/cuda.Dockerfile downloads from NVIDIA and from PyTorch, simulated on loopback."""

import contextlib
import functools
import hashlib
import shutil
import subprocess
import tempfile
import threading
from http import HTTPStatus
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from repromatrix.envs.cache import Cache
from repromatrix.envs.uv import Uv

TOOLKIT_PACKAGES = ("cuda-compiler", "cuda-libraries-dev", "cuda-nvml-dev", "cuda-nvtx")
# It has the real one's requirements, and nothing to compile. Its label makes pip prefer it.
TRANSFORMER_ENGINE_TORCH = """\
import setuptools

setuptools.setup(
    name="transformer_engine_torch",
    version="1.10.0+simulated",
    install_requires=["torch", "flash-attn>=2.0.6,<=2.4.2,!=2.0.9,!=2.1.0"],
)
"""


def add_transformer_engine_source(folder):
    """Write a source package of Transformer Engine's torch extension, in a folder for pip's --find-links."""
    name = "transformer_engine_torch-1.10.0+simulated"
    (folder / name).mkdir(parents=True)
    (folder / name / "setup.py").write_text(TRANSFORMER_ENGINE_TORCH)
    shutil.make_archive(str(folder / name), "gztar", folder, name)
    shutil.rmtree(folder / name)


@contextlib.contextmanager
def serving_nvidia_downloads(folder, cuda):
    """Yield a URL that is both an apt repository of empty CUDA packages, and a torch index.

    `cuda` is such as "12-1". Its folder of the index, cu121, leads to the real default index.
    """
    folder.mkdir()
    handler = functools.partial(_Handler, f"/cu{cuda.replace('-', '')}/", directory=folder)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        url = f"http://127.0.0.1:{server.server_port}"
        source_list = {"etc/apt/sources.list.d/cuda.list": f"deb [trusted=yes] {url}/ /\n"}
        entries = [_add_package(folder, "cuda-keyring", source_list)]
        entries += [_add_package(folder, f"{name}-{cuda}", {}) for name in TOOLKIT_PACKAGES]
        (folder / "Packages").write_text("\n".join(entries))

        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield url
        finally:
            server.shutdown()


def _add_package(folder, name, files):
    """Make a Debian package, and return its entry for the repository's list."""
    control = f"Package: {name}\nVersion: 1.1-1\nArchitecture: all\nMaintainer: none\nDescription: simulated\n"
    for path, text in {**files, "DEBIAN/control": control}.items():
        file = folder / name / path
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text)
    package = folder / f"{name}_1.1-1_all.deb"
    subprocess.run(["dpkg-deb", "--build", folder / name, package], check=True, capture_output=True)
    data = package.read_bytes()
    return f"{control}Filename: {package.name}\nSize: {len(data)}\nSHA256: {hashlib.sha256(data).hexdigest()}\n"


@functools.cache
def _default_index():
    with tempfile.TemporaryDirectory() as cache:
        return Uv(Cache(Path(cache), threading.Event())).default_index().rstrip("/")


class _Handler(SimpleHTTPRequestHandler):
    def __init__(self, index_folder, *arguments, **options):
        self._index_folder = index_folder
        super().__init__(*arguments, **options)

    def do_GET(self):
        if not self.path.startswith(self._index_folder):
            super().do_GET()
            return
        self.send_response(HTTPStatus.FOUND)
        self.send_header("Location", f"{_default_index()}/{self.path.removeprefix(self._index_folder)}")
        self.send_header("Content-Length", "0")
        self.end_headers()

    def log_message(self, *_):
        pass
