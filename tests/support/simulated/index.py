"""A package index on loopback, with small simulated releases of torch and the real pytest."""

import base64
import functools
import importlib.metadata
import io
import os
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import quote, unquote

from packaging.utils import canonicalize_name

REAL = ("pytest", "pytest-xdist", "execnet", "pluggy", "iniconfig", "packaging", "pygments", "exceptiongroup", "tomli")
TORCH = """\
import os, types
__version__ = {version!r}
version = types.SimpleNamespace(cuda={cuda!r}, hip=None)
SEEN_AT_IMPORT = os.environ.get("READ_AT_IMPORT")
"""


def wheel(name, version, files, requires=(), metadata=None):
    """Returns its file name and its bytes."""
    stem = f"{canonicalize_name(name).replace('-', '_')}-{version}"
    lines = ["Metadata-Version: 2.1", f"Name: {name}", f"Version: {version}"]
    info = {
        "METADATA": metadata or "\n".join([*lines, *(f"Requires-Dist: {one}" for one in requires)]) + "\n",
        "WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
    }
    files = {**files, **{f"{stem}.dist-info/{file}": text for file, text in info.items()}}
    files[f"{stem}.dist-info/RECORD"] = "".join(f"{file},,\n" for file in [*files, f"{stem}.dist-info/RECORD"])
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w") as archive:
        for file, content in files.items():
            archive.writestr(file, content)
    return f"{stem}-py3-none-any.whl", data.getvalue()


@functools.cache
def real_wheels():
    """Packed again from this environment, so that no test needs a network."""
    wheels = {}
    for package in importlib.metadata.distributions():
        if canonicalize_name(package.name) in (*REAL, "typing-extensions"):
            kept = [file for file in package.files if ".." not in file.parts and file.suffix != ".pyc"]
            kept = [file for file in kept if ".dist-info" not in str(file) or file.name == "entry_points.txt"]
            files = {str(file): file.locate().read_bytes() for file in kept}
            wheels[package.name] = wheel(package.name, package.version, files, metadata=package.read_text("METADATA"))
    return wheels


class StandInIndex:
    """`/simple` is the default index and `/whl/TAG` the torch index.

    `faults` maps the start of a path to an HTTP status, or to "stall".
    """

    def __init__(self, login=None):
        self.requests = []
        self.faults = {}
        self.login = login
        self.stalled = threading.Event()
        self._closing = threading.Event()
        self._pages = {}
        for name, (file, data) in real_wheels().items():
            self._publish("simple", name, file, data)
        self.add("numpy", "1.26.4")
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), functools.partial(_Handler, self))
        self._server.handle_error = lambda *_: None  # clients are killed on purpose
        self.url = f"http://{f'{login}@' if login else ''}127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=[0.05], daemon=True).start()

    @property
    def environ(self):
        return {"UV_DEFAULT_INDEX": f"{self.url}/simple", "UV_HTTP_RETRIES": "0", "NO_PROXY": "127.0.0.1"}

    def add(self, name, version, code="", requires=()):
        module = {f"{name.replace('-', '_')}/__init__.py": f"__version__ = {version!r}\n{code}"}
        self._publish("simple", name, *wheel(name, version, module, requires))

    def add_torch(self, version, code="", *, tag=None, cuda=None, requires=(), megabytes=0, channel="whl"):
        """With a `tag`, such as "cpu" or "cu118", it goes on the torch index; without, on the default one."""
        full = f"{version}+{tag}" if tag else version
        files = {"torch/__init__.py": TORCH.format(version=full, cuda=cuda) + code}
        files["torch/ballast.bin"] = os.urandom(int(megabytes * 2**20))
        self._publish(f"{channel}/{tag}" if tag else "simple", "torch", *wheel("torch", full, files, requires))

    def close(self):
        self._closing.set()
        self._server.shutdown()
        self._server.server_close()

    def _publish(self, index, name, file, data):
        page = f"/{index}/{canonicalize_name(name)}/"
        self._pages[page] = self._pages.get(page, b"") + f'<a href="{quote(file)}">{file}</a>\n'.encode()
        self._pages[page + file] = data

    def answer(self, path, authorization):
        self.requests.append(path)
        fault = next((fault for start, fault in self.faults.items() if path.startswith(start)), None)
        if fault == "stall":
            self.stalled.set()
            self._closing.wait(120)
            return 503, b""
        if self.login and authorization != "Basic " + base64.b64encode(self.login.encode()).decode():
            return 401, b""
        return fault or (200 if path in self._pages else 404), self._pages.get(path, b"")


class _Handler(BaseHTTPRequestHandler):
    def __init__(self, index, *arguments):
        self.index = index
        super().__init__(*arguments)

    def do_HEAD(self):
        status, body = self.index.answer(unquote(self.path), self.headers.get("Authorization"))
        self.send_response(status)
        self.send_header("Content-Type", "text/html" if self.path.endswith("/") else "application/zip")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        return body

    def do_GET(self):
        self.wfile.write(self.do_HEAD())

    def log_message(self, *_):
        pass
