"""Builds the three Dockerfiles of images/ with no container registry, and runs a cell in each.

Each starts from an image that mmdebstrap makes. docs/containers.md says what is simulated, and so has still not run.
It needs Docker, mmdebstrap and 15 GB, so its name keeps it out of the default run: `nox -s dockerfiles`.
"""

import contextlib
import os
import ssl
import subprocess
import uuid

import pytest
from support.real_parts import program
from support.simulated.index import StandInIndex
from support.simulated.nvidia_downloads import add_transformer_engine_source, serving_nvidia_downloads
from support.user_project import UserProject

PYTHON = "3.11"  # Debian 12's
CERTIFICATES = "/opt/host-certificates.pem"
FIND_LINKS = "/opt/simulated"

COMPILES = """
    import torch

    def f(x):
        return (x.sin() + 1).sum()

    x = torch.rand(64)
    torch.testing.assert_close(torch.compile(f)(x), f(x))
"""
LOADS_AN_OLD_LIBRARY = """
    import ctypes, subprocess

    source = 'extern "C" int answer() { return 42; }'
    command = "g++ -x c++ -shared -fPIC -fopenmp -z execstack -o old.so -"
    subprocess.run(command.split(), input=source, text=True, check=True)
    assert ctypes.CDLL("./old.so").answer() == 42
    ctypes.CDLL("libgomp.so.1")
"""
USES_FLASH_ATTN = """
    import numpy, pytest, torch

    def test_torch_and_numpy():
        assert torch.from_numpy(numpy.ones(3)).sum() == 3

    def test_what_transformer_engine_imports_is_there():
        from flash_attn.flash_attn_interface import _flash_attn_varlen_forward, flash_attn_varlen_func
        from flash_attn_2_cuda import varlen_bwd

    def test_a_call_says_that_there_are_no_kernels():
        from flash_attn import flash_attn_func

        x = torch.ones(1, 1, 1, 8)
        with pytest.raises(RuntimeError, match="without its kernels"):
            flash_attn_func(x, x, x)
"""
ASKS_ROCBLAS = """
    import ctypes

    def test_version():
        text = ctypes.create_string_buffer(100)
        status = ctypes.CDLL("librocblas.so").rocblas_get_version_string(text, ctypes.c_size_t(100))
        assert (status, text.value[:4]) == (0, b"2.47")
"""


@contextlib.contextmanager
def temporary_tags():
    """Yield a function that returns a name for an image. Those images are removed at the end."""
    docker = program("docker")
    tags = []

    def make():
        tags.append(f"repromatrix-check:{uuid.uuid4().hex[:8]}")
        return tags[-1]

    yield make
    subprocess.run([docker, "image", "rm", "--force", *reversed(tags)], check=False)


@pytest.fixture
def new_tag():
    with temporary_tags() as make:
        yield make


@pytest.fixture
def project(tmp_path):
    return UserProject(tmp_path / "project", REPROMATRIX_BACKEND="docker")


def make_parent(tag, suite, packages, *options):
    """Make an image of Debian in which pip and uv reach the package index as they do on this host."""
    bootstrap = [program("mmdebstrap"), "--variant=apt", f"--include={packages}", *options]
    bootstrap += [f"--customize-hook=upload {ssl.get_default_verify_paths().cafile} {CERTIFICATES}", suite, "-"]
    variables = {"PIP_CERT": CERTIFICATES, "SSL_CERT_FILE": CERTIFICATES, "PIP_FIND_LINKS": FIND_LINKS}
    variables |= {name: os.environ[name] for name in ("PIP_INDEX_URL", "UV_DEFAULT_INDEX") if name in os.environ}
    changes = [f"--change=ENV {name}={value}" for name, value in variables.items()]
    with subprocess.Popen(bootstrap, stdout=subprocess.PIPE) as mmdebstrap:
        subprocess.run(["docker", "import", *changes, "-", tag], stdin=mmdebstrap.stdout, check=True)
    assert mmdebstrap.returncode == 0, "mmdebstrap failed"


def build(project, name, tag, **arguments):
    options = [f"--build-arg={argument}={value}" for argument, value in arguments.items()]
    with project.start("images", name, "--tag", tag, *options) as process, contextlib.closing(process.stdin):
        for line in process.stdout:
            print(line, end="", flush=True)
        assert process.wait() == 0, process.stderr.read()


