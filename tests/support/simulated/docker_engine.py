"""A simulated Docker engine on a socket of its own. Its containers die as those of Snap's Docker do."""

import contextlib
import json
import re
import struct
import threading
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingUnixStreamServer
from urllib.parse import urlsplit

from repromatrix.backends.docker.images import BASE_LABELS

SNAP_REFUSAL = "exec /sbin/docker-init: operation not permitted"
STDERR_STREAM = 2
HANG_UP = object()  # an answer: the connection closes without one
# By a pattern for the path: a status, and a body that is sent as JSON unless it is bytes.
ANSWERS = {
    "/version": (HTTPStatus.OK, {"ApiVersion": "1.47"}),
    "/info": (HTTPStatus.OK, {"ServerVersion": "27.5.1", "MemTotal": 2**33}),
    "/images/.*/json": (HTTPStatus.OK, {"Id": "sha256:1234", "Config": {"Labels": BASE_LABELS}}),
    "/containers/json": (HTTPStatus.OK, []),
    "/containers/create": (HTTPStatus.CREATED, {"Id": "5678"}),
    "/containers/5678/json": (HTTPStatus.OK, {"Config": {"Tty": False}}),
    "/containers/5678(/start)?": (HTTPStatus.NO_CONTENT, b""),
}


@contextlib.contextmanager
def simulated_engine(socket_path, answers):
    """Yield a value for DOCKER_HOST. `answers` come before those of ANSWERS."""
    with ThreadingUnixStreamServer(str(socket_path), _Handler) as server:
        server.answers = [*answers.items(), *ANSWERS.items()]
        threading.Thread(target=server.serve_forever, kwargs={"poll_interval": 0.05}, daemon=True).start()
        try:
            yield f"unix://{socket_path}"
        finally:
            server.shutdown()


class _Handler(BaseHTTPRequestHandler):
    def answer(self):
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        path = re.sub(r"^/v[\d.]+", "", urlsplit(self.path).path)
        if path.endswith("/attach"):
            self._attach()
            return
        answer = next(answer for pattern, answer in self.server.answers if re.fullmatch(pattern, path))
        if answer is HANG_UP:
            return
        status, body = answer
        data = body if isinstance(body, bytes) else json.dumps(body).encode()
        if path.endswith("/start"):
            self.server.started.set()
        self.send_response(status)
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    do_GET = do_POST = do_DELETE = answer

    def _attach(self):
        self.server.started = threading.Event()
        self.send_response(HTTPStatus.SWITCHING_PROTOCOLS)
        self.end_headers()
        self.server.started.wait(30)
        text = f"{SNAP_REFUSAL}\n".encode()
        with contextlib.suppress(OSError):  # the client has gone, if the container was refused
            self.wfile.write(struct.pack(">BxxxI", STDERR_STREAM, len(text)) + text)

    def log_message(self, *_):
        pass
