# torch, the CUDA toolkit that it was built with, and Transformer Engine compiled against both.
# Not built on nvidia/cuda: those images can refuse an old driver, or hide it behind their own newer libcuda.
FROM ubuntu:22.04

ARG CUDA=12.1
ADD https://example.invalid/compute/cuda/repos/ubuntu2204/x86_64/cuda-keyring_1.1-1_all.deb /tmp/
RUN export DEBIAN_FRONTEND=noninteractive \
    && apt-get update \
    && apt-get install --yes --no-install-recommends build-essential ca-certificates git python3-pip \
    && dpkg --install /tmp/cuda-keyring_1.1-1_all.deb \
    && apt-get update \
    && release=$(echo "$CUDA" | cut -d. -f1,2 | tr . -) \
    && apt-get install --yes --no-install-recommends \
        "cuda-compiler-$release" "cuda-libraries-dev-$release" "cuda-nvml-dev-$release" "cuda-nvtx-$release" \
    && rm -rf /var/lib/apt/lists/* /tmp/*.deb

ARG PYTHON=3.10
RUN pip install --no-cache-dir uv \
    && UV_PYTHON_INSTALL_DIR=/opt/python uv venv --seed --managed-python --python "$PYTHON" /opt/venv
ENV PATH=/opt/venv/bin:/usr/local/cuda/bin:$PATH CUDA_HOME=/usr/local/cuda CUDNN_PATH=/opt/cudnn
ENV NVIDIA_DRIVER_CAPABILITIES=compute,utility

# Transformer Engine takes cuDNN, headers included, from the wheel that torch depends on.
ARG TORCH=2.4.0
RUN pip install --no-cache-dir "torch==$TORCH.*" \
        --index-url "https://example.invalid/whl/cu$(echo "$CUDA" | cut -d. -f1,2 | tr -d .)" \
    && pip install --no-cache-dir "numpy<2" pytest pytest-xdist cmake ninja packaging pybind11 "setuptools<80" wheel \
    && ln -s /opt/venv/lib/python3*/site-packages/nvidia/cudnn /opt/cudnn \
    && echo /opt/cudnn/lib > /etc/ld.so.conf.d/cudnn.conf \
    && ldconfig

ARG PACKAGES_TRANSFORMER_ENGINE=1.10.0
RUN CPATH=/opt/cudnn/include MAX_JOBS=4 pip install --no-cache-dir --no-build-isolation \
        "torch==$TORCH.*" "transformer-engine[pytorch]==$PACKAGES_TRANSFORMER_ENGINE.*"
