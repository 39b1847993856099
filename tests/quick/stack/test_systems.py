"""The operating system: as an axis, in the plan, in a table and in what is masked. Every host here is made up."""

from dataclasses import replace

import pytest
from support import made_up_runs

from repromatrix.envs import index, torch_index
from repromatrix.errors import CellUnavailable
from repromatrix.fleet.runners import HOSTED, runner_for
from repromatrix.matrix.conditions.parse import parse_condition
from repromatrix.matrix.normalise import make_cell
from repromatrix.matrix.settings import Runner
from repromatrix.report.headings import in_words, observed_axes
from repromatrix.results.masking import Mask
from repromatrix.stack import builds, observed
from repromatrix.stack.demands import require_system

ON_LINUX = {"python": "3.11.7", "torch": "2.5.1+cpu"}


@pytest.mark.parametrize(
    ("written", "system"),
    [("ubuntu-22.04", "linux"), ("Windows-latest", "windows"), ("win32", "windows"), ("macOS-14", "macos")],
)
def test_a_runners_label_names_its_system(written, system):
    assert make_cell({"torch": "2.5.1", "os": written}).id == f"torch2.5.1-cpu-{system}"


def test_a_stack_that_was_stored_without_a_system_is_linuxs():
    assert observed.digest(ON_LINUX) == observed.digest({**ON_LINUX, "os": "linux"})
    assert observed.digest(ON_LINUX) != observed.digest({**ON_LINUX, "os": "windows"})
    assert parse_condition("os=linux", any_field=True).holds(observed.fields(ON_LINUX))
    assert observed.check(make_cell({"os": "windows"}), {**ON_LINUX, "gpus": 0}).errors


def test_headings_name_the_system_unless_all_is_linux():
    linux = made_up_runs.cell("a", torch="2.5.1")
    wine = replace(linux, observed={**linux.observed, "os": "windows", "wine": "10.0"})
    assert "Linux" not in in_words(observed_axes([linux])[0])
    assert [heading["OS"] for heading in observed_axes([linux, wine])] == ["Linux", "Windows (Wine 10.0)"]


@pytest.mark.parametrize(
    ("declared", "system", "reason"),
    [
        ({"os": "windows"}, "linux", "needs Windows, this host runs Linux"),
        ({"torch": "2.5.1", "cuda": "12.4"}, "macos", "neither CUDA nor ROCm"),
        ({"torch": "2.5.1", "rocm": "6.2"}, "windows", "no ROCm build for Windows"),
    ],
)
def test_the_plan_knows_what_a_system_cannot_have(declared, system, reason):
    with pytest.raises(CellUnavailable, match=reason):
        require_system(make_cell(declared), system)


def test_the_default_indexs_torch_for_windows_has_no_cuda(monkeypatch):
    cell = make_cell({"torch": "2.5.1", "cuda": "12.4"})
    for module in (builds, torch_index):
        monkeypatch.setattr(module, "THIS_SYSTEM", "windows")
    assert torch_index.why_not_default_index(cell, "2.5.1") == "the default index's torch 2.5.1 has no CUDA on Windows"


@pytest.mark.parametrize(
    ("system", "machine", "version"), [("linux", "x86_64", "1"), ("windows", "AMD64", "2"), ("macos", "arm64", "3")]
)
def test_only_this_systems_wheels_count(monkeypatch, system, machine, version):
    platforms = ["manylinux1_x86_64", "win_amd64", "macosx_11_0_arm64", "win_arm64"]
    page = "".join(f'<a href="a-{place}-cp311-cp311-{tag}.whl"></a>' for place, tag in enumerate(platforms, start=1))
    monkeypatch.setattr("repromatrix.envs.download.read_page", lambda url: page)
    monkeypatch.setattr(index, "THIS_SYSTEM", system)
    assert list(map(str, index.wheel_versions("http://127.0.0.1:1", "a", "3.11", machine))) == [version]


def test_a_cell_goes_to_a_runner_of_its_system():
    assert runner_for(make_cell({"os": "windows"}), HOSTED).labels == ("windows-latest",)
    assert runner_for(make_cell({"torch": "2.5.1"}), HOSTED[::-1]).labels == ("ubuntu-latest",)
    with pytest.raises(CellUnavailable, match="os: macos"):
        runner_for(make_cell({"os": "macos"}), [Runner("box")])


@pytest.mark.parametrize(
    ("text", "masked"),
    [
        (r'File "C:\Users\José M\my work\repro\a.py"', r'File "repro\a.py"'),
        (r"'C:\\Users\\José M\\my work\\a.py'", "'a.py'"),
        (r"C:\Users\Jos\xe9 M\my work\a.py", "a.py"),
        ("file:///C:/Users/Jos%C3%A9%20M/my%20work/a.py", "file:///a.py"),
        (r"c:\users\josé m\my work", "."),
        (r"in C:\Users\José M\AppData\Local\Temp\cell-abcd_123\00\tmp\a.pt", r"in <scratch>\tmp\a.pt"),
        (r"D:\Users\José M\other", r"D:\Users\<user>\other"),
        (r"C:\Users\José M\my work2\a.py", r"C:\Users\<user>\my work2\a.py"),
    ],
)
def test_windows_paths_are_masked(monkeypatch, text, masked):
    monkeypatch.setenv("LOGNAME", "José M")
    assert Mask({}, {r"C:\Users\José M\my work": ""}).text(text) == masked


def test_a_stack_keeps_no_folder_of_windows():
    paths = [r"C:\Program Files (x86)\AMD\bin\amdhip64.dll", r"D:\zluda\amdhip64.dll", "https://example.invalid/a"]
    first, second, url = Mask({}, {}).fields(paths)
    assert first[6:] == second[6:] == r"\amdhip64.dll"
    assert first != second and url == paths[2]
