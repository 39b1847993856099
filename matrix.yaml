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

  # lshqqytiger/ZLUDA#53 is a Windows report, and so is its cure, torch 2.3.1. There ZLUDA's DLLs replace torch's own, so
  # set each variable to an environment that you have prepared so.
  - &zluda-on-windows
    name: zluda-on-windows-2.5.1
    os: windows
    torch: 2.5.1
    cuda: 11.8
    gpu: gfx1031
    interpreter: ${ZLUDA_TORCH_2_5_1}
  - {<<: *zluda-on-windows, name: zluda-on-windows-2.3.1, torch: 2.3.1, interpreter: "${ZLUDA_TORCH_2_3_1}"}

  # On Linux both releases use cuBLASLt. These cells are the nearest Linux stack, with and without it.
  # Set ZLUDA to its folder; use --backend local.
  - &zluda
    name: zluda-on-linux
    os: linux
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

  # PyFR/PyFR#498: rocBLAS 4.0.0 (ROCm 6.0.2 has it; the reporter's 6.0.3 is not a public release), and a later one.
  # The GPU was probably an MI250X. What worked, solution index 0, is a case of the repro.
  - &pyfr {name: rocm6.0.2-gfx90a, rocm: 6.0.2, gpu: gfx90a, image: images/rocm.Dockerfile}
  - {<<: *pyfr, name: rocm6.2.4-gfx90a, rocm: 6.2.4}

  # NVIDIA/TransformerEngine#1085: failed on driver 525 and passed on 535. The other versions are those of its date.
  - &transformer-engine
    name: te1.10-h100-drv525
    torch: 2.4.0
    cuda: 12.1
    driver: 525
    gpu: H100
    packages: {transformer-engine: 1.10.0}
    image: images/cuda.Dockerfile
  - {<<: *transformer-engine, name: te1.10-h100-drv535, driver: 535}

  # ggml-org/llama.cpp#11080: two RX 7900 XTX, and one beside an RX 7600 XT. A cell cannot demand one of each, so
  # test_mixed_architectures skips on like cards. What worked, leaving out rocblas_initialize, is a case of that test.
  - &llama {name: rocm6.2.1-2x-gfx1100, rocm: 6.2.1, gpu: gfx1100, gpus: 2, image: images/rocm.Dockerfile}
  - {<<: *llama, name: rocm6.2.1-2x-gfx1100-or-gfx1102, gpu: gfx1100|gfx1102}
