import contextlib
import logging
import socket
import ssl
import subprocess
import sys
import time

import pytest
from support.real_parts import program
from support.simulated.index import StandInIndex

from repromatrix.envs import download
from repromatrix.envs.index import IndexSilent, IndexUnreachable, wheel_versions

LOGIN = "reader:index-password"
PROXY_VARIABLES = ("http_proxy", "https_proxy", "all_proxy", "no_proxy")


@pytest.fixture(autouse=True)
def netrc(tmp_path, monkeypatch):
    """An empty .netrc, and no proxy."""
    for name in PROXY_VARIABLES:
        monkeypatch.delenv(name, raising=False)
        monkeypatch.delenv(name.upper(), raising=False)
    file = tmp_path / "netrc"
    file.touch(mode=0o600)
    monkeypatch.setenv("NETRC", str(file))
    return file


@pytest.fixture(autouse=True)
def _no_backoff(monkeypatch):
    monkeypatch.setattr(download, "_BACKOFF_SECONDS", 0.001)


@pytest.fixture
def start_index():
    """A function that starts an index with torch 2.5.1."""
    with contextlib.ExitStack() as running:

        def start(*arguments, **options):
            index = StandInIndex(*arguments, **options)
            running.callback(index.close)
            index.add_torch("2.5.1")
            return index

        yield start


@pytest.fixture
def certificate(tmp_path):
    """A self-signed certificate for loopback, with its key in the same file."""
    file = tmp_path / "loopback.pem"
    command = [program("openssl"), "req", "-x509", "-nodes", "-days", "1"]
    command += ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:prime256v1"]
    command += ["-subj", "/CN=loopback", "-addext", "subjectAltName=IP:127.0.0.1"]
    command += ["-keyout", file, "-out", file]
    subprocess.run(command, check=True, capture_output=True)
    return file


def tls_with(certificate):
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate)
    return tls


def torch_versions(url, python=None):
    versions = wheel_versions(f"{url}/simple", "torch", python, "x86_64")
    return [str(version) for version in versions]


def why_unreachable(url):
    with pytest.raises(IndexUnreachable) as raised:
        torch_versions(url)
    return str(raised.value)


def test_a_file_index_lists_only_wheels_that_suit_the_machine_and_python(tmp_path):
    page = tmp_path / "my index/simple/torch/index.html"
    page.parent.mkdir(parents=True)
    page.write_text("""
        <a href="torch-2.10.0%2Bcpu-cp311-cp311-manylinux_2_28_x86_64.whl#sha256=0"></a>
        <a href="../torch-2.9.0-py3-none-any.whl"></a>
        <a href="torch-2.8.0-cp312-cp312-linux_x86_64.whl"></a>
        <a href="torch-2.7.0-cp311-cp311-linux_aarch64.whl"></a>
        <a href="torch-2.6.0-cp311-cp311-macosx_11_0_x86_64.whl"></a>
        <a href="torch-2.5.0-py3-none-any.whl" data-yanked></a>
        <a href="torch-2.4.0.tar.gz"></a>
    """)
    url = (tmp_path / "my index").as_uri()
    assert torch_versions(url, python="3.11") == ["2.9.0", "2.10.0+cpu"]
    assert torch_versions(url) == ["2.8.0", "2.9.0", "2.10.0+cpu"]


def test_a_missing_file_index_is_unreachable(tmp_path):
    assert why_unreachable(tmp_path.as_uri()) == "No such file or directory"


def test_a_file_index_may_lack_a_package(tmp_path):
    (tmp_path / "simple").mkdir()
    assert torch_versions(tmp_path.as_uri()) == []


@pytest.mark.parametrize("folder", ["simple", "whl/cu999"])  # a 404, and S3's 403
def test_a_missing_page_lists_nothing(start_index, folder):
    assert wheel_versions(f"{start_index().url}/{folder}", "absent", None, "x86_64") == []


@pytest.mark.parametrize("faults", [[502], ["reset"], [503, "reset", 429]])
def test_passing_trouble_is_retried(start_index, faults):
    index = start_index()
    index.faults["/"] = list(faults)
    assert torch_versions(index.url) == ["2.5.1"]
    assert len(index.requests) == len(faults) + 1


