# Python alone: each cell's environment is mounted into it, so one image serves every torch.
ARG PYTHON=3.11
FROM python:${PYTHON}-slim
