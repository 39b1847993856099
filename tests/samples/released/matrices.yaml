# Whole matrix files, and their cells in order.
# Recorded from commit 0725400. Never regenerate or edit it.
numbers stay text:
  written: 'matrix: {torch: [2.1, 2.10, 2.0]}'
  cells:
    torch2.1-cpu: {torch: '2.1'}
    torch2.10-cpu: {torch: '2.10'}
    torch2.0-cpu: {torch: '2.0'}
a range:
  written: 'matrix: {torch: 2.3..2.6}'
  cells:
    torch2.3-cpu: {torch: '2.3'}
    torch2.4-cpu: {torch: '2.4'}
    torch2.5-cpu: {torch: '2.5'}
    torch2.6-cpu: {torch: '2.6'}
a range with spaces and v:
  written: 'matrix: {torch: v2.3 .. V2.4}'
  cells:
    torch2.3-cpu: {torch: '2.3'}
    torch2.4-cpu: {torch: '2.4'}
a range across a major:
  written: 'matrix: {torch: 1.12..2.1}'
  cells:
    torch1.12-cpu: {torch: '1.12'}
    torch1.13-cpu: {torch: '1.13'}
    torch2.0-cpu: {torch: '2.0'}
    torch2.1-cpu: {torch: '2.1'}
a range of one:
  written: 'matrix: {torch: 2.5..2.5}'
  cells:
    torch2.5-cpu: {torch: '2.5'}
ranges in a list:
  written: 'matrix: {torch: [2.3..2.4, 2.4, nightly], python: 3.9..3.10}'
  cells:
    torch2.3-py3.9-cpu: {torch: '2.3', python: '3.9'}
    torch2.3-py3.10-cpu: {torch: '2.3', python: '3.10'}
    torch2.4-py3.9-cpu: {torch: '2.4', python: '3.9'}
    torch2.4-py3.10-cpu: {torch: '2.4', python: '3.10'}
    torch-nightly-py3.9-cpu: {torch: nightly, python: '3.9'}
    torch-nightly-py3.10-cpu: {torch: nightly, python: '3.10'}
cpu drops the GPU demands:
  written: 'matrix: {cuda: [cpu, 12.4], gpus: [1, 2], driver: 535}'
  cells:
    cpu: {}
    cu124-drv535: {cuda: '12.4', driver: '535', gpus: '1'}
    cu124-drv535-2gpu: {cuda: '12.4', driver: '535', gpus: '2'}
both vendors on one axis:
  written: 'matrix: {suffix: [cpu, cu118, rocm6.1]}'
  cells:
    cpu: {}
    cu118: {cuda: '11.8', gpus: '1'}
    rocm6.1: {rocm: '6.1', gpus: '1'}
equal cells are one:
  written: 'matrix: [{cuda: 12.4}, {cuda: cu124, gpus: 1}]'
  cells:
    cu124: {cuda: '12.4', gpus: '1'}
a name wins over no name:
  written: 'matrix: [{gpu: Tesla T4, name: t4}, {gpu: tesla t4}]'
  cells:
    t4: {gpu: Tesla T4, gpus: '1'}
names keep cells apart:
  written: 'matrix: [{cuda: 12.4}, {cuda: 12.4, name: a}, {cuda: 12.4, Name: B_2.x-y}]'
  cells:
    a: {cuda: '12.4', gpus: '1'}
    B_2.x-y: {cuda: '12.4', gpus: '1'}