def test_the_base_image_compiles_and_loads_old_libraries(project, new_tag):
    parent, image = new_tag(), new_tag()
    make_parent(parent, "bookworm", "python3,libpython3-dev,ca-certificates")  # as in python:3.11-slim-bookworm
    build(project, "base", image, BASE_IMAGE=parent)

    project.write("matrix.yaml", f"timeout: 600\nmatrix: {{image: '{image}', torch: 2.3.1}}")
    project.write("repro/compiles.py", COMPILES)
    project.write("repro/old_library.py", LOADS_AN_OLD_LIBRARY)
    assert project.run(expect=0).outcomes() == {"compiles.py": "pass", "old_library.py": "pass"}


@pytest.fixture(scope="module")
def cuda_arguments(tmp_path_factory):
    """Build arguments that the tests share, so that they share the first steps too."""
    folder = tmp_path_factory.mktemp("cuda")
    add_transformer_engine_source(folder / "simulated")
    with temporary_tags() as new_tag, serving_nvidia_downloads(folder / "downloads", cuda="12-1") as url:
        parent = new_tag()
        make_parent(parent, "bookworm", "ca-certificates", f"--customize-hook=copy-in {folder / 'simulated'} /opt")
        yield {"BASE_IMAGE": parent, "CUDA_REPOSITORY": url, "TORCH_INDEX": url, "PYTHON": PYTHON}


@pytest.mark.parametrize(
    ("torch", "installed"),
    [
        ("latest", "2.10.0"),
        ("nightly", "2.11.0.dev1"),
        ("2.11.0.dev1", "2.11.0.dev1"),
        ("2.1", "2.1.2"),
        ("2.11.0rc1", "2.11.0rc1"),
    ],
)
def test_the_cuda_image_takes_each_form_of_torch(project, new_tag, cuda_arguments, torch, installed):
    image = new_tag()
    with contextlib.closing(StandInIndex()) as index:
        for version in ("2.1.2", "2.10.0", "2.11.0rc1"):
            index.add_torch(version, tag="cu121")
        index.add_torch("2.11.0.dev1", tag="cu121", channel="whl/nightly")
        build(project, "cuda", image, **cuda_arguments | {"TORCH": torch, "TORCH_INDEX": f"{index.url}/whl"})

    listing = subprocess.check_output(["docker", "run", "--rm", "--network=none", image, "pip", "freeze"], text=True)
    assert f"torch=={installed}+cu121\n" in listing
    assert ("numpy==1." in listing) == (torch == "2.1")
    assert "transformer" not in listing


def test_the_cuda_image_has_torch_and_compiles_no_flash_attn(project, new_tag, cuda_arguments):
    image = new_tag()
    # The default index's build of this torch is for CUDA 12.1.
    build(project, "cuda", image, **cuda_arguments, TORCH="2.3.1", PACKAGES_TRANSFORMER_ENGINE="1.10.0")

    packages = "{transformer-engine: 1.10.0, flash-attn: 2.4.2}"
    project.write("matrix.yaml", f"matrix: {{image: '{image}', torch: 2.3.1, packages: {packages}}}")
    project.write("repro/test_image.py", USES_FLASH_ATTN)
    report = project.run(expect=0)
    assert list(report.outcomes().values()) == ["pass"] * 3
    assert report.cell["observed"]["packages"]["flash-attn"] == "2.4.2+nokernels"


def test_the_rocm_image_has_pytest_and_finds_rocblas(project, new_tag):
    parent, image = new_tag(), new_tag()
    # As in AMD's image, the name librocblas.so is only in /opt/rocm/lib.
    link = "mkdir -p /opt/rocm/lib && ln -s /usr/lib/*/librocblas.so.0 /opt/rocm/lib/librocblas.so"
    make_parent(parent, "trixie", "librocblas0,ca-certificates", f"--customize-hook=chroot \"$1\" sh -c '{link}'")
    build(project, "rocm", image, BASE_IMAGE=parent)

    project.write("matrix.yaml", f"isolation: xdist\nmatrix: {{image: '{image}'}}")
    project.write("repro/test_rocblas.py", ASKS_ROCBLAS)
    assert project.run(expect=0).outcomes() == {"test_version": "pass"}
