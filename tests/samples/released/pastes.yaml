# What `import --format json` gave for each file of samples/reports, and for other kinds of report.
# Recorded from commit 0725400. Never regenerate or edit it.
samples:
  could_not_collect_conda_nightly.txt: {format: 1, torch: 2.1.0.dev20230905, python: 3.9.18, cuda: null, rocm: null, driver: null,
    gpus: null, gpu: null}
  newest_2_16_no_gpu.txt: {format: 1, torch: 2.16.0+cu132, python: 3.11.7, cuda: '13.2', rocm: null, driver: null, gpus: null,
    gpu: null}
  ngc_run_together.txt: {format: 1, torch: 2.6.0a0+df5bbc09d1.nv24.11, python: 3.12.3, cuda: '12.6', rocm: null, driver: 550.144.03,
    gpus: 1, gpu: NVIDIA GH200 120GB}
  nvidia_smi_banner.txt: {format: 1, torch: 2.3.1+cu121, python: null, cuda: '12.1', rocm: null, driver: 470.182.03, gpus: null,
    gpu: null}
  old_1_2_conda_two_gpus.txt: {format: 1, torch: 1.2.0, python: '3.6', cuda: '10.0', rocm: null, driver: '410.93', gpus: 2,
    gpu: GeForce GTX 1080 Ti}
  rocm_nightly_details.txt: {format: 1, torch: 2.7.0.dev20250123+rocm6.3, python: 3.12.8, cuda: null, rocm: '6.3', driver: null,
    gpus: null, gpu: AMD Radeon RX 5700 XT}
  transformers_env_new.txt: {format: 1, torch: 2.12.1+cu130, python: 3.13.13, cuda: '13.0', rocm: null, driver: null,
    gpus: null, gpu: Tesla T4}
  windows_crlf.txt: {format: 1, torch: 2.8.0+cu129, python: 3.10.18, cuda: '12.9', rocm: null, driver: '576.02', gpus: 1,
    gpu: NVIDIA GeForce RTX 3060}
never read in full:
  lines joined by spaces: [nvidia_smi_banner.txt]
  lines run together: [nvidia_smi_banner.txt]
