import importlib.util
import json
import sys
from types import ModuleType
from unittest.mock import Mock

import pytest

from repromatrix.incell.evidence.copies import observed_copies, other_copy


def write(path, text=""):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


@pytest.fixture
def site(tmp_path, monkeypatch):
    (tmp_path / "site").mkdir()
    monkeypatch.syspath_prepend(tmp_path / "site")
    return tmp_path / "site"


@pytest.fixture
def imported(monkeypatch):
    def pretend(name, file, real_name=None):
        module = ModuleType(real_name or name)
        module.__file__ = str(file)
        monkeypatch.setitem(sys.modules, name, module)

    return pretend


def install(site, name, files):
    metadata = site / f"{name}-1.0.dist-info"
    write(metadata / "METADATA", f"Name: {name}\nVersion: 1.0\n")
    write(metadata / "RECORD", "".join(f"{file},,\n" for file in files))
    for file in files:
        write(site / file)
    return metadata


@pytest.mark.parametrize(
    ("files", "modules"),
    [
        (["learn/__init__.py", "learn/a/__init__.py", "learn/b.py", "learn.libs/x.so"], {"learn": "learn/__init__.py"}),
        (["one.py", "__pycache__/one.cpython-311.pyc", "one.pyi", "../bin/one.py"], {"one": "one.py"}),
        (["fast.py", "fast.abi3.so"], {"fast": "fast.abi3.so"}),
        (["space/a/__init__.py", "space/a/x.py"], {"space.a": "space/a/__init__.py"}),
        (["one.py", "tests/__init__.py", "examples/demo.py"], {"one": "one.py"}),
    ],
)
def test_a_distributions_modules_come_from_its_record(site, files, modules):
    install(site, "Some_Name", files)
    expected = {module: str(site / file) for module, file in modules.items()}
    assert observed_copies(["some-name", "not-installed"]) == expected


def test_an_old_style_namespace_belongs_to_no_distribution(site):
    install(site, "part", ["space/__init__.py", "space/part/__init__.py"])
    write(site / "space/__init__.py", "__path__ = __import__('pkgutil').extend_path(__path__, __name__)")
    assert list(observed_copies(["part"])) == ["space.part"]


@pytest.mark.parametrize("has_top_level_file", [True, False])
def test_an_editable_install_is_where_it_is_found(site, tmp_path, monkeypatch, has_top_level_file):
    package = write(tmp_path / "checkout/edited/__init__.py")
    write(tmp_path / "checkout/tests/__init__.py")
    monkeypatch.syspath_prepend(tmp_path / "checkout")
    metadata = install(site, "other-name", ["link.pth", "__editable___finder.py"])
    write(site / "link.pth", f"{tmp_path}/checkout\n")
    write(metadata / "direct_url.json", json.dumps({"dir_info": {"editable": True}}))
    if has_top_level_file:
        write(metadata / "top_level.txt", "edited\ntests\n")
    assert observed_copies(["other-name"]) == {"edited": str(package)}


def test_torch_is_the_copy_that_the_probe_imported(site, imported):
    install(site, "torch", ["torch/__init__.py", "functorch/__init__.py"])
    imported("torch", "/mirror/checkout/torch/__init__.py")
    assert observed_copies(["torch"], "/mirror") == {"torch": "/checkout/torch/__init__.py"}


def test_another_copy_is_named_by_its_real_path(tmp_path, imported):
    observed = {"table": str(write(tmp_path / "site/table/__init__.py"))}
    assert other_copy(observed, "/mirror") is None
    imported("table", "/mirror/project/table/__init__.py")
    sentence = "it imported table from /project/table, which is not the copy that was observed"
    assert other_copy(observed, "/mirror") == sentence


def test_a_module_below_the_observed_ones_folder_is_another_copy(tmp_path, imported):
    observed = {"table": str(write(tmp_path / "table.py"))}
    imported("table", write(tmp_path / "repro/table.py"))
    assert "repro/table.py" in other_copy(observed, "")


def test_the_mirror_and_links_make_no_other_copy(tmp_path, imported):
    real = write(tmp_path / "project/table/__init__.py")
    mirror = f"{tmp_path}/mirror"
    mirrored = write(tmp_path / "mirror" / real.relative_to("/"))
    (tmp_path / "soft").symlink_to(real.parent)
    (tmp_path / "soft-mirrored").symlink_to(mirrored.parent)
    (tmp_path / "hard.py").hardlink_to(real)
    for file in (mirrored, "soft/__init__.py", "soft-mirrored/__init__.py", "hard.py"):
        imported("table", tmp_path / file)
        assert other_copy({"table": str(real)}, mirror) is None


def test_a_module_may_replace_itself_with_one_beside_it(tmp_path, imported):
    observed = {"shim": str(write(tmp_path / "shim.py"))}
    imported("shim", write(tmp_path / "real/__init__.py"), real_name="real")
    assert other_copy(observed, "") is None


@pytest.mark.parametrize("stub", [Mock(), ModuleType("table"), None, 3], ids=["mock", "module", "none", "number"])
def test_a_stub_is_no_copy(monkeypatch, stub):
    monkeypatch.setitem(sys.modules, "table", stub)
    assert other_copy({"table": "/site/table.py"}, "") is None


def test_a_lazy_module_is_judged_without_being_loaded(tmp_path, monkeypatch):
    spec = importlib.util.spec_from_file_location("table", write(tmp_path / "table.py", "raise SystemExit"))
    spec.loader = importlib.util.LazyLoader(spec.loader)
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    monkeypatch.setitem(sys.modules, "table", module)
    assert "table.py" in other_copy({"table": "/site/table.py"}, "")
