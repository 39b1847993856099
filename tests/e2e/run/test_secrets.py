"""What is private to the host stays out of cells, results and progress."""

import contextlib
import sys

from support.simulated.index import StandInIndex
from support.user_project import UserProject

LEAKS = """
    import os, pytest, torch

    @pytest.mark.parametrize("token", [os.environ["NAMED"]])
    def test_leaks(token):
        print(os.environ, open(f"/proc/{os.getppid()}/environ").read(), __file__, torch.__file__, os.getcwd())
        raise ValueError(f"{token} {token.upper()}")
"""


def test_a_secret_reaches_a_cell_only_if_named_and_is_never_stored(tmp_path, backend):
    with contextlib.closing(StandInIndex(login="reader:index-password")) as index:
        index.add_torch("2.5.1", tag="cpu")
        project = UserProject(
            tmp_path / "project",
            **index.environ,
            REPROMATRIX_CACHE=str(tmp_path / "cache"),
            REPROMATRIX_TORCH_INDEX=f"{index.url}/whl",
            NAMED="named-token",
            OTHER="other-token",
        )
        project.write("matrix.yaml", "{passenv: [NAMED], matrix: {torch: [2.5.1, 2.6.0]}}")
        project.write("repro/test_leaks.py", LEAKS)
        report = project.run("--backend", backend, expect=1)

    assert report.by_name("message") == {"test_leaks[***]": "ValueError: *** NAMED-TOKEN"}
    assert report.cells["torch2.6.0-cpu"]["status"] == "error"  # so an installer's error is stored too
    everything_shown = project.stored_text() + report.progress
    host_python = f"{sys.base_prefix}/bin/python"
    for private in ("named-token", "other-token", "index-password", str(tmp_path), host_python):
        assert private not in everything_shown


SHORTENS_AND_ESCAPES = """
    import base64, os, pytest
    TOKEN, PASSWORD = os.environ["TOKEN"], os.environ["PASSWORD"]

    def test_compared(): assert TOKEN == "something else entirely, quite long"
    def test_in_environ(): assert "NOPE" in os.environ
    def test_in_dict(): assert {"Authorization": "Bearer " + TOKEN, "a": "b" * 300} is None
    def test_long_message(): raise ValueError("x" * 975 + TOKEN)
    def test_diff(): assert TOKEN * 2 == TOKEN + TOKEN[:-1] + "!"

    @pytest.mark.parametrize("password", [PASSWORD])
    def test_id(password, tmp_path):
        print(password.encode(), tmp_path)
        assert 0
"""


def test_no_piece_of_a_secret_is_stored_or_logged(tmp_path):
    secrets = {"TOKEN": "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", "PASSWORD": "geheimeß-Wört99"}
    with contextlib.closing(StandInIndex()) as index:
        index.add_torch("2.5.1", tag="cpu")
        project = UserProject(
            tmp_path / "project",
            **index.environ,
            REPROMATRIX_CACHE=str(tmp_path / "cache"),
            REPROMATRIX_TORCH_INDEX=f"{index.url}/whl",
            **secrets,
        )
        project.write("matrix.yaml", "{passenv: [TOKEN, PASSWORD], matrix: {torch: 2.5.1}}")
        project.write("repro/test_leaks.py", SHORTENS_AND_ESCAPES)
        report = project.run("-v", "--backend", "local", expect=1)

    assert list(report.by_name("outcome").values()) == ["fail"] * 6
    file_names = " ".join(path.name for path in (tmp_path / "project").rglob("*"))
    everything_shown = project.stored_text() + report.progress + file_names
    pieces = [secret[start : start + 6] for secret in secrets.values() for start in range(len(secret) - 5)]
    assert [piece for piece in pieces if piece in everything_shown] == []