kinds:
  vllm:
    text: |-
      INFO 06-02 [__init__.py:243] Automatically detected platform cuda.
      ==============================
             PyTorch Info
      ==============================
      PyTorch version              : 2.7.0+cu126
      CUDA used to build PyTorch   : 12.6
      ROCM used to build PyTorch   : N/A
      Python version               : 3.12.10 (main, Apr  9 2025, 08:55:05) [GCC 11.4.0] (64-bit runtime)
      CUDA runtime version         : 12.8.93
      GPU models and configuration :
      GPU 0: NVIDIA H100 80GB HBM3
        MIG 3g.40gb     Device  0:
      GPU 1: NVIDIA H100 80GB HBM3
      Nvidia driver version        : 570.124.06
      [pip3] torch==2.7.0
      ROCM Version                 : Could not collect
      vLLM Version                 : 0.9.0
      GPU Topology:
      GPU0     X      NV18
      NVIDIA_REQUIRE_CUDA=cuda>=12.8 brand=tesla,driver>=470,driver<471
      CUDA_VERSION=12.8.1
    values: {torch: 2.7.0+cu126, python: 3.12.10, cuda: '12.6', driver: 570.124.06, gpus: 2, gpu: NVIDIA H100 80GB HBM3}
  older transformers:
    text: |-
      - `transformers` version: 4.31.0
      - Python version: 3.9.16
      - PyTorch version (GPU?): 2.0.1+cu117 (True)
      - Flax version (CPU?/GPU?/TPU?): 0.7.0 (gpu)
      - Using GPU in script?: <fill in>
    values: {torch: 2.0.1+cu117, python: 3.9.16, cuda: '11.7'}
  diffusers:
    text: |-
      - Python version: 3.11.9
      - PyTorch version (GPU?): 2.4.0 (True)
      - Accelerator: NVIDIA A40, 46068 MiB
    values: {torch: 2.4.0, python: 3.11.9, gpu: NVIDIA A40}
  template:
    text: |-
      <!-- PyTorch version: 1.0.0, for example -->
       - PyTorch Version (e.g., 1.0): 1.10.2
       - OS (e.g., Linux): CentOS 7
       - How you installed PyTorch (`conda`, `pip`, source): conda
       - Python version: 3.8
       - CUDA/cuDNN version: 11.3 / 8.2
       - GPU models and configuration: 4x V100 32GB
       - Any other relevant information:
    values: {torch: 1.10.2, python: '3.8', cuda: '11.3', gpus: 4, gpu: V100 32GB}
  a tag beats a hand-written CUDA:
    text: |-
      torch: 2.1.2+cu118
      CUDA: 12.2
      GPU: RTX 4090 x2
      Driver: 535
    values: {torch: 2.1.2+cu118, cuda: '11.8', driver: '535', gpus: 2, gpu: RTX 4090}
  issue form:
    text: |-
      ### PyTorch version

      2.6.0

      ### Python version

      3.12

      ### CUDA version

      _No response_
    values: {torch: 2.6.0, python: '3.12'}
  table:
    text: |-
      | Item | Value |
      |---|---|
      | **PyTorch** | 2.5.1+rocm6.2 |
      | Python | 3.11.2 |
      | GPU | AMD MI250 |
    values: {torch: 2.5.1+rocm6.2, python: 3.11.2, rocm: '6.2', gpu: AMD MI250}
  sentence:
    text: I am on torch 2.2.0 with CUDA 12.1 and Python 3.10.
    values: {torch: 2.2.0, python: '3.10', cuda: '12.1'}
  talk of another machine:
    text: |-
      It worked with torch 1.9.0, CUDA 10.2, driver 440.33.
      - PyTorch version (GPU?): 2.4.0 (True)
    values: {torch: 2.4.0}
  no spaces:
    text: my setup is python3.8, pytorch1.7.1, cuda11.0
    values: {torch: 1.7.1, python: '3.8', cuda: '11.0'}
  a wheel's name, and GPUs on one line:
    text: |-
      torch-2.5.1+cu118
      GPU 0,1,2: NVIDIA A30
    values: {torch: 2.5.1+cu118, cuda: '11.8', gpus: 3, gpu: NVIDIA A30}
  full-width colons:
    text: |-
      PyTorch：2.1.2
      CUDA (`python -c 'print(torch.version.cuda)'`): 12.1
    values: {torch: 2.1.2, cuda: '12.1'}
  nvidia-smi:
    text: |
      | NVIDIA-SMI 550.54.15              Driver Version: 550.54.15      CUDA Version: 12.4     |
      | GPU  Name                 Persistence-M | Bus-Id          Disp.A | Volatile Uncorr. ECC |
      |=========================================+========================+======================|
      |   0  NVIDIA A10G                    On  |   00000000:00:1B.0 Off |                    0 |
      |  0%   31C    P8             15W /  300W |       0MiB /  23028MiB |      0%      Default |
      |   1  NVIDIA A10G                    Off |   00000000:00:1C.0 Off |                    0 |
      | Processes:                                                                              |
      |    0   N/A  N/A      4242      C   python3.10                                    512MiB |
    values: {driver: 550.54.15, gpus: 2, gpu: NVIDIA A10G}
  nvidia-smi -q:
    text: |-
      Driver Version      : 560.35.03
      CUDA Version       : 12.6
      GPU 0: Tesla T4 (UUID: GPU-12ab)
    values: {driver: 560.35.03, gpus: 1, gpu: Tesla T4}
  a prompt beside nvidia-smi and nvcc:
    text: |
      | NVIDIA-SMI 550.54.15              Driver Version: 550.54.15      CUDA Version: 12.4     |
      | GPU  Name                 Persistence-M | Bus-Id          Disp.A | Volatile Uncorr. ECC |
      |=========================================+========================+======================|
      |   0  NVIDIA A10G                    On  |   00000000:00:1B.0 Off |                    0 |
      |  0%   31C    P8             15W /  300W |       0MiB /  23028MiB |      0%      Default |
      |   1  NVIDIA A10G                    Off |   00000000:00:1C.0 Off |                    0 |
      | Processes:                                                                              |
      |    0   N/A  N/A      4242      C   python3.10                                    512MiB |
      Cuda compilation tools, release 11.5, V11.5.119
      >>> torch.__version__
      '2.3.0'
    values: {torch: 2.3.0, driver: 550.54.15, gpus: 2, gpu: NVIDIA A10G}
  torch.version.cuda:
    text: |-
      >>> print(torch.__version__)
      1.13.1
      >>> torch.version.cuda
      '11.6'
    values: {torch: 1.13.1, cuda: '11.6'}
  pip show:
    text: |-
      Name: torch
      Version: 2.10.0
      Summary: Tensors
    values: {torch: 2.10.0}
  conda list:
    text: |-
      python   3.9.18  h955ad1f_0
      pytorch  2.0.1  py3.9_cuda11.7_cudnn8.5.0_0  pytorch
      pytorch-cuda 11.7 h7_5
    values: {torch: 2.0.1, python: 3.9.18, cuda: '11.7'}
  torch would not import:
    text: |-
      PyTorch version: N/A
      CUDA used to build PyTorch: N/A
      Python version: 3.8.10
      [pip3] torch==2.1.0+cu121
    values: {torch: 2.1.0+cu121, python: 3.8.10, cuda: '12.1'}
  cpu build beside a toolkit:
    text: |-
      PyTorch version: 2.3.0
      CUDA used to build PyTorch: None
      CUDA version: 12.1
      GPU models and configuration: No CUDA
      Nvidia driver version: No CUDA
    values: {torch: 2.3.0}
  rocm with a patch:
    text: |-
      PyTorch version: 2.6.0+rocm6.2.4
      CUDA used to build PyTorch: N/A
      ROCM used to build PyTorch: 6.2.41134-65d
      CUDA runtime version: 12.0.140
      GPU models and configuration: AMD Instinct MI210NoGCNArchNameOnOldPyTorch
    values: {torch: 2.6.0+rocm6.2.4, rocm: 6.2.4, gpu: AMD Instinct MI210}
  the newest on rocm:
    text: |-
      PyTorch version: 2.16.0a0+git12ab
      ROCm SDK used to build PyTorch: 7.14.0
      HIP used to build PyTorch: 7.14.60850
    values: {torch: 2.16.0a0+git12ab, rocm: '7.14'}
  the first of two:
    text: |-
      PyTorch version: 2.5.1+cu121
      Driver Version: 535.54

      and on my laptop:

      PyTorch version: 2.6.0+cpu
    arguments: [--pick, '1']
    values: {torch: 2.5.1+cu121, cuda: '12.1', driver: '535.54'}
  the second of two:
    text: |-
      PyTorch version: 2.5.1+cu121
      Driver Version: 535.54

      and on my laptop:

      PyTorch version: 2.6.0+cpu
    arguments: ['-', --pick, '2']
    values: {torch: 2.6.0+cpu}
  among talk and code:
    text: |
      It worked with torch 1.9.0 and Python 3.7, and CUDA 10.2 was fine too.
      ```python
      import torch  # pip install torch==1.8.1
      ```
        File "/opt/lib/python3.6/site-packages/torch/nn/module.py", line 1501
      PyTorch version: 2.4.1+cu121
      Python version: 3.10.14
    values: {torch: 2.4.1+cu121, python: 3.10.14, cuda: '12.1'}
  told twice:
    text: |
      PyTorch version: 2.4.1
      Python version: 3.10
      > PyTorch version: 2.4.1+cu121
      > Python version: 3.10.14
    values: {torch: 2.4.1+cu121, python: 3.10.14, cuda: '12.1'}
  a notebook:
    text: |-
      In [1]: torch.__version__
      Out[1]: '2.2.1+cu121'
    values: {torch: 2.2.1+cu121, cuda: '12.1'}
  torch.version.hip:
    text: |-
      torch.__version__ = 2.3.0
      torch.version.hip: 6.0.32830
    values: {torch: 2.3.0, rocm: '6.0'}
  a count and an architecture:
    text: |-
      torch==2.4.0
      ROCm version: 6.1.2
      Graphics card: 2 x Radeon RX 7900 XTX (gfx1100)
    values: {torch: 2.4.0, rocm: 6.1.2}
  a kernel-mode driver:
    text: 'KMD Version: 610.43 CUDA UMD Version: 13.3'
    values: {driver: '610.43'}
  one short line:
    text: 'torch: 2.5.1'
    values: {torch: 2.5.1}
