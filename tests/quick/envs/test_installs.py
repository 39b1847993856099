import pytest

from repromatrix.envs.installs import read_installs
from repromatrix.errors import InputError


@pytest.fixture
def root(tmp_path):
    for name in ("pyproject.toml", "libs/my lib/setup.py", "a-1-py3-none-any.whl", "a-1.tar.gz"):
        file = tmp_path / name
        file.parent.mkdir(parents=True, exist_ok=True)
        file.touch()
    return tmp_path


@pytest.mark.parametrize(
    "entry",
    ["einops", "a[b]>=1", "a; os_name == 'posix'", "a @ https://host.test/a.whl", "https://host.test/a-1.whl"],
)
def test_a_requirement_stays_as_written(root, entry):
    installs = read_installs([entry], root, [])
    assert installs.requirements == [entry]
    assert installs.projects == []


@pytest.mark.parametrize(
    ("entry", "path", "extras"),
    [
        (".", ".", ""),
        ("-e .[a,b]", ".", "[a,b]"),
        ("--editable .", ".", ""),
        ("libs/my lib", "libs/my lib", ""),
        ("mine[a] @ file://ROOT/libs/my%20lib", "libs/my lib", "[a]"),
        ("a-1-py3-none-any.whl", "a-1-py3-none-any.whl", ""),
        ("a-1.tar.gz", "a-1.tar.gz", ""),
    ],
)
def test_a_local_entry_gives_a_path_and_extras(root, entry, path, extras):
    entry = entry.replace("ROOT", str(root))
    [project] = read_installs([entry], root, []).projects
    assert project.path == root / path
    assert project.extras == extras


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_requirements_file_is_expanded_in_any_encoding(root, encoding):
    (root / "libs/all.txt").write_text("a==1 \\\r\n --hash=sha256:0\r\n# words\r\n-r more.txt  # why", encoding)
    (root / "libs/more.txt").write_text("b\n./my lib")
    installs = read_installs(["-r libs/all.txt"], root, [])
    assert installs.requirements == ["a==1", "b"]
    assert installs.projects[0].path == root / "libs/my lib"


@pytest.mark.parametrize(
    ("entry", "cause"),
    [
        ("./libs", "neither a folder"),
        ("--pre", "an option"),
        ("-r no", "not exist"),
        ("-r loop", "includes itself"),
    ],
)
def test_a_wrong_entry_gets_its_cause(root, entry, cause):
    (root / "loop").write_text("-r loop")
    with pytest.raises(InputError, match=cause):
        read_installs([entry], root, [])


@pytest.mark.parametrize(
    ("file", "counts"),
    [
        ("a.py", True),
        ("libs/build/a.py", True),
        ("build/a.py", False),
        ("out/a", False),
    ],
)
def test_only_a_projects_own_files_change_its_digest(root, file, counts):
    def digest():
        [project] = read_installs(["."], root, left_out=[root / "out"]).projects
        return project.digest

    before = digest()
    (root / file).parent.mkdir(exist_ok=True)
    (root / file).touch()
    has_changed = digest() != before
    assert has_changed == counts
