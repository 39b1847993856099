# torch's companions: the packages that are compiled against it, and that PyTorch's index builds beside it.
# The names are those in uv's crates/uv-torch, and the pairs are from each project's own table. Quote every version.
#
# releases:    the releases that suit each minor of torch, or null if none does. A row holds until the next one. The
#              package's own requirement on torch settles the rest, such as the patch. Many have none, or too wide a one.
# needs_build: its wheel for another build of torch cannot be loaded. Without this, such a wheel gets only a warning.

torchvision:
  needs_build: true
  releases: {
    "1.4": "==0.5.*", "1.5": "==0.6.*", "1.6": "==0.7.*", "1.7": "==0.8.*", "1.8": "==0.9.*", "1.9": "==0.10.*",
    "1.10": "==0.11.*", "1.11": "==0.12.*", "1.12": "==0.13.*", "1.13": "==0.14.*",
    "2.0": "==0.15.*", "2.1": "==0.16.*", "2.2": "==0.17.*", "2.3": "==0.18.*", "2.4": "==0.19.*", "2.5": "==0.20.*",
    "2.6": "==0.21.*", "2.7": "==0.22.*", "2.8": "==0.23.*", "2.9": "==0.24.*", "2.10": "==0.25.*", "2.11": "==0.26.*",
    "2.12": "==0.27.*", "2.13": "==0.28.*", "2.14": ">=0.29",
  }

torchaudio:
  needs_build: true
  releases: {
    "1.4": "==0.4.*", "1.5": "==0.5.*", "1.6": "==0.6.*", "1.7": "==0.7.*", "1.8": "==0.8.*", "1.9": "==0.9.*",
    "1.10": "==0.10.*", "1.11": "==0.11.*", "1.12": "==0.12.*", "1.13": "==0.13.*",
    "2.0": "==2.0.*", "2.1": "==2.1.*", "2.2": "==2.2.*", "2.3": "==2.3.*", "2.4": "==2.4.*", "2.5": "==2.5.*",
    "2.6": "==2.6.*", "2.7": "==2.7.*", "2.8": "==2.8.*", "2.9": "==2.9.*", "2.10": "==2.10.*", "2.11": ">=2.11",
  }

torchcodec:
  releases: {
    "1.4": null, "2.4": "==0.0.*", "2.5": "==0.1.*", "2.6": "==0.2.*", "2.7": ">=0.3,<0.6", "2.8": ">=0.6,<0.8",
    "2.9": ">=0.8,<0.10", "2.10": "==0.10.*", "2.11": ">=0.11", "2.12": ">=0.12",
  }

torchtext:
  releases: {
    "1.4": "==0.5.*", "1.5": "==0.6.*", "1.6": "==0.7.*", "1.7": "==0.8.*", "1.8": "==0.9.*", "1.9": "==0.10.*",
    "1.10": "==0.11.*", "1.11": "==0.12.*", "1.12": "==0.13.*", "1.13": "==0.14.*",
    "2.0": "==0.15.*", "2.1": "==0.16.*", "2.2": "==0.17.*", "2.3": "==0.18.*", "2.4": null,
  }

fbgemm-gpu: &fbgemm
  needs_build: true
  releases: {
    "2.4": "==0.8.*", "2.5": "==1.0.*", "2.6": "==1.1.*", "2.7": "==1.2.*", "2.8": "==1.3.*", "2.9": "==1.4.*",
    "2.10": "==1.5.*", "2.11": "==1.6.*", "2.12": "==1.7.*", "2.13": "==1.8.*", "2.14": ">=1.9",
  }

fbgemm-gpu-genai: *fbgemm

torchao: # by what its Python API supports. Its table has no rows for 2.3 and 2.9: there, these can be imported
  releases: {"2.3": "<0.10", "2.5": "<0.13", "2.6": "<0.14", "2.7": "<0.15", "2.8": "<0.16", "2.9": "<0.18", "2.10": ""}

torch-tensorrt: {}

xformers: {}
