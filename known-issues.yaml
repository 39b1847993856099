# A failure that meets an entry's `repro`, `match` and `where` stays a failure in the table, but does not fail the run.

# On the CPU, measured on torch 2.1.2, 2.3.1, 2.4.1, 2.5.1, 2.6.0, 2.8.0, 2.9.1 and 2.16.0.

- id: sliding-window-nan
  repro: repro/sliding_window_nan.py
  match: NaN values from the fast path
  where: torch>=2.3, torch<=2.4.0
  link: https://github.com/pytorch/pytorch/issues/127055
  workaround: Use torch 2.4.1 or newer, or pass need_weights=True.

- id: padding-row-nan
  repro: repro/padding_row_nan.py
  match: NaN values in the padding row
  where: torch<2.5
  link: https://github.com/pytorch/pytorch/issues/103749
  workaround: Use torch 2.5 or newer, or let every row attend to at least one position.

- id: default-device-context
  repro: repro/default_device.py
  match: the default device is reported as cpu
  where: torch<2.8
  link: https://github.com/pytorch/pytorch/issues/131328
  workaround: Use torch 2.8 or newer, or ask torch.empty(0).device.

- id: load-weights-only
  repro: repro/load_checkpoint.py
  match: Weights only load failed
  where: torch>=2.6
  link: https://github.com/chemprop/chemprop/issues/1227
  workaround: Call torch.serialization.add_safe_globals([argparse.Namespace]) before loading.

# On GPUs. These follow the public threads, not measurements of ours.

- id: zluda-cublaslt
  repro: repro/test_linear_bias.py::test_bias*
  match: CUBLAS_STATUS_NOT_SUPPORTED.*cublasLtMatmulAlgoGetHeuristic
  where: zluda=true
  link: https://github.com/lshqqytiger/ZLUDA/issues/53
  workaround: Set DISABLE_ADDMM_CUDA_LT=1, or use a ZLUDA that has cuBLASLt. On Windows only, torch 2.3.1 also works.

- id: data-parallel-linear
  repro: repro/test_linear_bias.py::test_bias_data_parallel
  match: CUBLAS_STATUS_NOT_SUPPORTED
  where: torch<2.0, cuda>=11.4, gpu=A100, gpus>=2
  link: https://github.com/pytorch/pytorch/issues/94294
  workaround: >-
    No fix is known. CUDA 11.5 or 11.7 helped one person and bias=False another.
    Check that CUDA_VISIBLE_DEVICES names only GPUs that exist.

- id: data-parallel-mv
  repro: repro/test_mv_float64.py::test_spectral_norm_data_parallel
  match: CUBLAS_STATUS_NOT_SUPPORTED
  where: torch<2.0, cuda=11.4, gpu=A100, gpus>=2
  link: https://github.com/pytorch/pytorch/issues/94294
  workaround: Build torch on CUDA 11.5 or 11.7.

- id: rocblas-refuses-listed-solution
  repro: repro/test_rocblas_gemm_sweep.py::test_listed_solutions
  match: 'solutions failed: refused with rocblas_status_invalid_value: [-\d, ]+$'
  where: rocblas=4.0
  link: https://github.com/PyFR/PyFR/pull/498
  workaround: Skip the indices that are refused, or use index 0, which gives up auto-tuning.

- id: fp8-amax-driver
  repro:
    - repro/test_fp8_amax_transformer_engine.py::test_fused*
    - repro/test_large_kernel_parameters.py::test_over_4_kb
  match: operation not supported
  where: driver<530
  link: https://github.com/NVIDIA/TransformerEngine/issues/1085
  workaround: Use driver 535 or newer. In Transformer Engine, NVTE_UNFUSED_FP8_UPDATE=1 avoids the kernel that fails.

- id: rocblas-initialize-vram
  repro: repro/test_rocblas_initialize.py::test_vram
  match: rocblas_initialize took \d+ MiB
  where: rocm  # by design, on any card: how much depends on its architecture
  link: https://github.com/ggml-org/llama.cpp/pull/11080
  workaround: Call rocblas_initialize only below rocBLAS 4, comparing the version as numbers.

- id: rocblas-initialize-segfault
  repro:
    - repro/test_rocblas_initialize.py::test_vram
    - repro/test_rocblas_initialize.py::test_survives
    - repro/test_rocblas_initialize.py::test_mixed_architectures[always]
  match: SIGSEGV
  where: rocblas=4.2, gpus>=2, gpu=gfx1102
  link: https://github.com/ggml-org/llama.cpp/pull/11080
  workaround: Call rocblas_initialize only below rocBLAS 4, comparing the version as numbers.

- id: rocblas-mixed-architectures
  repro: repro/test_rocblas_initialize.py::test_mixed_architectures[never]
  match: wrong product
  where: rocblas<4, gpus>=2
  link: https://github.com/ROCm/rocBLAS/issues/1346
  workaround: Call rocblas_initialize before the first product, or use rocBLAS 4 or newer.