unset, empty and set variables:
  written: 'matrix: {env: {A: [null, '''', 1, true], B: [0, 1]}}'
  cells:
    cpu-B_0: {env.B: '0'}
    cpu-B_1: {env.B: '1'}
    cpu-A-B_0-m7jthgvw: {env.A: '', env.B: '0'}
    cpu-A-B_1-mjb2og47: {env.A: '', env.B: '1'}
    cpu-A_1-B_0: {env.A: '1', env.B: '0'}
    cpu-A_1-B_1: {env.A: '1', env.B: '1'}
    cpu-A_true-B_0: {env.A: 'true', env.B: '0'}
    cpu-A_true-B_1: {env.A: 'true', env.B: '1'}
packages as axes:
  written: 'matrix: {packages: {numpy: [1.26.4, null], triton: 3.1}}'
  cells:
    cpu-numpy1.26.4-triton3.1: {packages.numpy: 1.26.4, packages.triton: '3.1'}
    cpu-triton3.1: {packages.triton: '3.1'}
with and without torch:
  written: 'matrix: {torch: [null, 2.5.1]}'
  cells:
    cpu: {}
    torch2.5.1-cpu: {torch: 2.5.1}
modules apart and together:
  written: 'matrix: {modules: [[gcc, rocm/6.0], rocm/6.2]}'
  cells:
    cpu-rocm6.0-4j4zgfwr: {modules: gcc rocm/6.0}
    cpu-rocm6.2-h6vmla3y: {modules: rocm/6.2}
exclude with a bound:
  written: 'matrix: {cuda: [11.8, 12.4], gpus: [1, 2], exclude: [{cuda: ''<12'', gpus: 2}]}'
  cells:
    cu118: {cuda: '11.8', gpus: '1'}
    cu124: {cuda: '12.4', gpus: '1'}
    cu124-2gpu: {cuda: '12.4', gpus: '2'}
exclude with two rules:
  written: 'matrix: {torch: [2.4, 2.5], gpus: [1, 2], exclude: [torch=2.4, gpus=2]}'
  cells:
    torch2.5-1gpu: {torch: '2.5', gpus: '1'}
exclude of one rule, not in a list:
  written: 'matrix: {torch: [2.4, 2.5], Exclude: torch=2.4}'
  cells:
    torch2.5-cpu: {torch: '2.5'}
exclude sees the default of one GPU:
  written: 'matrix: {cuda: [cpu, 12.4], exclude: [gpus=1]}'
  cells:
    cpu: {}
exclude sees torch's tag:
  written: 'matrix: {torch: [2.5+cu118, 2.5+cu124], exclude: [{cuda: 118}]}'
  cells:
    torch2.5-cu124: {torch: '2.5', cuda: '12.4', gpus: '1'}
exclude by toolkit:
  written: 'matrix: {cuda: [11.8, 12.4], exclude: [{toolkit_type: cuda, toolkit_short_version: 118}]}'
  cells:
    cu124: {cuda: '12.4', gpus: '1'}
empty exclude and include:
  written: 'matrix: {torch: 2.5, exclude: [], include: null}'
  cells:
    torch2.5-cpu: {torch: '2.5'}
exclude, then include:
  written: 'matrix: {torch: [2.4, 2.5], exclude: [torch=2.5], include: [{torch: 2.5, cuda: 118}]}'
  cells:
    torch2.4-cpu: {torch: '2.4'}
    torch2.5-cu118: {torch: '2.5', cuda: '11.8', gpus: '1'}
include in another spelling:
  written: 'matrix: {cuda: [11.8.0, 12.4.1], include: [{cuda: cu118, torch: 2.4}]}'
  cells:
    torch2.4-cu118: {torch: '2.4', cuda: '11.8', gpus: '1'}
    cuda12.4.1: {cuda: 12.4.1, gpus: '1'}
include gives a name:
  written: 'matrix: {torch: [2.4, 2.5], include: [{torch: 2.5, name: new}]}'
  cells:
    torch2.4-cpu: {torch: '2.4'}
    new: {torch: '2.5'}
include alone:
  written: 'matrix: {include: [{torch: 2.4}, {cuda: 12.4}]}'
  cells:
    torch2.4-cpu: {torch: '2.4'}
    cu124: {cuda: '12.4', gpus: '1'}
include of one row, not in a list:
  written: 'matrix: {torch: 2.4, INCLUDE: {python: 3.11}}'
  cells:
    torch2.4-py3.11-cpu: {torch: '2.4', python: '3.11'}
a later include overwrites an earlier one:
  written: 'matrix: {torch: [2.4, 2.5], include: [{python: 3.9}, {torch: 2.5, python: 3.12}]}'
  cells:
    torch2.4-py3.9-cpu: {torch: '2.4', python: '3.9'}
    torch2.5-py3.12-cpu: {torch: '2.5', python: '3.12'}
include adds a package and a cell:
  written: 'matrix: {torch: [2.5.1, 2.6.0], include: [{torch: 2.6.0, packages: {torchvision: 0.21.0}}, {torch: nightly,
    python: 3.13}]}'
  cells:
    torch2.5.1-cpu: {torch: 2.5.1}
    torch2.6.0-cpu-torchvision0.21.0: {torch: 2.6.0, packages.torchvision: 0.21.0}
    torch-nightly-py3.13-cpu: {torch: nightly, python: '3.13'}
upper case:
  written: |
    TIMEOUT: 60
    MATRIX:
      - TORCH: [2.10, 2.5.1]
        CUDA: 12.4
  cells:
    torch2.10-cu124: {torch: '2.10', cuda: '12.4', gpus: '1'}
    torch2.5.1-cu124: {torch: 2.5.1, cuda: '12.4', gpus: '1'}
spaces and tabs at the ends of lines:
  written: "timeout: 60 \t\nmatrix: \t\n  - torch: [2.10, 2.5.1] \t\n    cuda: 12.4 \t\n"
  cells:
    torch2.10-cu124: {torch: '2.10', cuda: '12.4', gpus: '1'}
    torch2.5.1-cu124: {torch: 2.5.1, cuda: '12.4', gpus: '1'}
document marks:
  written: |
    %YAML 1.1
    ---
    timeout: 60
    matrix:
      - torch: [2.10, 2.5.1]
        cuda: 12.4
    ...
  cells:
    torch2.10-cu124: {torch: '2.10', cuda: '12.4', gpus: '1'}
    torch2.5.1-cu124: {torch: 2.5.1, cuda: '12.4', gpus: '1'}
an empty second document:
  written: |
    ---
    timeout: 60
    matrix:
      - torch: [2.10, 2.5.1]
        cuda: 12.4
    ---
  cells:
    torch2.10-cu124: {torch: '2.10', cuda: '12.4', gpus: '1'}
    torch2.5.1-cu124: {torch: 2.5.1, cuda: '12.4', gpus: '1'}
a DOS end-of-file mark:
  written: "timeout: 60\nmatrix:\n  - torch: [2.10, 2.5.1]\n    cuda: 12.4\n\x1A"
  cells:
    torch2.10-cu124: {torch: '2.10', cuda: '12.4', gpus: '1'}
    torch2.5.1-cu124: {torch: 2.5.1, cuda: '12.4', gpus: '1'}
JSON:
  written: '{"timeout": 60, "matrix": [{"torch": [2.10, "2.5.1"], "cuda": 12.4}]}'
  cells:
    torch2.10-cu124: {torch: '2.10', cuda: '12.4', gpus: '1'}
    torch2.5.1-cu124: {torch: 2.5.1, cuda: '12.4', gpus: '1'}
block lists and comments:
  written: |
    # mine
    matrix:
      torch:
      - 2.5.1  # stable
      # - nightly
      - '2.10'

      python:
          - 3.10
  cells:
    torch2.5.1-py3.10-cpu: {torch: 2.5.1, python: '3.10'}
    torch2.10-py3.10-cpu: {torch: '2.10', python: '3.10'}
block scalars:
  written: |
    matrix:
      torch: >-
        2.5.1
      modules: |
        gcc
        rocm/6.2
  cells:
    torch2.5.1-cpu-rocm6.2-55hlqcir: {torch: 2.5.1, modules: gcc rocm/6.2}
settings in other spellings:
  written: |
    Cache_Limit: 1G
    pytest args: -x
    TORCH_INDEX: none
    Matrix: {torch: 2.5}
  cells:
    torch2.5-cpu: {torch: '2.5'}
an anchor, merged and reused:
  written: |
    x-old: &old {torch: 2.10}
    matrix: [{<<: *old, torch: [2.10, 2.5.1], cuda: 12.4}, *old]
  cells:
    torch2.10-cu124: {torch: '2.10', cuda: '12.4', gpus: '1'}
    torch2.5.1-cu124: {torch: 2.5.1, cuda: '12.4', gpus: '1'}
    torch2.10-cpu: {torch: '2.10'}
several merges, of which the first wins:
  written: |
    .a: &a {torch: [2.10, 2.5.1]}
    .b: &b {torch: 1.0, cuda: 12.4}
    matrix: [{<<: [*a, *b]}]
  cells:
    torch2.10-cu124: {torch: '2.10', cuda: '12.4', gpus: '1'}
    torch2.5.1-cu124: {torch: 2.5.1, cuda: '12.4', gpus: '1'}
an anchor on a list and on a value:
  written: |
    X_versions: &all [2.4, &newest 2.5]
    matrix:
      - torch: *all
      - {torch: *newest, gpus: 2}
  cells:
    torch2.4-cpu: {torch: '2.4'}
    torch2.5-cpu: {torch: '2.5'}
    torch2.5-2gpu: {torch: '2.5', gpus: '2'}
an anchor on a block:
  written: |
    matrix:
      - &first {name: one, rocm: 6.0.2, gpu: gfx90a}
      - {<<: *first, name: two, rocm: 6.2.4}
  cells:
    one: {rocm: 6.0.2, gpu: gfx90a, gpus: '1'}
    two: {rocm: 6.2.4, gpu: gfx90a, gpus: '1'}
a workflow's product with exclude rows:
  written: |
    matrix:
      python-version: ["3.10", "3.11"]
      torch-version: ["2.9.1", "2.10.0"]
      cuda-version: ["12.9.1", "13.0.2"]
      exclude:
        - torch-version: "2.9.1"
          cuda-version: "13.0.2"
        - {python-version: "3.10", torch-version: "2.10.0"}
  cells:
    torch2.9.1-py3.10-cu129: {torch: 2.9.1, python: '3.10', cuda: '12.9', gpus: '1'}
    torch2.9.1-py3.11-cu129: {torch: 2.9.1, python: '3.11', cuda: '12.9', gpus: '1'}
    torch2.10.0-py3.11-cu129: {torch: 2.10.0, python: '3.11', cuda: '12.9', gpus: '1'}
    torch2.10.0-py3.11-cu130: {torch: 2.10.0, python: '3.11', cuda: '13.0', gpus: '1'}
a workflow's wheel tags:
  written: |
    matrix:
      torch-version: [1.13.0, 2.0.0]
      cuda-version: ['cpu', 'cu116', 'cu117']
      exclude:
        - torch-version: 2.0.0
          cuda-version: 'cu116'
  cells:
    torch1.13.0-cpu: {torch: 1.13.0}
    torch1.13.0-cu116: {torch: 1.13.0, cuda: '11.6', gpus: '1'}
    torch1.13.0-cu117: {torch: 1.13.0, cuda: '11.7', gpus: '1'}
    torch2.0.0-cpu: {torch: 2.0.0}
    torch2.0.0-cu117: {torch: 2.0.0, cuda: '11.7', gpus: '1'}
a workflow's bare floats:
  written: |
    matrix:
      python-version: [3.8, 3.9, '3.10']
      pytorch-version: [1.12.1, nightly]
      exclude:
        - {pytorch-version: nightly, python-version: 3.8}
  cells:
    torch1.12.1-py3.8-cpu: {torch: 1.12.1, python: '3.8'}
    torch1.12.1-py3.9-cpu: {torch: 1.12.1, python: '3.9'}
    torch-nightly-py3.9-cpu: {torch: nightly, python: '3.9'}
    torch1.12.1-py3.10-cpu: {torch: 1.12.1, python: '3.10'}
    torch-nightly-py3.10-cpu: {torch: nightly, python: '3.10'}
a workflow's rows:
  written: |
    matrix:
      include:
        - cuda: "128"
          cuda_version: 12.8.1
          python_version: "3.11"
          pytorch: 2.10.0
        - {cuda: '', rocm: '6.0', pyver: '3.10', torch: '2.3.1'}
        - {cuda: '', rocm: '', pyver: '3.11', torch: '2.3.1'}
        - {toolkit_type: rocm, toolkit_short_version: '6.1', suffix: rocm6.1, torch_version: 2.5.1}
        - {toolkit_type: cuda, toolkit_short_version: '118', torch_version: 2.5.1}
  cells:
    torch2.10.0-py3.11-cu128: {torch: 2.10.0, python: '3.11', cuda: '12.8', gpus: '1'}
    torch2.3.1-py3.10-rocm6.0: {torch: 2.3.1, python: '3.10', rocm: '6.0', gpus: '1'}
    torch2.3.1-py3.11-cpu: {torch: 2.3.1, python: '3.11'}
    torch2.5.1-rocm6.1: {torch: 2.5.1, rocm: '6.1', gpus: '1'}
    torch2.5.1-cu118: {torch: 2.5.1, cuda: '11.8', gpus: '1'}
a workflow's toolkit versions:
  written: |
    matrix:
      toolkit_type: [cuda]
      toolkit_short_version: ['118', '121']
  cells:
    cu118: {cuda: '11.8', gpus: '1'}
    cu121: {cuda: '12.1', gpus: '1'}
a workflow's torch for each CUDA:
  written: |
    matrix:
      cuda_version: ["11.8.0", "12.6.3"]
      gpu: [T4, L4]
      include:
        - {cuda_version: "11.8.0", torch_version: 2.3.1}
        - {cuda_version: "12.6.3", torch_version: 2.7.1}
  cells:
    torch2.3.1-cu118-t4: {torch: 2.3.1, cuda: '11.8', gpu: T4, gpus: '1'}
    torch2.3.1-cu118-l4: {torch: 2.3.1, cuda: '11.8', gpu: L4, gpus: '1'}
    torch2.7.1-cu126-t4: {torch: 2.7.1, cuda: '12.6', gpu: T4, gpus: '1'}
    torch2.7.1-cu126-l4: {torch: 2.7.1, cuda: '12.6', gpu: L4, gpus: '1'}
