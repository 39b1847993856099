"""A package index on loopback, with small simulated releases of torch and the real pytest."""

import base64
import functools
import importlib.metadata
import io
import os
import platform
import threading
import zipfile
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple
from urllib.parse import quote, unquote

from packaging.utils import canonicalize_name

REAL_PACKAGES = (
    "pytest",
    "pytest-xdist",
    "execnet",
    "pluggy",
    "iniconfig",
    "packaging",
    "pygments",
    "exceptiongroup",
    "tomli",
    "typing-extensions",
)
TORCH = """\
import os, types
__version__ = {version!r}
version = types.SimpleNamespace(cuda={cuda!r}, hip=None)
SEEN_AT_IMPORT = os.environ.get("READ_AT_IMPORT")
"""
S3_DENIAL = b"<Error><Code>AccessDenied</Code><Message>Access Denied</Message></Error>"
_LONGEST_STALL_SECONDS = 120


class Wheel(NamedTuple):
    file_name: str
    data: bytes


def wheel(name, version, files, requires=(), metadata=None, python=None):
    """Return a pure wheel, or with `python`, such as "3.11", one for that Python on this machine."""
    tag = "py3-none-any"
    if python:
        abi = "cp" + python.replace(".", "")
        tag = f"{abi}-{abi}-linux_{platform.machine()}"
    stem = f"{canonicalize_name(name).replace('-', '_')}-{version}"
    dist_info = f"{stem}.dist-info"
    files = {
        **files,
        f"{dist_info}/METADATA": metadata or _metadata(name, version, requires),
        f"{dist_info}/WHEEL": f"Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: {tag}\n",
    }
    record = f"{dist_info}/RECORD"
    files[record] = "".join(f"{file},,\n" for file in [*files, record])

    data = io.BytesIO()
    with zipfile.ZipFile(data, "w") as archive:
        for file, content in files.items():
            archive.writestr(file, content)
    return Wheel(f"{stem}-{tag}.whl", data.getvalue())


def _metadata(name, version, requires):
    lines = ["Metadata-Version: 2.1", f"Name: {name}", f"Version: {version}"]
    lines += [f"Requires-Dist: {requirement}" for requirement in requires]
    return "\n".join(lines) + "\n"


@functools.cache
def real_wheels():
    """Return wheels by name, packed again from this environment so that no test needs a network."""
    wheels = {}
    for package in importlib.metadata.distributions():
        if canonicalize_name(package.name) not in REAL_PACKAGES:
            continue
        files = {str(file): file.locate().read_bytes() for file in package.files if _belongs_in_wheel(file)}
        wheels[package.name] = wheel(package.name, package.version, files, metadata=package.read_text("METADATA"))
    return wheels


def _belongs_in_wheel(file):
    if ".." in file.parts or file.suffix == ".pyc":
        return False
    return ".dist-info" not in str(file) or file.name == "entry_points.txt"


