# What torch publishes for Linux x86-64, kept by hand. releases.json, beside it, is written by scripts/refresh_releases.py.
# A minor that is missing here is tried, and a run asks the index before it refuses a build. Quote every version.

# The builds on PyTorch's index, for each minor release, spelt as there.
# From RELEASE.md in pytorch/pytorch and the binary build matrix in pytorch/test-infra.
builds:
  "1.12": {cuda: ["10.2", "11.3", "11.6"], rocm: ["5.0", "5.1.1"]}
  "1.13": {cuda: ["11.6", "11.7"], rocm: ["5.1.1", "5.2"]}
  "2.0": {cuda: ["11.7", "11.8"], rocm: ["5.3", "5.4.2"]}
  "2.1": {cuda: ["11.8", "12.1"], rocm: ["5.5", "5.6"]}
  "2.2": {cuda: ["11.8", "12.1"], rocm: ["5.6", "5.7"]}
  "2.3": {cuda: ["11.8", "12.1"], rocm: ["5.7", "6.0"]}
  "2.4": {cuda: ["11.8", "12.1", "12.4"], rocm: ["6.0", "6.1"]}
  "2.5": {cuda: ["11.8", "12.1", "12.4"], rocm: ["6.1", "6.2"]}
  "2.6": {cuda: ["11.8", "12.4", "12.6"], rocm: ["6.1", "6.2.4"]}
  "2.7": {cuda: ["11.8", "12.6", "12.8"], rocm: ["6.2.4", "6.3"]}
  "2.8": {cuda: ["12.6", "12.8", "12.9"], rocm: ["6.3", "6.4"]}
  "2.9": {cuda: ["12.6", "12.8", "12.9", "13.0"], rocm: ["6.3", "6.4"]}
  "2.10": {cuda: ["12.6", "12.8", "12.9", "13.0"], rocm: ["7.0", "7.1"]}
  "2.11": {cuda: ["12.6", "12.8", "12.9", "13.0"], rocm: ["7.1", "7.2"]}
  "2.12": {cuda: ["12.6", "12.9", "13.0", "13.2"], rocm: ["7.1", "7.2"]}
  "2.13": {cuda: ["12.6", "12.9", "13.0", "13.2"], rocm: ["7.1", "7.2"]}
  "2.14": {cuda: ["12.6", "13.0", "13.2"], rocm: ["7.2", "7.14"]}

# The compute capabilities that each CUDA build is compiled for, in any release.
cuda_kernels:
  "10.2": [37, 50, 60, 70]
  "11.3": [37, 50, 60, 70, 75, 80, 86]
  "11.6": [37, 50, 60, 70, 75, 80, 86]
  "11.7": [37, 50, 60, 70, 75, 80, 86]
  "11.8": [37, 50, 60, 70, 75, 80, 86, 90]
  "12.1": [50, 60, 70, 75, 80, 86, 90]
  "12.4": [50, 60, 70, 75, 80, 86, 90]
  "12.6": [50, 60, 70, 75, 80, 86, 90]
  "12.8": [70, 75, 80, 86, 90, 100, 120]
  "13.0": [75, 80, 86, 90, 100, 120]
  "13.2": [75, 80, 86, 90, 100, 120]

# The cards that the ROCm builds of each minor release are compiled for.
rocm_kernels:
  "1.12": [gfx900, gfx906, gfx908, gfx90a, gfx1030]
  "1.13": [gfx900, gfx906, gfx908, gfx90a, gfx1030]
  "2.0": [gfx900, gfx906, gfx908, gfx90a, gfx1030]
  "2.1": [gfx900, gfx906, gfx908, gfx90a, gfx1030, gfx1100]
  "2.2": [gfx900, gfx906, gfx908, gfx90a, gfx1030, gfx1100]
  "2.3": [gfx900, gfx906, gfx908, gfx90a, gfx942, gfx1030, gfx1100]

# From the CUDA Toolkit's release notes. Below its floor, a CUDA major does not start at all.
driver_floors: {"10.2": "440.33", "11": "450.80.02", "12": "525.60.13", "13": "580"}

# Older releases were compiled against numpy 1.
numpy_2_from: "2.3"

# Older releases import pkg_resources.packaging, which setuptools 70 dropped.
any_setuptools_from: "2.2"

# These minor releases have wheels for a newer Python than this one, on which their torch.compile refuses to run.
newest_python_for_compile: {"2.0": "3.10", "2.2": "3.11", "2.3": "3.11", "2.5": "3.12", "2.9": "3.13"}

# On aarch64, the default index's older wheels are for the CPU only.
aarch64_cuda_from: "2.11"
