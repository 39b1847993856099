import importlib.util

import pytest
from support.paths import REPOSITORY
from support.user_project import UserProject

from repromatrix.stack.host import detect_host


@pytest.fixture
def project(tmp_path):
    has_nvidia_gpu = any(gpu.vendor == "nvidia" for gpu in detect_host().gpus)
    if not has_nvidia_gpu or not importlib.util.find_spec("torch"):
        pytest.skip("needs torch and an NVIDIA GPU")
    return UserProject(tmp_path / "project", PYTHONPATH=str(REPOSITORY / "src"))
