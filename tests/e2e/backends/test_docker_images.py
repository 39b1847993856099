"""Building and pulling images on a real engine."""

import contextlib
import json
import os
import threading
import uuid

import pytest
from support.image_registry import registry_of
from support.real_parts import missing, program
from support.user_project import eventually, new_marker, processes_with

from repromatrix.backends import heartbeat
from repromatrix.backends.docker.daemon import Daemon, is_podman, uses_containerd_store, version_of
from repromatrix.backends.docker.images import buildx
from repromatrix.backends.docker.images.build import build
from repromatrix.backends.docker.images.request import BuildRequest
from repromatrix.backends.dockerfile import read_dockerfile
from repromatrix.backends.images import base_tag
from repromatrix.envs.pythons import RUNNING

BASE = base_tag(RUNNING)
BUILDKIT_SYNTAX = f"""\
    # syntax=example.invalid/dockerfile:1
    FROM example.invalid/unused AS unused
    FROM {BASE}
    RUN --mount=type=bind,target=/context ls /context > /listing
    COPY --chmod=705 copied /copied
"""
SEES_THE_BUILD = """
    import os
    assert os.stat("/copied").st_mode & 0o777 == 0o705
    assert os.stat("/copied").st_uid == 0
    assert "copied" in open("/listing").read()
    assert "ignored" not in open("/listing").read()
"""
HEREDOC = f"""\
FROM {BASE}
RUN python3 <<EOF
from pathlib import Path
print("written", "by", Path("a heredoc"))
raise SystemExit(3)
EOF
"""


@pytest.fixture
def tag(engine):
    """A name for an image, which is removed after the test."""
    tag = f"repromatrix-check:{uuid.uuid4().hex[:8]}"
    yield tag
    for _ in engine.images.list(tag):
        engine.images.remove(tag)


@pytest.fixture
def config_folder(project, engine, tmp_path, monkeypatch):
    """Docker's configuration, with a credential helper that is absent and one that fails."""
    helper = tmp_path / "bin" / "docker-credential-failing"
    helper.parent.mkdir()
    helper.write_text("#!/bin/sh\necho the keyring is locked; exit 1\n")
    helper.chmod(0o755)
    config = {"credsStore": "failing", "credHelpers": {"example.invalid": "absent"}}
    (tmp_path / "config.json").write_text(json.dumps(config))
    monkeypatch.setenv("DOCKER_CONFIG", str(tmp_path))
    project.environ.update(DOCKER_CONFIG=str(tmp_path), PATH=f"{helper.parent}:{project.environ['PATH']}")
    return tmp_path


@pytest.fixture(params=["the system's", "buildx"])
def buildkit(request, engine, config_folder):
    """A test that uses it runs with Docker as the system has it, which in CI lacks buildx, and with that plugin."""
    if request.param == "buildx":
        (config_folder / "cli-plugins").mkdir()
        (config_folder / "cli-plugins" / "docker-buildx").symlink_to(program("docker-buildx"))
    elif uses_containerd_store(engine.info()) and not buildx.is_installed(threading.Event()):
        missing("with containerd's image store, BuildKit needs the buildx plugin")


def test_a_dockerfile_may_use_buildkits_syntax_and_asks_no_credential_helper(project, engine, buildkit):
    project.write("image/Dockerfile", BUILDKIT_SYNTAX)
    copied = project.write("image/copied", "")
    if os.getuid() == 0:
        os.chown(copied, 1000, 1000)
    project.write("image/ignored", "")
    project.write("image/.dockerignore", "ignored")
    project.write("matrix.yaml", "matrix: {image: image/Dockerfile}")
    project.write("repro/sees.py", SEES_THE_BUILD)

    report = project.run("--backend", "docker", expect=0)
    engine.images.remove(report.cell["observed"]["image"], force=True)

    assert report.outcomes() == {"sees.py": "pass"}
    assert "ignoring the `# syntax` line, because the engine lacks example.invalid/dockerfile:1" in report.progress


def test_a_heredoc_runs_or_the_engine_is_called_too_old_and_a_failed_build_is_an_error(project, engine, buildkit):
    project.write("image/Dockerfile", HEREDOC)
    project.write("matrix.yaml", "matrix: {image: image/Dockerfile}")
    project.write("repro/passes.py", "print(1)")

    report = project.run("--backend", "auto", expect=1)

    info = engine.info()
    expected = "written by a heredoc" if is_podman(info) or version_of(info) >= (23,) else "Heredocs need Docker 23"
    assert report.cell["status"] == "error"
    assert expected in report.cell["reason"]
    assert report.progress.count("building Dockerfile\n") == 1  # Apptainer does not try it again


def test_a_parent_is_pulled_though_the_credential_helper_fails(project, engine, tag, config_folder, tmp_path):
    (tmp_path / "Dockerfile").write_text(f"FROM scratch\nCOPY Dockerfile /\nLABEL name={tag}")
    build_file(tmp_path / "Dockerfile", tag, say=print)
    project.write("images/rocm.Dockerfile", "ARG BASE_IMAGE\nFROM $BASE_IMAGE\nLABEL built=yes")

    with registry_of(engine.images.get(tag)) as address:
        engine.images.remove(tag)
        parent = f"{address}/parent:1"
        options = ["--tag", tag, "--build-arg", f"BASE_IMAGE={parent}"]
        done = project.call("images", "rocm", *options, expect=0, REPROMATRIX_PULL="missing")
    engine.images.remove(parent)

    assert "the keyring is locked" in done.stdout
    assert engine.images.get(tag).labels.items() >= {"name": tag, "built": "yes"}.items()


def test_a_long_step_is_shown_with_its_latest_output(buildkit, tag, tmp_path, monkeypatch):
    monkeypatch.setattr(heartbeat, "BEAT_SECONDS", 0.02)
    step = f"RUN echo {tag} | tr a-z A-Z; sleep 1"
    (tmp_path / "Dockerfile").write_text(f"FROM {BASE}\n{step}")
    said = []

    build_file(tmp_path / "Dockerfile", tag, said.append)

    assert any(line.endswith(step) for line in said)
    assert any(line.startswith("still building Dockerfile") and line.endswith(tag.upper()) for line in said)


def test_a_build_ends_when_its_run_is_killed(project, buildkit):
    marker = new_marker()
    project.write("images/rocm.Dockerfile", f"FROM {BASE}\nRUN sleep 120; echo {marker}")

    with project.start("images", "rocm") as process:
        has_started = eventually(lambda: processes_with(marker), 60)
        process.kill()

    assert has_started
    assert eventually(lambda: not processes_with(marker), 30)


def build_file(path, tag, say):
    daemon = Daemon()
    with contextlib.closing(daemon.client):
        build(daemon, BuildRequest(path, read_dockerfile(path, {}), tag), say, threading.Event())
