import torch

assert torch.__version__ >= "2.6", "too old"