@pytest.mark.parametrize(
    ("fault", "tries", "reason"),
    [
        (502, 4, "it answered 502"),
        ("reset", 4, "Remote end closed connection without response"),
        (401, 1, "it or a proxy refused the request, with 401"),
        (403, 1, "it or a proxy refused the request, with 403"),
    ],
)
def test_lasting_trouble_gives_its_reason(start_index, fault, tries, reason):
    index = start_index()
    index.faults["/"] = fault
    assert why_unreachable(index.url) == reason
    assert len(index.requests) == tries


def test_a_silent_index_is_asked_only_once(start_index, monkeypatch):
    monkeypatch.setattr(download, "_TIMEOUT_SECONDS", 0.2)
    index = start_index()
    index.faults["/"] = "stall"
    with pytest.raises(IndexSilent, match="timed out"):
        torch_versions(index.url)
    assert index.stalled.wait(30)
    assert len(index.requests) == 1


def test_a_refused_connection_fails_without_a_pause(monkeypatch):
    pauses = []
    monkeypatch.setattr(time, "sleep", pauses.append)
    with socket.socket() as not_listening:
        not_listening.bind(("127.0.0.1", 0))
        _, port = not_listening.getsockname()
        assert why_unreachable(f"http://127.0.0.1:{port}").endswith("] Connection refused")
    assert pauses == []


def test_credentials_in_the_url_are_unquoted_and_beat_netrc(start_index, netrc):
    netrc.write_text("machine 127.0.0.1 login reader password wrong")
    index = start_index("reader:p@ss/\N{EURO SIGN}")
    url = index.url.replace(index.login, "reader:p%40ss%2F%E2%82%AC")
    assert torch_versions(url) == ["2.5.1"]


def test_a_token_in_the_url_needs_no_password(start_index):
    index = start_index("token:")
    assert torch_versions(index.url.replace("token:", "token")) == ["2.5.1"]


def test_credentials_come_from_netrc(start_index, netrc):
    url = start_index(LOGIN).url.replace(f"{LOGIN}@", "")
    assert why_unreachable(url).endswith("with 401")
    netrc.write_text("machine 127.0.0.1 login reader password index-password")
    assert torch_versions(url) == ["2.5.1"]


@pytest.mark.skipif(sys.platform != "linux", reason="needs a second loopback address")
@pytest.mark.parametrize("kept_in", ["url", "netrc"])
def test_credentials_do_not_follow_a_redirect_to_another_host(start_index, netrc, kept_in):
    index = start_index(LOGIN)
    mirror = start_index(address="127.0.0.2")
    index.redirects["/simple/torch/"] = f"{mirror.url}/simple/torch/"
    url = index.url
    if kept_in == "netrc":
        netrc.write_text("machine 127.0.0.1 login reader password index-password")
        url = url.replace(f"{LOGIN}@", "")
    assert torch_versions(url) == ["2.5.1"]
    assert mirror.authorizations == [None]


@pytest.mark.parametrize("fault", [401, 502, "reset"])
def test_credentials_are_in_no_message_or_log(start_index, caplog, monkeypatch, fault):
    monkeypatch.setattr(logging.getLogger("repromatrix"), "propagate", True)
    caplog.set_level(logging.DEBUG)
    caplog.set_level(logging.DEBUG, "repromatrix")
    index = start_index(LOGIN)
    index.faults["/"] = fault
    assert "index-password" not in why_unreachable(index.url)
    assert "reading 127.0.0.1" in caplog.text
    assert "index-password" not in caplog.text


def test_a_password_that_makes_the_url_invalid_is_not_shown(start_index):
    index = start_index("reader:index/password")
    assert why_unreachable(index.url) == "its URL, or the proxy's, is not valid"


def test_a_proxy_is_used(start_index, monkeypatch):
    index = start_index()
    proxy = start_index()
    monkeypatch.setenv("http_proxy", proxy.url)
    torch_versions(index.url)
    assert proxy.requests == [f"{index.url}/simple/torch/"]
    assert index.requests == []


def test_ssl_cert_file_decides_which_certificates_are_trusted(start_index, certificate, monkeypatch):
    index = start_index(tls=tls_with(certificate))
    assert why_unreachable(index.url).startswith("[SSL: CERTIFICATE_VERIFY_FAILED]")
    monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
    assert torch_versions(index.url) == ["2.5.1"]


@pytest.mark.skipif(sys.platform != "linux", reason="needs a second loopback address")
def test_a_trusted_certificate_for_another_host_is_refused(start_index, certificate, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
    index = start_index(address="127.0.0.2", tls=tls_with(certificate))
    assert "mismatch" in why_unreachable(index.url)
