import json
import subprocess
import venv

from support.paths import REPOSITORY

SCRIPT = REPOSITORY / "scripts/refresh_releases.py"


def test_new_releases_are_added_and_none_is_lost(tmp_path, index):
    venv.create(tmp_path / "venv", with_pip=True, symlinks=True)
    data = tmp_path / "releases.json"
    before = {"2.9.0": {"pythons": ["3.7"], "cuda": "12.8"}}
    data.write_text(json.dumps(before))

    def refresh():
        environ = {
            "PIP_INDEX_URL": f"{index.url}/simple",
            "PIP_CONFIG_FILE": "/dev/null",
            "PIP_NO_CACHE_DIR": "1",
            "PIP_DISABLE_PIP_VERSION_CHECK": "1",
        }
        command = [tmp_path / "venv/bin/python", SCRIPT, data]
        return subprocess.run(command, env=environ, capture_output=True, text=True)

    assert "nothing was changed" in refresh().stderr
    assert json.loads(data.read_text()) == before

    index.add_torch("2.10.0", requires=['nvidia-cuda-runtime-cu12==12.9.79; platform_system == "Linux"'])
    index.add_torch("2.11.0", requires=["cuda-toolkit[cublas,cudart]==13.0.2"])
    done = refresh()
    assert done.returncode == 0, done.stderr
    after = json.loads(data.read_text())
    assert [(release, about["cuda"]) for release, about in after.items()] == [
        ("2.9.0", "12.8"),
        ("2.10.0", "12.9"),
        ("2.11.0", "13.0"),
    ]
    assert after["2.11.0"]["pythons"] == ["3.7", "3.8", "3.9"]
