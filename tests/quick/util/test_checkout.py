import subprocess

from support.real_parts import program

from repromatrix.util.checkout import commit_of


def test_a_commit_is_named_with_its_changes(tmp_path):
    def git(*arguments):
        author = ["-c", "user.name=test", "-c", "user.email=test@invalid"]
        return subprocess.check_output([program("git"), *author, *arguments], cwd=tmp_path, text=True)

    assert commit_of(tmp_path) is None
    git("init")
    assert commit_of(tmp_path) is None

    (tmp_path / "a.py").write_text("1")
    git("add", ".")
    git("commit", "--message", "a")
    commit = git("rev-parse", "HEAD")[:7]
    (tmp_path / "untracked").touch()
    assert commit_of(tmp_path) == commit

    (tmp_path / "a.py").write_text("22")
    assert commit_of(tmp_path) == f"{commit} with changes"
