from pathlib import Path

import pytest
from support.matrix_text import load, refusal

from repromatrix.errors import InputError
from repromatrix.matrix.file.load import load_settings
from repromatrix.matrix.settings import Mount, Runner, Settings

MATRIX = "matrix: {torch: 2.5.1}\n"


@pytest.mark.parametrize(
    ("in_file", "variable", "name", "expected"),
    [
        ("[a b.py, c]", "a b.py,c", "repros", ("a b.py", "c")),
        ("[., 'a[b,c]>=1,<2']", ".,a[b,c]>=1,<2", "install", (".", "a[b,c]>=1,<2")),
        ("Docker", "DOCKER", "backend", "docker"),
        ("fresh", "fresh", "isolation", "fresh"),
        ("[A, B]", "A, B", "passenv", ("A", "B")),
        ("[/a:/b, /c:/d/:rw]", "/a:/b:ro,/c:/d:rw", "mounts", (Mount(Path("/a"), "/b"), Mount(Path("/c"), "/d", True))),
        ("yes", "1", "network", True),
        ("'False'", "off", "simulated", False),
        ("1.5m", "90", "timeout", 90),
        ("8G", "8192 MiB", "memory", 8 * 2**30),
        ("null", "none", "memory", None),
        ("-x -k 'a or b'", "-x,-k,a or b", "pytest-args", ("-x", "-k", "a or b")),
        ("[-k, a or b]", "-k 'a or b'", "pytest-args", ("-k", "a or b")),
        ("http://127.0.0.1/whl/", "http://127.0.0.1/whl", "torch-index", "http://127.0.0.1/whl"),
        ("none", "None", "torch-index", None),
        ("never", "never", "pull", "never"),
        ("/a/b", "/a/b/", "cache", Path("/a/b")),
        ("0.5T", "512GB", "cache-limit", 2**39),
        ("7", "7", "history", 7),
        (
            "[{name: a, labels: [x, y], driver: 570.10, gpu: H100}]",
            "{name: a, labels: 'x, y', driver: 570.10, gpu: h100, gpus: 1}",
            "runners",
            (Runner("a", ("x", "y"), driver="570.10", gpu="H100", gpus=1),),
        ),
    ],
)
def test_each_setting_reads_the_same_from_the_file_and_from_the_environment(
    tmp_path, in_file, variable, name, expected
):
    field = name.replace("-", "_")
    wanted = Settings(**{field: expected})
    assert load(tmp_path, f"{MATRIX}{name}: {in_file}").settings == wanted
    assert load_settings(None, {}, {f"REPROMATRIX_{field.upper()}": variable}) == wanted


def test_a_flag_beats_the_environment_which_beats_the_file(tmp_path):
    text = MATRIX + "timeout: 1\nhistory: 1\nisolation: fresh\ncache: ${UNSET}/cache"
    environ = {
        "REPROMATRIX_TIMEOUT": "2",
        "REPROMATRIX_HISTORY": "2",
        "REPROMATRIX_ISOLATION": "",
        "REPROMATRIX_CACHE": "/c",
    }
    matrix = load(tmp_path, text, flags={"timeout": "3"}, environ=environ)
    assert matrix.settings == Settings(timeout=3, history=2, isolation="fresh", cache=Path("/c"))
    assert matrix.lines == {"isolation": 4}


def test_paths_start_where_they_were_written(tmp_path, monkeypatch):
    folder = tmp_path / "mon été"
    folder.mkdir()
    monkeypatch.chdir(tmp_path)
    text = MATRIX + "cache: ../c\nmounts: [data:/a, ~/b:/b, '${DATA}/c:${DATA}']"
    settings = load(folder, text, environ={"HOME": "/home/me", "DATA": "/data"}).settings
    assert settings.cache == tmp_path / "c"
    assert settings.mounts == (
        Mount(folder / "data", "/a"),
        Mount(Path("/home/me/b"), "/b"),
        Mount(Path("/data/c"), "/data"),
    )
    from_variable = load(folder, MATRIX, environ={"REPROMATRIX_CACHE": "c"}).settings
    assert from_variable.cache == tmp_path / "c"


@pytest.mark.parametrize(
    ("setting", "words"),
    [
        ("backend: dokcer", "Did you mean 'docker'?"),
        ("backend: [local, docker]", "one value"),
        ("network: maybe", "true or false"),
        ("timeout: 0", "above 0"),
        ("timeout: -5", "above 0"),
        ("timeout: .inf", "above 0"),
        ("timeout: nan", "above 0"),
        ("timeout: 1:30", "above 0"),
        ("timeout: 5ms", "above 0"),
        ("timeout:", "has no value"),
        ("memory: 8", "Did you mean '8G'"),
        ("history: 0", "1 or more"),
        ("repros: []", "is empty"),
        ("install: [a>=1,<2]", "in quotes"),
        ("passenv: [TOKEN=secret]", "names alone"),
        ("mounts: [/data]", "HOST:INSIDE"),
        ("mounts: [a:b]", "absolute"),
        ("cache: ${UNSET}/c", "UNSET, which is not set"),
        ("cache: ${A:-b}", "only form"),
        ("pytest-args: -k 'a", "closing quotation"),
        ("torch-index: https://me:secret@example.org/whl/cu124", "Drop '/cu124'"),
        ("torch-index: me:secret@example.org", "starts with https://"),
        ("runners: [{name: a, lables: [x]}]", "Did you mean 'labels'?"),
        ("runners: [{name: a}, {name: a}]", "Two runners"),
        ("runners: [{name: a, driver: '>=535'}]", "not a range"),
    ],
)
def test_a_wrong_setting_gets_its_line_and_advice_and_shows_no_secret(tmp_path, setting, words):
    error = refusal(tmp_path, MATRIX + setting)
    assert words in error.cause
    assert error.line == 2
    assert "secret" not in str(error)


def test_a_wrong_override_names_its_source_and_not_the_file(tmp_path):
    with pytest.raises(InputError, match=r"^REPROMATRIX_CACHE_LIMIT: "):
        load(tmp_path, MATRIX, environ={"REPROMATRIX_CACHE_LIMIT": "lots"})
    with pytest.raises(InputError, match=r"^--timeout: "):
        load(tmp_path, MATRIX, flags={"timeout": "soon"})


@pytest.mark.parametrize(
    ("text", "words"), [("--dtype=a,b -k 'c, d'", ("--dtype=a,b", "-k", "c, d")), ("a -x", ("a", "-x")), ("", ())]
)
def test_the_pytest_args_flag_is_split_only_as_a_shell_would(text, words):
    assert load_settings(None, {"pytest_args": text}, {}).pytest_args == words
