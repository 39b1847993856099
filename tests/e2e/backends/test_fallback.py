"""`auto` runs a cell locally, and says why, whatever stops Docker before the cell's first message."""

import json
from http import HTTPStatus

import pytest
from support.simulated.docker_engine import HANG_UP, SNAP_REFUSAL, simulated_engine

SNAP_REASON = f"the cell did not start in docker: {SNAP_REFUSAL}"
NO_IMAGE = {"/images/.*/json": (HTTPStatus.NOT_FOUND, {"message": "No such image"})}
BUILDS_FORBIDDEN = {
    "/images/repromatrix-base.*/json": (HTTPStatus.NOT_FOUND, {"message": "No such image"}),
    "/build": (HTTPStatus.FORBIDDEN, b"<h1>Forbidden</h1>"),
}


def refusal(message):
    return HTTPStatus.INTERNAL_SERVER_ERROR, {"message": message}


@pytest.fixture
def project(project):
    project.write("matrix.yaml", "matrix: {torch: 2.5.1}")
    project.write("repro/passes.py", "print(1)")
    project.environ.update(REPROMATRIX_BACKEND="auto", DOCKER_CONFIG=str(project.folder))
    return project


@pytest.fixture
def socket_path(tmp_path_factory):
    return tmp_path_factory.mktemp("engine") / "socket"  # tmp_path is too long for a socket


@pytest.mark.parametrize(
    ("answers", "reason"),
    [
        pytest.param({}, SNAP_REASON, id="the container dies"),
        pytest.param({".*/start": refusal("no cgroups")}, "Docker could not start the cell: no cgroups", id="refused"),
        pytest.param({"/containers/json": HANG_UP}, "Docker could not prepare the image", id="the engine dies"),
        pytest.param({"/images/.*/json": (HTTPStatus.OK, [])}, "Docker could not prepare the image", id="nonsense"),
    ],
)
def test_auto_falls_back_with_the_reason(project, socket_path, answers, reason):
    with simulated_engine(socket_path, answers) as host:
        report = project.run(expect=0, DOCKER_HOST=host)
    assert f"backend local, because {reason}" in report.progress
    assert report.cell["observed"]["backend"] == "local"


def test_docker_by_name_never_falls_back(project, socket_path):
    with simulated_engine(socket_path, {}) as host:
        report = project.run("--backend", "docker", expect=1, DOCKER_HOST=host)
    assert report.cell["status"] == "error"
    assert "docker-init: operation not permitted. `-v` shows" in report.cell["reason"]
    assert not report.results


def test_shell_falls_back_too(project, socket_path):
    with simulated_engine(socket_path, {}) as host:
        done = project.call("shell", "torch=2.5.1", "--", "sh", "-c", "echo ran; exit 7", expect=7, DOCKER_HOST=host)
    assert f"backend local, because {SNAP_REASON}" in done.stderr
    assert done.stdout == "ran\n"


def test_a_pull_that_fails_midway_is_the_reason_and_an_absent_helper_is_not(project, socket_path):
    project.write("config.json", json.dumps({"credsStore": "absent"}))
    answers = {**NO_IMAGE, "/images/create": (HTTPStatus.OK, {"errorDetail": {"message": "no space left on device"}})}
    with simulated_engine(socket_path, answers) as host:
        report = project.run(expect=0, DOCKER_HOST=host, REPROMATRIX_PULL="missing")
    assert "not logging in to docker.io" in report.progress
    assert "-slim-bookworm: no space left on device" in report.progress
    assert report.cell["observed"]["backend"] == "local"


def test_a_proxy_that_forbids_builds_is_the_reason(project, socket_path):
    with simulated_engine(socket_path, BUILDS_FORBIDDEN) as host:
        report = project.run(expect=0, DOCKER_HOST=host)
    assert "could not build base.Dockerfile: the engine answered 403: <h1>Forbidden" in report.progress


def test_a_config_file_that_the_sdk_cannot_read_is_the_reason(project, socket_path):
    project.write("config.json", json.dumps({"auths": {"example.invalid": {"auth": "not base64"}}}))
    with simulated_engine(socket_path, {}) as host:
        report = project.run(expect=0, DOCKER_HOST=host)
    assert "backend local, because Docker's settings" in report.progress


def test_a_base_image_of_an_earlier_release_is_used_with_a_warning_if_it_cannot_be_renewed(project, socket_path):
    unlabelled = {"/images/(repromatrix-base|sha256).*/json": (HTTPStatus.OK, {"Id": "sha256:1234", "Config": {}})}
    with simulated_engine(socket_path, unlabelled | NO_IMAGE) as host:
        report = project.run(expect=0, DOCKER_HOST=host)
    assert "is outdated, and may lack the compiler" in report.progress
    assert SNAP_REASON in report.progress  # so it was started
