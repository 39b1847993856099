import os
import subprocess
import sys

import pytest

from repromatrix.util.opens import noting_untouched

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="inotify is Linux's")


def test_only_a_file_that_nothing_used_is_untouched(tmp_path):
    files = {name: tmp_path / name for name in ("read", "linked", "moved", "deleted", "listed")}
    for file in files.values():
        file.write_text("text")
    with noting_untouched([*files.values(), tmp_path / "cannot be watched"]) as untouched:
        subprocess.run(["cat", files["read"]], check=True, capture_output=True)
        os.link(files["linked"], tmp_path / "link")
        files["moved"].rename(tmp_path / "elsewhere")
        files["deleted"].unlink()
        assert files["listed"] in tmp_path.iterdir()
    assert untouched == {files["listed"]}