class StandInIndex:
    """A server whose `/simple` is the default index, and whose `/whl/TAG` is the torch index.

    The torch index follows s3_management in pytorch/test-infra. Each folder also lists the ancient wheels at its root,
    the files are apart from the pages, under `/files`, and a missing page is S3's 403.

    `login` is "user:password". With `tls`, a server's SSLContext, it speaks HTTPS.
    """

    def __init__(self, login=None, *, address="127.0.0.1", tls=None):
        self.login = login
        self.faults = {}  # the start of a path: an HTTP status, "stall" or "reset"; or a list of those, each used once
        self.redirects = {}  # a path: a URL
        self.requests = []  # the path of each
        self.authorizations = []  # the Authorization header of each
        self.stalled = threading.Event()
        self._closing = threading.Event()
        self._pages = {}
        for name, real_wheel in real_wheels().items():
            self._publish("simple", name, real_wheel)
        self.add("numpy", "1.26.4")
        self.add("setuptools", "69.5.1")

        self._server = ThreadingHTTPServer((address, 0), functools.partial(_Handler, self))
        self._server.handle_error = lambda *_: None  # clients are killed on purpose
        if tls:
            self._server.socket = tls.wrap_socket(self._server.socket, server_side=True)
        scheme = "https" if tls else "http"
        credentials = f"{login}@" if login else ""
        self.url = f"{scheme}://{credentials}{address}:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, kwargs={"poll_interval": 0.05}, daemon=True).start()

    @property
    def environ(self):
        """Variables that make this the default index."""
        return {"UV_DEFAULT_INDEX": f"{self.url}/simple", "UV_HTTP_RETRIES": "0", "NO_PROXY": "127.0.0.1"}

    def add(self, name, version, code="", requires=(), *, tag=None, channel="whl", python=None):
        """Add a package: to the torch index with a `tag`, such as "cpu" or "cu118", and to the default one without."""
        index, version = self._place(version, tag, channel)
        module = name.replace("-", "_")
        files = {f"{module}/__init__.py": f"__version__ = {version!r}\n{code}"}
        self._publish(index, name, wheel(name, version, files, requires, python=python))

    def add_torch(self, version, code="", *, tag=None, cuda=None, requires=(), megabytes=0, channel="whl", python=None):
        index, tagged_version = self._place(version, tag, channel)
        files = {
            "torch/__init__.py": TORCH.format(version=tagged_version, cuda=cuda) + code,
            "torch/ballast.bin": os.urandom(int(megabytes * 2**20)),
        }
        self._publish(index, "torch", wheel("torch", tagged_version, files, requires, python=python))

    def _place(self, version, tag, channel):
        """Return the folder for a wheel, and its version there."""
        if not tag:
            return "simple", version
        folder = f"{channel}/{tag}"
        if f"/{folder}/torchvision/" not in self._pages:
            self._publish(folder, "torchvision", wheel("torchvision", "0.2.0", {}, requires=["torch"]))
        return folder, f"{version}+{tag}"

    def close(self):
        self._closing.set()
        self._server.shutdown()
        self._server.server_close()

    def _publish(self, index, name, new_wheel):
        page = f"/{index}/{canonicalize_name(name)}/"
        folder = page if index == "simple" else f"/files/{index}/"
        link = f'<a href="{folder}{quote(new_wheel.file_name)}">{new_wheel.file_name}</a>\n'
        self._pages[page] = self._pages.get(page, b"") + link.encode()
        self._pages[folder + new_wheel.file_name] = new_wheel.data

    def answer(self, path, authorization):
        """Return a status and a body."""
        self.requests.append(path)
        self.authorizations.append(authorization)
        fault = self._next_fault(path)
        if fault == "reset":
            raise ConnectionResetError  # the server closes the connection without an answer
        if fault == "stall":
            self.stalled.set()
            self._closing.wait(_LONGEST_STALL_SECONDS)
            return HTTPStatus.SERVICE_UNAVAILABLE, b""
        if not self._admits(authorization):
            return HTTPStatus.UNAUTHORIZED, b""
        if fault:
            return fault, self._pages.get(path, b"")
        if path in self.redirects:
            return HTTPStatus.FOUND, b""
        if path in self._pages:
            return HTTPStatus.OK, self._pages[path]
        if path.startswith("/whl/"):
            return HTTPStatus.FORBIDDEN, S3_DENIAL
        return HTTPStatus.NOT_FOUND, b""

    def _next_fault(self, path):
        for start, fault in self.faults.items():
            if not path.startswith(start):
                continue
            if not isinstance(fault, list):
                return fault
            if fault:
                return fault.pop(0)
        return None

    def _admits(self, authorization):
        if not self.login:
            return True
        token = base64.b64encode(self.login.encode()).decode()
        return authorization == f"Basic {token}"


class _Handler(BaseHTTPRequestHandler):
    def __init__(self, index, *arguments):
        self.index = index
        super().__init__(*arguments)

    def do_HEAD(self):
        self._send_head()

    def do_GET(self):
        body = self._send_head()
        self.wfile.write(body)

    def _send_head(self):
        """Send the status and the headers, and return the body that goes with them."""
        path = unquote(self.path)
        status, body = self.index.answer(path, self.headers.get("Authorization"))
        self.send_response(status)
        if status == HTTPStatus.FOUND:
            self.send_header("Location", self.index.redirects[path])
        self.send_header("Content-Type", "text/html" if path.endswith("/") else "application/zip")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        return body

    def log_message(self, *_):
        pass
