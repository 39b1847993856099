# Python and a compiler: each cell's environment is mounted into it, so one image serves every torch.
# Debian 12, because the glibc of Debian 13 refuses to load torch 1.10 to 1.12 and older ROCm wheels.
ARG PYTHON=3.11
ARG BASE_IMAGE=python:${PYTHON}-slim-bookworm
FROM ${BASE_IMAGE}

# torch.compile needs g++ and Python's headers, which are already here. Some wheels load the system's libgomp.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends g++ libgomp1 \
    && rm -rf /var/lib/apt/lists/*
