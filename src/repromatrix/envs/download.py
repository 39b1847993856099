"""Fetches a page of a package index. requests brings .netrc and proxies, and keeps credentials to their own host."""

from __future__ import annotations

import ssl
import urllib.request
from http import HTTPStatus
from pathlib import Path
from types import TracebackType
from urllib.parse import unquote, urlsplit

import requests
import urllib3
from requests.adapters import HTTPAdapter
from requests.auth import HTTPBasicAuth
from urllib3.connectionpool import ConnectionPool

from repromatrix.envs.index import IndexSilent, IndexUnreachable
from repromatrix.util.text import URL_CREDENTIALS

_TIMEOUT_SECONDS = 5
_HEADERS = {"Accept": "text/html", "User-Agent": "repromatrix"}
_PASSING_TROUBLE = (408, 429, 500, 502, 503, 504)
_RETRIES = 3
_BACKOFF_SECONDS = 0.5  # urllib3 then waits 0, 1 and 2 s
_REFUSALS = (401, 403, 407)
_NO_SUCH_OBJECT = b"<Code>AccessDenied</Code>"  # how S3, which serves PyTorch's index, says that it has no such page


def read_page(url: str) -> str:
    """Return a page's text, or nothing if the index has no such page. Raises IndexUnreachable."""
    try:
        page = _read(url)
    except requests.exceptions.InvalidURL as error:
        # Its message repeats the URL, and a password with a / or a # in it cannot be told from the rest.
        raise IndexUnreachable("its URL, or the proxy's, is not valid") from error
    except (requests.exceptions.Timeout, urllib3.exceptions.TimeoutError) as error:
        raise IndexSilent("timed out") from error
    except (OSError, ValueError, urllib3.exceptions.HTTPError) as error:
        raise IndexUnreachable(_reason(error)) from error
    return page.decode("utf-8", "replace")


def _read(url: str) -> bytes:
    parts = urlsplit(url)
    credentials, _, host = parts.netloc.rpartition("@")
    address = parts._replace(netloc=host).geturl()
    if parts.scheme in ("http", "https"):
        return _get(address, credentials)
    # requests cannot read a file:// index.
    folder = Path(urllib.request.url2pathname(parts.path))
    if folder.parent.is_dir() and not folder.exists():
        return b""
    return (folder / "index.html").read_bytes()


def _get(url: str, credentials: str) -> bytes:
    retry = _RetryUnlessSilent(
        total=_RETRIES,
        connect=0,  # an index that cannot be reached must cost no time, because there is another to fall back on
        other=0,
        status_forcelist=_PASSING_TROUBLE,
        backoff_factor=_BACKOFF_SECONDS,
        respect_retry_after_header=False,
        raise_on_status=False,
    )
    adapter = _SystemTrustAdapter(max_retries=retry)
    with requests.Session() as client:
        client.mount("http://", adapter)
        client.mount("https://", adapter)
        response = client.get(url, auth=_basic_auth(credentials), headers=_HEADERS, timeout=_TIMEOUT_SECONDS)
    if _is_missing(response):
        return b""
    if response.status_code in _REFUSALS:
        raise IndexUnreachable(f"it or a proxy refused the request, with {response.status_code}")
    if response.status_code >= HTTPStatus.MULTIPLE_CHOICES:
        raise IndexUnreachable(f"it answered {response.status_code}")
    return response.content


def _is_missing(response: requests.Response) -> bool:
    if response.status_code == HTTPStatus.FORBIDDEN:
        return _NO_SUCH_OBJECT in response.content
    return response.status_code == HTTPStatus.NOT_FOUND


def _basic_auth(credentials: str) -> HTTPBasicAuth | None:
    """Return the login in a URL's "user:password". With None, requests looks in .netrc."""
    if not credentials:
        return None
    user, _, password = unquote(credentials).partition(":")
    return HTTPBasicAuth(user.encode(), password.encode())  # requests would encode text as Latin-1


def _reason(error: BaseException) -> str:
    """Return the innermost cause, such as "timed out", without the layers that requests and urllib3 wrap it in."""
    for cause in (error.__cause__, *error.args):
        if isinstance(cause, BaseException):
            return _reason(cause)
    if isinstance(error, OSError) and error.filename:
        return str(error.strerror)  # without the host's path
    return URL_CREDENTIALS.sub("***", str(error))


class _RetryUnlessSilent(urllib3.Retry):
    """Retries a connection that was reset, but not one that timed out. urllib3 counts both as errors of reading."""

    def increment(
        self,
        method: str | None = None,
        url: str | None = None,
        response: urllib3.BaseHTTPResponse | None = None,
        error: Exception | None = None,
        _pool: ConnectionPool | None = None,
        _stacktrace: TracebackType | None = None,
    ) -> _RetryUnlessSilent:
        if isinstance(error, urllib3.exceptions.ReadTimeoutError):
            raise error
        return super().increment(method, url, response, error, _pool, _stacktrace)


class _SystemTrustAdapter(HTTPAdapter):
    """Trusts the system's certificates and SSL_CERT_FILE, as uv does. requests alone trusts only certifi's."""

    def cert_verify(self, conn: object, url: str, verify: object, cert: object) -> None:
        if isinstance(conn, urllib3.HTTPSConnectionPool):
            conn.conn_kw["ssl_context"] = ssl.create_default_context()
            conn.ca_certs = None
            conn.ca_cert_dir = None
