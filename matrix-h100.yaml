# One H100 machine as it is, and two ways in which such a machine gets broken. docs/hardware.md has the command.
matrix:
  - &as-installed
    name: h100-as-installed
    interpreter: ${SITE_PYTHON}
    torch: 2.11.0
    cuda: 13.0
    gpu: H100

  # An older libcublas beside the wheel's own cuBLASLt.
  - <<: *as-installed
    name: h100-mixed-cublas
    env:
      LD_PRELOAD: ${OLD_CUBLAS}/libcublas.so.13.0.0.19
      LD_LIBRARY_PATH: ${WHEEL_LIBRARIES}

  # A libcuda that is not the kernel driver's.
  - <<: *as-installed
    name: h100-mismatched-driver
    env:
      LD_LIBRARY_PATH: ${COMPAT_DRIVER}
