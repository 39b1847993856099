# Each block is the product of its axes. `repromatrix plan` says which cells this host can run, and why not the others.
repros: [repro]
timeout: 120

matrix:
  # Any host.
  - torch: [2.3.1, 2.5.1, 2.9.1]

  # Most GPU hosts. This CUDA build has kernels from the V100 to the RTX 50 series, and needs driver 525 or newer.
  - {torch: 2.9.1, cuda: 12.8, gpus: [1, 2]}
  - {torch: 2.9.1, rocm: 6.4, gpus: [1, 2]}

  # The rest are stacks from public reports (see known-issues.yaml), each beside its neighbour.
  # They demand the reporter's GPU, so that no other card can turn them green.

  # lshqqytiger/ZLUDA#53 is a Windows report, and so is its cure, torch 2.3.1: on Linux both releases use cuBLASLt.
  # These cells are the nearest Linux stack, with and without cuBLASLt. Set ZLUDA to the folder that holds it.
  - &zluda
    name: zluda-on-linux
    torch: 2.5.1
    cuda: 11.8
    gpu: gfx1031
    env: {LD_AUDIT: "${ZLUDA}/zluda_ld"}
  - <<: *zluda
    name: zluda-on-linux-no-cublaslt
    env: {LD_AUDIT: "${ZLUDA}/zluda_ld", DISABLE_ADDMM_CUDA_LT: 1}

  # pytorch/pytorch#94294: a source build failed on CUDA 11.4 and passed on 11.7; neither exists as a wheel.
  # Someone else failed on the 1.13.1 wheel, and a maintainer passed on 2.0.1.
  - {torch: 1.12.1, python: 3.9, cuda: [11.4, 11.7], gpu: A100, gpus: 2}
  - {torch: [1.13.1, 2.0.1], cuda: 11.7, driver: 515, gpu: A100, gpus: 8}

  # PyFR/PyFR#498: rocBLAS 4.0.0, which ROCm 6.0.2 has too (the report's 6.0.3 is not a public release), and a later one.
  # The GPU is not named there; an MI250X is the likely one. What worked, index 0, is a case of the repro.
  - {rocm: [6.0.2, 6.2.4], gpu: gfx90a, image: images/rocm.Dockerfile}

  # NVIDIA/TransformerEngine#1085: failed on driver 525 and passed on 535. The other versions are those of its date.
  - torch: 2.4.0
    cuda: 12.1
    driver: [525, 535]
    gpu: H100
    packages: {transformer-engine: 1.10.0}
    image: images/cuda.Dockerfile

  # ggml-org/llama.cpp#11080: RX 7900 XTX cards, on rocBLAS 4 and on the last ROCm that needs rocblas_initialize.
  # What worked, leaving out that call, is a case of the repro.
  - {rocm: [5.7.1, 6.2.1], gpu: gfx1100, gpus: 2, image: images/rocm.Dockerfile}
