# torch and the CUDA toolkit that it was built with. If the cell names Transformer Engine, that is compiled against both.
# Not built on nvidia/cuda: those images can refuse an old driver, or hide it behind their own newer libcuda.
ARG BASE_IMAGE=ubuntu:22.04
FROM ${BASE_IMAGE}

RUN export DEBIAN_FRONTEND=noninteractive \
    && apt-get update \
    && apt-get install --yes --no-install-recommends build-essential ca-certificates git python3-dev python3-pip \
    && rm -rf /var/lib/apt/lists/*

# The repository must be the one for BASE_IMAGE's system.
ARG CUDA_REPOSITORY=https://developer.download.nvidia.com/compute/cuda/repos/ubuntu2204/x86_64
ARG CUDA=12.1
ADD ${CUDA_REPOSITORY}/cuda-keyring_1.1-1_all.deb /tmp/
RUN export DEBIAN_FRONTEND=noninteractive \
    && dpkg --install /tmp/cuda-keyring_1.1-1_all.deb \
    && apt-get update \
    && release=$(echo "$CUDA" | cut -d. -f1,2 | tr . -) \
    && apt-get install --yes --no-install-recommends \
        "cuda-compiler-$release" "cuda-libraries-dev-$release" "cuda-nvml-dev-$release" "cuda-nvtx-$release" \
    && rm -rf /var/lib/apt/lists/* /tmp/*.deb

# uv downloads this Python, unless it is the system's own.
ARG PYTHON=3.10
ENV PIP_NO_CACHE_DIR=1
RUN pip install --only-binary :all: --target /tmp/uv uv \
    && UV_PYTHON_INSTALL_DIR=/opt/python /tmp/uv/bin/uv venv --no-cache --seed --python "$PYTHON" /opt/venv \
    && rm -rf /tmp/uv
ENV PATH=/opt/venv/bin:/usr/local/cuda/bin:$PATH CUDA_HOME=/usr/local/cuda CUDNN_PATH=/opt/cudnn
ENV NVIDIA_DRIVER_CAPABILITIES=compute,utility

ARG TORCH_INDEX=https://download.pytorch.org/whl
ARG TORCH=2.4.0
RUN build=cu$(echo "$CUDA" | cut -d. -f1,2 | tr -d .) \
    && case "$TORCH" in \
        latest) pip install --index-url "$TORCH_INDEX/$build" torch ;; \
        nightly) pip install --index-url "$TORCH_INDEX/nightly/$build" --pre torch ;; \
        *.dev*) pip install --index-url "$TORCH_INDEX/nightly/$build" "torch==$TORCH" ;; \
        *[!0-9.]*) pip install --index-url "$TORCH_INDEX/$build" "torch==$TORCH" ;; \
        *) pip install --index-url "$TORCH_INDEX/$build" "torch==$TORCH.*" ;; \
    esac

# No later step may change torch. Before 2.3 it cannot use numpy 2.
ENV PIP_CONSTRAINT=/opt/constraints.txt
RUN installed=$(python -c "from importlib.metadata import version; print(version('torch'))") \
    && echo "torch==$installed" > "$PIP_CONSTRAINT" \
    && if dpkg --compare-versions "$installed" lt 2.3; then echo "numpy<2" >> "$PIP_CONSTRAINT"; fi \
    && pip install --only-binary :all: numpy pytest pytest-xdist cmake ninja packaging pybind11 "setuptools<80" wheel

# Before 1.12, Transformer Engine imports flash-attn 2.4.2 or older, whose kernels take an hour or more to compile.
# It gets the Python half alone, under a version that says so, and is told to use its other kinds of attention.
ARG PACKAGES_TRANSFORMER_ENGINE=""
ENV NVTE_FLASH_ATTN=0
RUN if dpkg --compare-versions "$PACKAGES_TRANSFORMER_ENGINE" lt-nl 1.12; then \
        export FLASH_ATTENTION_FORCE_BUILD=TRUE FLASH_ATTENTION_SKIP_CUDA_BUILD=TRUE \
        && pip download --no-build-isolation --no-deps --dest /tmp flash-attn==2.4.2 \
        && FLASH_ATTN_LOCAL_VERSION=nokernels pip install --no-build-isolation /tmp/flash_attn-2.4.2.tar.gz \
        && rm /tmp/flash_attn-2.4.2.tar.gz \
        && printf '%s\n' \
            'def absent(*args, **kwargs): raise RuntimeError("this image has flash-attn without its kernels")' \
            'fwd = bwd = varlen_fwd = varlen_bwd = fwd_kvcache = absent' \
            > "$(echo /opt/venv/lib/python3*/site-packages)/flash_attn_2_cuda.py"; \
    fi

# The one step that compiles: about 20 files. It takes cuDNN and NCCL from the wheels that torch depends on.
ARG MAX_JOBS=4
RUN if [ -n "$PACKAGES_TRANSFORMER_ENGINE" ]; then \
        nvidia=$(echo /opt/venv/lib/python3*/site-packages/nvidia) \
        && ln -s "$nvidia/cudnn" /opt/cudnn \
        && echo /opt/cudnn/lib > /etc/ld.so.conf.d/cudnn.conf \
        && ldconfig \
        && CPATH="/opt/cudnn/include:$nvidia/nccl/include" pip install --verbose --no-build-isolation \
            --only-binary :all: --no-binary transformer-engine-torch \
            "transformer-engine[pytorch]==$PACKAGES_TRANSFORMER_ENGINE.*"; \
    fi
