# One H100 machine as it is, broken in two ways, and with Transformer Engine. docs/hardware.md has the command.
matrix:
  - &as-installed
    name: h100-as-installed
    interpreter: ${SITE_PYTHON}
    torch: 2.11.0
    cuda: 13.0
    gpu: H100

  # A newer libcublas over the wheel's own cuBLASLt.
  - <<: *as-installed
    name: h100-mixed-cublas
    env:
      LD_PRELOAD: ${WHEEL_LIBRARIES}/libcublasLt.so.13:${OTHER_CUBLAS}/libcublas.so.13.4.1.3

  # A libcuda that is not the kernel driver's.
  - <<: *as-installed
    name: h100-mismatched-driver
    env:
      LD_LIBRARY_PATH: ${COMPAT_DRIVER}

  # Two releases of Transformer Engine, each in an environment that also sees the installed torch.
  - <<: *as-installed
    name: h100-te2.12
    interpreter: ${TE_ENVIRONMENTS}/2.12.0/bin/python
    packages: {transformer-engine: 2.12.0}
  - <<: *as-installed
    name: h100-te2.13
    interpreter: ${TE_ENVIRONMENTS}/2.13.0/bin/python
    packages: {transformer-engine: 2.13.0}
