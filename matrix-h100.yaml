# One H100 machine as it is, and two ways in which such a machine gets broken. docs/hardware.md has the command.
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
