# A ROCm release with its own rocBLAS, and no torch: a torch wheel would bring another rocBLAS.
ARG ROCM=6.2.4
ARG BASE_IMAGE=rocm/dev-ubuntu-22.04:${ROCM}-complete
FROM ${BASE_IMAGE}

# The variable lets pip install beside the Python of a newer Ubuntu or Debian.
RUN export DEBIAN_FRONTEND=noninteractive PIP_BREAK_SYSTEM_PACKAGES=1 \
    && apt-get update \
    && apt-get install --yes --no-install-recommends python3 python3-pip \
    && rm -rf /var/lib/apt/lists/* \
    && python3 -m pip install --no-cache-dir --only-binary :all: pytest pytest-xdist

# Fail here, not in every cell, if the loader cannot find the library.
RUN echo /opt/rocm/lib > /etc/ld.so.conf.d/rocm-system.conf \
    && ldconfig \
    && python3 -c "import ctypes; ctypes.CDLL('librocblas.so')"
