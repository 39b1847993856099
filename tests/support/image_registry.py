"""A container registry on loopback that serves one image."""

import contextlib
import hashlib
import io
import json
import tarfile
import threading
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

GZIP_MAGIC = b"\x1f\x8b"
MEDIA_TYPE_PREFIX = "application/vnd.oci.image"
MANIFEST_TYPE = f"{MEDIA_TYPE_PREFIX}.manifest.v1+json"


@contextlib.contextmanager
def registry_of(image):
    """Serve an image of the Docker SDK under any name, and yield the registry's address."""
    with _Registry(image) as server:
        threading.Thread(target=server.serve_forever, kwargs={"poll_interval": 0.05}, daemon=True).start()
        try:
            yield f"127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


class _Registry(ThreadingHTTPServer):
    def __init__(self, image):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.blobs = {}  # by digest
        saved = io.BytesIO(b"".join(image.save()))
        with tarfile.open(fileobj=saved) as archive:
            (contents,) = json.load(archive.extractfile("manifest.json"))
            config = self._add_blob("config.v1+json", archive.extractfile(contents["Config"]))
            layers = [self._add_blob("layer.v1.tar", archive.extractfile(name)) for name in contents["Layers"]]
        manifest = {"schemaVersion": 2, "mediaType": MANIFEST_TYPE, "config": config, "layers": layers}
        self.manifest = json.dumps(manifest).encode()

    def handle_error(self, request, client_address):
        """Stay quiet, since the client tries TLS first."""

    def _add_blob(self, kind, file):
        """Keep a file's contents, and return the manifest's entry for them."""
        data = file.read()
        if data.startswith(GZIP_MAGIC):  # containerd's image store saves layers so
            kind += "+gzip"
        digest = f"sha256:{hashlib.sha256(data).hexdigest()}"
        self.blobs[digest] = data
        return {"mediaType": f"{MEDIA_TYPE_PREFIX}.{kind}", "digest": digest, "size": len(data)}


class _Handler(BaseHTTPRequestHandler):
    default_request_version = "HTTP/1.0"  # a client that tries TLS first falls back only if the refusal is HTTP

    def do_GET(self):
        self.wfile.write(self.do_HEAD())

    def do_HEAD(self):
        """Send the headers, and return the body that goes with them."""
        _, _, digest = self.path.rpartition("/")
        body = self.server.blobs.get(digest, self.server.manifest)
        self.send_response(HTTPStatus.OK)
        self.send_header("Content-Type", MANIFEST_TYPE)
        self.send_header("Content-Length", str(len(body)))
        self.send_header("Docker-Content-Digest", f"sha256:{hashlib.sha256(body).hexdigest()}")
        self.end_headers()
        return body

    def log_message(self, *_):
        pass
