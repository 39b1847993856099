# By its id, each cell's normal form and the ways to write it between { and }.
# Recorded from commit 0725400. Never regenerate or edit it.
torch2.5.1-cpu:
  declared: {torch: 2.5.1}
  written: ['torch: 2.5.1', 'TORCH: 2.5.1', 'pytorch: 2.5.1', 'PyTorch: 2.5.1', 'torch-version: 2.5.1', 'torch_version:
      2.5.1', 'Torch-Version: 2.5.1', 'torch version: 2.5.1', 'torchversion: 2.5.1', 'torch_versions: 2.5.1', 'torch-ver:
      2.5.1', 'pytorch-version: 2.5.1', 'pytorch_version: 2.5.1', 'torch: ''2.5.1''', 'torch: "2.5.1"', 'torch: '' 2.5.1
      ''', 'torch: v2.5.1', 'torch: V2.5.1', 'torch: ==2.5.1', 'torch: =2.5.1', 'torch: == 2.5.1', 'torch: torch2.5.1',
    'torch: torch==2.5.1', 'torch: torch-2.5.1', 'torch: pytorch 2.5.1', 'torch: PyTorch_v2.5.1', 'torch: 2.5.1+cpu',
    'torch: 2.5.1+CPU', 'torch: 2.5.1, cuda: cpu', 'torch: 2.5.1, cuda: ''''', 'torch: 2.5.1+cpu, gpus: 2', 'torch: 2.5.1,
      cuda: cpu, driver: 535, gpu: A100', 'torch: 2.5.1, gpus: 0, driver: 535']
torch2.5-cpu:
  declared: {torch: '2.5'}
  written: ['torch: 2.5', 'torch: 2.5.*', 'torch: 2.5.x']
torch2.10-cpu:
  declared: {torch: '2.10'}
  written: ['torch: 2.10', 'torch: !!str 2.10', 'torch: !!float 2.10']
torch2.1-cpu:
  declared: {torch: '2.1'}
  written: ['torch: 2.1']
torch2.0-cpu:
  declared: {torch: '2.0'}
  written: ['torch: 2.0']
torch2.10.0-cpu:
  declared: {torch: 2.10.0}
  written: ['torch: 2.10.0']
torch1.13.1-cpu:
  declared: {torch: 1.13.1}
  written: ['torch: 1.13.1']
torch-latest-cpu:
  declared: {torch: latest}
  written: ['torch: latest', 'torch: Latest', 'torch: stable', 'torch: stable+cpu']
torch-nightly-cpu:
  declared: {torch: nightly}
  written: ['torch: nightly', 'torch: NIGHTLY']
torch-latest-cu128:
  declared: {torch: latest, cuda: '12.8', gpus: '1'}
  written: ['torch: latest+cu128']
torch-nightly-rocm6.4:
  declared: {torch: nightly, rocm: '6.4', gpus: '1'}
  written: ['torch: nightly+rocm6.4']
torch2.5.1-cu118:
  declared: {torch: 2.5.1, cuda: '11.8', gpus: '1'}
  written: ['torch: 2.5.1+cu118', 'torch: v2.5.1+CU118', 'torch: 2.5.1, cuda: 11.8', 'torch: 2.5.1, cuda: 11.8.0', 'torch:
      2.5.1+cu118, cuda: 11.8.0, gpus: 1, rocm: ''''']
torch2.5.1-rocm6.2:
  declared: {torch: 2.5.1, rocm: '6.2', gpus: '1'}
  written: ['torch: 2.5.1+rocm6.2', 'torch: 2.5.1, cuda: rocm6.2']
torch2.6.0-rocm6.2.4:
  declared: {torch: 2.6.0, rocm: 6.2.4, gpus: '1'}
  written: ['torch: 2.6.0+rocm6.2.4']
torch1.7.1-cu92:
  declared: {torch: 1.7.1, cuda: '9.2', gpus: '1'}
  written: ['torch: 1.7.1+cu92']
torch2.6.0a0_df5bbc0-cpu-c6hvtyed:
  declared: {torch: 2.6.0a0+df5bbc0}
  written: ['torch: 2.6.0a0+df5bbc0']
torch2.6.0rc1-cpu-l26vrepf:
  declared: {torch: 2.6.0rc1}
  written: ['torch: 2.6.0rc1']
torch2.4.0.dev20240401-cpu-erxnfg2r:
  declared: {torch: 2.4.0.dev20240401}
  written: ['torch: 2.4.0.dev20240401']
torch2.4.0.dev20240401-cu121-mrnxdjol:
  declared: {torch: 2.4.0.dev20240401, cuda: '12.1', gpus: '1'}
  written: ['torch: 2.4.0.dev20240401+cu121']
torch2.1.2.post301-cpu-z7goapyt:
  declared: {torch: 2.1.2.post301}
  written: ['torch: 2.1.2.post301']
torch2.5.0a0_e000cf0ad9.nv24.-cpu-4xv4ltsc:
  declared: {torch: 2.5.0a0+e000cf0ad9.nv24.10}
  written: ['torch: 2.5.0a0+e000cf0ad9.nv24.10']
torch2.6.0_xpu-cpu-escncbpz:
  declared: {torch: 2.6.0+xpu}
  written: ['torch: 2.6.0+xpu']
cpu:
  declared: {}
  written: ['torch: [null]', 'torch: ''''', 'cuda: cpu', 'cuda: CPU', 'cuda: none', 'cuda: cpuonly', 'cuda: false', 'cuda:
      no', 'cuda: ''''', 'cuda: null', 'cuda: ~', 'cuda: Null', 'cuda: NULL', 'rocm: cpu', 'rocm: none', 'rocm: ''''',
    'rocm: null', 'gpus: 0', 'gpus: null', 'packages: {numpy: null}', 'packages: {numpy: ''''}', 'env: {MODE: null}',
    'cuda: '''', rocm: '''', gpus: 2']
py3.10-cpu:
  declared: {python: '3.10'}
  written: ['python: 3.10', 'Python: 3.10', 'py: 3.10', 'pyver: 3.10', 'python-version: 3.10', 'python_version: 3.10',
    'py_ver: 3.10', 'python-versions: 3.10', 'python: ''3.10''', 'python: 310', 'python: py310', 'python: cp310', 'python:
      py3.10', 'python: python3.10', 'python: cpython-3.10', 'python: Python 3.10', 'python: v3.10', 'python: ==3.10',
    'python: 3.10.*', 'python: 3.10.x']
py3.9-cpu:
  declared: {python: '3.9'}
  written: ['python: 3.9', 'python: 39']
py3.13-cpu:
  declared: {python: '3.13'}
  written: ['python: cp313']
py3.10.12-cpu:
  declared: {python: 3.10.12}
  written: ['python: 3.10.12']
py2.7-cpu:
  declared: {python: '2.7'}
  written: ['python: 2.7']
cu118:
  declared: {cuda: '11.8', gpus: '1'}
  written: ['cuda: 11.8', 'CUDA: 11.8', 'cuda-version: 11.8', 'cuda_version: 11.8', 'cudatoolkit: 11.8', 'cudatoolkit_version:
      11.8', 'suffix: 11.8', 'toolkit_short_version: 11.8', 'cuda: cu118', 'cuda: CU118', 'cuda: 118', 'cuda: ''118''',
    'cuda: cuda11.8', 'cuda: cuda-11.8', 'cuda: CUDA 11.8', 'cuda: cu11.8', 'cuda: v11.8', 'cuda: 11.8.x', 'rocm: cu118',
    'toolkit_type: cuda, toolkit_short_version: ''118''']
cuda11.8.0:
  declared: {cuda: 11.8.0, gpus: '1'}
  written: ['cuda: 11.8.0', 'cuda: 11.8.0, rocm: ''''']
cuda12.4.1:
  declared: {cuda: 12.4.1, gpus: '1'}
  written: ['cuda: 12.4.1']
cuda12:
  declared: {cuda: '12', gpus: '1'}
  written: ['cuda: 12']
cuda12.10:
  declared: {cuda: '12.10', gpus: '1'}
  written: ['cuda: 12.10']
cu130:
  declared: {cuda: '13.0', gpus: '1'}
  written: ['cuda: 13.0', 'cuda: cu130']
cu92:
  declared: {cuda: '9.2', gpus: '1'}
  written: ['cuda: cu92', 'cuda: 9.2']
rocm6.1:
  declared: {rocm: '6.1', gpus: '1'}
  written: ['cuda: rocm6.1', 'toolkit_type: rocm, toolkit_short_version: ''6.1''', 'Toolkit-Type: [ROCm], toolkit-short-version:
      6.1, suffix: rocm6.1']
rocm6.2.4:
  declared: {rocm: 6.2.4, gpus: '1'}
  written: ['cuda: ROCm 6.2.4', 'rocm: 6.2.4']
torch2.5.1-cu124:
  declared: {torch: 2.5.1, cuda: '12.4', gpus: '1'}
  written: ['torch: 2.5.1, cuda: 12.4.1']
torch2.5.1-cuda12:
  declared: {torch: 2.5.1, cuda: '12', gpus: '1'}
  written: ['torch: 2.5.1, cuda: 12']
rocm6.2:
  declared: {rocm: '6.2', gpus: '1'}
  written: ['rocm: 6.2', 'ROCm: 6.2', 'rocm-version: 6.2', 'rocm_version: 6.2', 'rocm: rocm6.2', 'rocm: rocm-6.2', 'rocm:
      v6.2', 'rocm: 6.2.x']
rocm6.0:
  declared: {rocm: '6.0', gpus: '1'}
  written: ['rocm: 6.0', 'cuda: '''', rocm: ''6.0''']
rocm6:
  declared: {rocm: '6', gpus: '1'}
  written: ['rocm: 6']
cu124:
  declared: {cuda: '12.4', gpus: '1'}
  written: ['rocm: cuda12.4']
drv535:
  declared: {driver: '535', gpus: '1'}
  written: ['driver: 535', 'Driver: 535', 'driver-version: 535', 'driver_version: 535', 'driver: R535', 'driver: r535',
    'driver: v535', 'driver: =535', 'driver: ==535', 'driver: 535.x', 'driver: 535.*']
drv535.104.05:
  declared: {driver: 535.104.05, gpus: '1'}
  written: ['driver: 535.104.05']
drv570.10:
  declared: {driver: '570.10', gpus: '1'}
  written: ['driver: 570.10']
drv535up:
  declared: {driver: '>=535', gpus: '1'}
  written: ['driver: ''>=535''', 'driver: ''>= 535''', 'driver: 535+', 'driver: R535+']
drv535above:
  declared: {driver: '>535', gpus: '1'}
  written: ['driver: ''>535''']
drv535below:
  declared: {driver: <535, gpus: '1'}
  written: ['driver: ''<535''']
drv535.104down:
  declared: {driver: <=535.104, gpus: '1'}
  written: ['driver: ''<=535.104''']
drv535-jkdmcvlc:
  declared: {driver: '!=535', gpus: '1'}
  written: ['driver: ''!=535''']
drv535_560-p43uv3vv:
  declared: {driver: '>=535,<560', gpus: '1'}
  written: ['driver: ''>=535,<560''', 'driver: ''>= 535, < 560''']
drv535_550-v6coh7sn:
  declared: {driver: 535|550, gpus: '1'}
  written: ['driver: 535|550', 'driver: 535 | 550', 'driver: R535|R550']
drv6.8.5:
  declared: {driver: 6.8.5, gpus: '1'}
  written: ['driver: 6.8.5']
2gpu:
  declared: {gpus: '2'}
  written: ['gpus: 2', 'GPUs: 2', 'num_gpus: 2', 'num-gpus: 2', 'gpu_count: 2', 'GPU count: 2', 'gpus: 2.0', 'gpus: 02',
    'gpus: !!int 2']
1gpu:
  declared: {gpus: '1'}
  written: ['gpus: 1']
8gpu:
  declared: {gpus: '8'}
  written: ['gpus: 8']
1024gpu:
  declared: {gpus: '1024'}
  written: ['gpus: 1024']
a100:
  declared: {gpu: A100, gpus: '1'}
  written: ['gpu: A100', 'GPU: A100', 'gpu: a100']
a10:
  declared: {gpu: A10, gpus: '1'}
  written: ['gpu: A10']
a10g:
  declared: {gpu: A10G, gpus: '1'}
  written: ['gpu: A10G']
h100:
  declared: {gpu: H100, gpus: '1'}
  written: ['gpu: H100']
t4:
  declared: {gpu: T4, gpus: '1'}
  written: ['gpu: T4']
l40s:
  declared: {gpu: L40S, gpus: '1'}
  written: ['gpu: L40S']
gh200:
  declared: {gpu: GH200, gpus: '1'}
  written: ['gpu: GH200']
mi250x:
  declared: {gpu: MI250X, gpus: '1'}
  written: ['gpu: MI250X']
teslat4-osiqtjsi:
  declared: {gpu: Tesla T4, gpus: '1'}
  written: ['gpu: Tesla T4']
rtx4090-bykoyn3i:
  declared: {gpu: RTX 4090, gpus: '1'}
  written: ['gpu: RTX 4090']
rtx4070ti-zvoc6mw5:
  declared: {gpu: rtx 4070 Ti, gpus: '1'}
  written: ['gpu: rtx   4070 Ti']
nvidiaa100sxm480-35yscleu:
  declared: {gpu: NVIDIA A100-SXM4-80GB, gpus: '1'}
  written: ['gpu: NVIDIA A100-SXM4-80GB']
amdradeonrx7900x-b4zahlh6:
  declared: {gpu: AMD Radeon RX 7900 XTX, gpus: '1'}
  written: ['gpu: AMD Radeon RX 7900 XTX']
4090-jsdb2sof:
  declared: {gpu: '4090', gpus: '1'}
  written: ['gpu: 4090']
sm90:
  declared: {gpu: sm_90, gpus: '1'}
  written: ['gpu: sm_90', 'gpu: SM90']
sm90a-3lxrb54i:
  declared: {gpu: sm_90a, gpus: '1'}
  written: ['gpu: sm90a']
gfx90a:
  declared: {gpu: gfx90a, gpus: '1'}
  written: ['gpu: gfx90a']
gfx1100:
  declared: {gpu: gfx1100, gpus: '1'}
  written: ['gpu: GFX1100']
a100h100-qsgbe7qw:
  declared: {gpu: A100|H100, gpus: '1'}
  written: ['gpu: A100|H100', 'gpu: a100 | h100']
gfx1100gfx1102-peuajra5:
  declared: {gpu: gfx1100|gfx1102, gpus: '1'}
  written: ['gpu: gfx1100|gfx1102']
cu124-wmbsm7cy:
  declared: {gpu: CU124, gpus: '1'}
  written: ['gpu: cu124']
py3-tjet7icc:
  declared: {gpu: PY3, gpus: '1'}
  written: ['gpu: py3']
drv535-vwnjg5qk:
  declared: {gpu: DRV535, gpus: '1'}
  written: ['gpu: drv535']
cpu-image-tzicnry2:
  declared: {image: 'ubuntu:22.04'}
  written: ['image: ubuntu:22.04', 'Image: ubuntu:22.04']
cpu-image-qc7ltpxj:
  declared: {image: images/rocm.Dockerfile}
  written: ['image: images/rocm.Dockerfile']
cpu-image-fgftlimc:
  declared: {image: 'example.invalid/team/torch:24.10-py3'}
  written: ['image: ''example.invalid/team/torch:24.10-py3''']
cpu-image-ct6haaff:
  declared: {image: '${IMAGES}/torch.sif'}
  written: ['image: ''${IMAGES}/torch.sif''']
cpu-interpreter-nybg7q2m:
  declared: {interpreter: <01a7>/python}
  written: ['interpreter: /opt/env/bin/python']
cpu-interpreter-2phlumsj:
  declared: {interpreter: .venv/bin/python}
  written: ['interpreter: .venv/bin/python']
cpu-interpreter-jdsic6c5:
  declared: {interpreter: '${SITE}/my env/bin/python'}
  written: ['interpreter: ''${SITE}/my env/bin/python''']
cpu-interpreter-lufs3fux:
  declared: {interpreter: python3}
  written: ['interpreter: python3']
cpu-rocm6.0-utwpmqk2:
  declared: {modules: rocm/6.0}
  written: ['modules: rocm/6.0', 'module: rocm/6.0']
cpu-rocm6.2-ngcnigyi:
  declared: {modules: gcc rocm/6.2}
  written: ['modules: gcc rocm/6.2', 'modules: '' gcc   rocm/6.2 ''', 'modules: [[gcc, rocm/6.2]]']
cpu-modules-vva6tvte:
  declared: {modules: <a583>/torch}
  written: ['modules: /opt/modules/torch']
cpu-modules-5q7earma:
  declared: {modules: '${SITE}/torch'}
  written: ['modules: ''${SITE}/torch''']
cpu-PyTorch2.1.2_foss_2023a-6m6dyr35:
  declared: {modules: PyTorch/2.1.2-foss-2023a-CUDA-12.1.1}
  written: ['modules: PyTorch/2.1.2-foss-2023a-CUDA-12.1.1']
cpu-numpy1.26.4:
  declared: {packages.numpy: 1.26.4}
  written: ['packages: {numpy: 1.26.4}', 'package: {numpy: 1.26.4}', 'Packages: {numpy: 1.26.4}', 'package_versions: {numpy:
      1.26.4}', 'packages: {NumPy: ==1.26.4}', 'packages: {numpy: v1.26.4}', 'packages.numpy: 1.26.4', 'package.NumPy:
      1.26.4']
cpu-numpy1.26:
  declared: {packages.numpy: '1.26'}
  written: ['packages: {numpy: 1.26.*}']
cpu-transformer_engine1.10:
  declared: {packages.transformer-engine: '1.10'}
  written: ['packages: {Transformer_Engine: 1.10}', 'packages: {transformer.engine: 1.10}']
cpu-numpy2.0.0rc1-mmoeaymh:
  declared: {packages.numpy: 2.0.0rc1}
  written: ['packages: {numpy: 2.0.0rc1}']
cpu-torchvision0.20.1_cu118-yd6mo27c:
  declared: {packages.torchvision: 0.20.1+cu118}
  written: ['packages: {torchvision: 0.20.1+cu118}']
cpu-nvidia_cublas_cu12_12.4.5.8:
  declared: {packages.nvidia-cublas-cu12: 12.4.5.8}
  written: ['packages: {nvidia-cublas-cu12: 12.4.5.8}']
cpu-six1.16-k2wayso6:
  declared: {packages.six: '1.16'}
  written: ['packages: {six: 1.16}']
cpu-cuda12-u34aixzu:
  declared: {packages.cuda: '12'}
  written: ['packages: {cuda: 12}']
cpu-numpy2-triton3.1:
  declared: {packages.numpy: '2', packages.triton: '3.1'}
  written: ['packages: {triton: 3.1, numpy: 2}']
cpu-MODE_1:
  declared: {env.MODE: '1'}
  written: ['env: {MODE: 1}', 'ENV: {MODE: 1}', 'env: {MODE: ''1''}', 'env.MODE: 1', 'ENV.MODE: 1']
cpu-MODE_true:
  declared: {env.MODE: 'true'}
  written: ['env: {MODE: true}']
cpu-MODE-za6h34p7:
  declared: {env.MODE: 'TRUE'}
  written: ['env: {MODE: TRUE}']
cpu-MODE_off:
  declared: {env.MODE: 'off'}
  written: ['env: {MODE: off}']
cpu-MODE_010:
  declared: {env.MODE: '010'}
  written: ['env: {MODE: 010}']
cpu-MODE-rcvoekaa:
  declared: {env.MODE: '1.50'}
  written: ['env: {MODE: 1.50}']
cpu-MODE-n77oldq3:
  declared: {env.MODE: ''}
  written: ['env: {MODE: ''''}']
cpu-MODE_null:
  declared: {env.MODE: 'null'}
  written: ['env: {MODE: ''null''}']
cpu-mode-vawk7q3l:
  declared: {env.mode: '1'}
  written: ['env: {mode: 1}']
cpu-MODE-js2uaqso:
  declared: {env.MODE: ' a b '}
  written: ['env: {MODE: '' a b ''}']
cpu-MODE_eager:
  declared: {env.MODE: eager}
  written: ['env: {MODE: eager}']
cpu-MODE-3flu3efd:
  declared: {env.MODE: '123456789'}
  written: ['env: {MODE: 123456789}']
cpu-MODE-nomle2l3:
  declared: {env.MODE: é}
  written: ['env: {MODE: é}']
cpu-CUDA_VISIBLE_DEVICES-jys2nkco:
  declared: {env.CUDA_VISIBLE_DEVICES: '0,1'}
  written: ['env: {CUDA_VISIBLE_DEVICES: ''0,1''}']
cpu-CONF-3rsrmj5w:
  declared: {env.CONF: 'a:1,b:2'}
  written: ['env: {CONF: ''a:1,b:2''}']
cpu-LD_AUDIT-63nekqdp:
  declared: {env.LD_AUDIT: '${ZLUDA}/zluda_ld'}
  written: ['env: {LD_AUDIT: ''${ZLUDA}/zluda_ld''}']
cpu-A_1-B_2:
  declared: {env.A: '1', env.B: '2'}
  written: ['env: {B: 2, A: 1}']
cpu-_A-nzpzpipl:
  declared: {env._A: '1'}
  written: ['env: {_A: 1}']
cuda12.8.1:
  declared: {cuda: 12.8.1, gpus: '1'}
  written: ['cuda: ''128'', cuda_version: 12.8.1']
torch2.10.0-py3.11-cu128:
  declared: {torch: 2.10.0, python: '3.11', cuda: '12.8', gpus: '1'}
  written: ['cuda: ''128'', cuda_version: 12.8.1, pytorch: 2.10.0, python_version: ''3.11''']
rocm6.2.4-2gpu:
  declared: {rocm: 6.2.4, gpus: '2'}
  written: ['cuda: cpu, rocm: rocm6.2.4, gpus: 2']
torch2.5.1-cu124-drv535up-2gpu:
  declared: {torch: 2.5.1, cuda: '12.4', driver: '>=535', gpus: '2'}
  written: ['gpus: 2, driver: ''>=535'', cuda: 12.4, torch: 2.5.1']
torch-nightly-1gpu:
  declared: {torch: nightly, gpus: '1'}
  written: ['torch: nightly, gpus: 1']
torch2.10-py3.10-cpu:
  declared: {torch: '2.10', python: '3.10'}
  written: ['torch: 2.10, python: 3.10']
rocm6.0.2-gfx90a-image-ghw3mgvv:
  declared: {rocm: 6.0.2, gpu: gfx90a, gpus: '1', image: images/rocm.Dockerfile}
  written: ['rocm: 6.0.2, gpu: gfx90a, image: images/rocm.Dockerfile']
torch2.5-cpu-numpy1.26-MODE_1:
  declared: {torch: '2.5', packages.numpy: '1.26', env.MODE: '1'}
  written: ['torch: 2.5, packages: {numpy: 1.26}, env: {MODE: 1}']
1gpu-interpreter-gcc-q4aiunda:
  declared: {gpus: '1', interpreter: <01a7>/python, modules: gcc}
  written: ['interpreter: /opt/env/bin/python, modules: gcc, gpus: 1']
torch2.10-rocm6.2.4-drv535up-numpy1.26.4-transformer_engine1.10.0:
  declared: {torch: '2.10', rocm: 6.2.4, driver: '>=535', gpus: '1', packages.numpy: 1.26.4, packages.transformer-engine: 1.10.0}
  written: ['packages.numpy: 1.26.4, torch: 2.10, gpus: 1, packages.transformer-engine: 1.10.0, driver: ''>=535'', cuda:
      rocm6.2.4']
4gpu-image-k5wyeg33:
  declared: {gpus: '4', image: a/b}
  written: ['image: a/b, gpus: 4']
py3.12-rtx3090-i6sdsyz2:
  declared: {python: '3.12', gpu: RTX 3090, gpus: '1'}
  written: ['python: 3.12, gpu: RTX 3090']
sm80-numpy1.26.4:
  declared: {gpu: sm_80, gpus: '1', packages.numpy: 1.26.4}
  written: ['gpu: sm_80, packages.numpy: 1.26.4']
torch-latest-py3.9-rocm6.2.4-h100-numpy1.26.4-transformer_engine1.10.0-u54jf32h:
  declared: {torch: latest, python: '3.9', rocm: 6.2.4, gpu: H100, gpus: '1', packages.numpy: 1.26.4, packages.transformer-engine: 1.10.0,
    env.DISABLE_ADDMM_CUDA_LT: '', image: a/b, modules: gcc cuda/12}
  written: ['packages.transformer-engine: 1.10.0, modules: gcc cuda/12, env.DISABLE_ADDMM_CUDA_LT: '''', gpus: 1, torch:
      latest, image: a/b, packages.numpy: 1.26.4, gpu: H100, cuda: rocm6.2.4, python: 3.9']
py3.12-cpu-transformer_engine1.10.0-DISABLE_ADDMM_CUDA_LT_1:
  declared: {python: '3.12', packages.transformer-engine: 1.10.0, env.DISABLE_ADDMM_CUDA_LT: '1'}
  written: ['env.DISABLE_ADDMM_CUDA_LT: 1, packages.transformer-engine: 1.10.0, python: 3.12']
4gpu-DISABLE_ADDMM_CUDA_LT_1:
  declared: {gpus: '4', env.DISABLE_ADDMM_CUDA_LT: '1'}
  written: ['gpus: 4, env.DISABLE_ADDMM_CUDA_LT: 1']
torch-latest-py3.9-drv525-sm80-numpy1.26.4-transformer_engine1.10.0-DIS-gyixokp6:
  declared: {torch: latest, python: '3.9', driver: '525', gpu: sm_80, gpus: '1', packages.numpy: 1.26.4, packages.transformer-engine: 1.10.0,
    env.DISABLE_ADDMM_CUDA_LT: '1', image: a/b, modules: gcc cuda/12}
  written: ['gpu: sm_80, env.DISABLE_ADDMM_CUDA_LT: 1, driver: 525, gpus: 1, image: a/b, torch: latest, packages.transformer-engine:
      1.10.0, packages.numpy: 1.26.4, python: 3.9, modules: gcc cuda/12']
torch-latest-py3.12-cu128:
  declared: {torch: latest, python: '3.12', cuda: '12.8', gpus: '1'}
  written: ['cuda: 12.8.1, torch: latest, python: 3.12']
torch-latest-py3.9-cu124-drv535up-sm80-numpy1.26.4-DISABLE_ADDMM_CUDA_L-pu2eq45i:
  declared: {torch: latest, python: '3.9', cuda: '12.4', driver: '>=535', gpu: sm_80, gpus: '1', packages.numpy: 1.26.4,
    env.DISABLE_ADDMM_CUDA_LT: '', image: a/b, modules: gcc cuda/12}
  written: ['driver: ''>=535'', modules: gcc cuda/12, packages.numpy: 1.26.4, gpus: 1, image: a/b, env.DISABLE_ADDMM_CUDA_LT:
      '''', cuda: 12.4, torch: latest, python: 3.9, gpu: sm_80']
torch-latest-h100-numpy1.26.4:
  declared: {torch: latest, gpu: H100, gpus: '1', packages.numpy: 1.26.4}
  written: ['gpu: H100, packages.numpy: 1.26.4, torch: latest']
torch-latest-cpu-DISABLE_ADDMM_CUDA_LT_1-image-wtsfdf5n:
  declared: {torch: latest, env.DISABLE_ADDMM_CUDA_LT: '1', image: a/b}
  written: ['torch: latest, image: a/b, env.DISABLE_ADDMM_CUDA_LT: 1']
drv535up-cuda12-fph3mhwj:
  declared: {driver: '>=535', gpus: '1', modules: gcc cuda/12}
  written: ['modules: gcc cuda/12, driver: ''>=535''']
py3.9-h100:
  declared: {python: '3.9', gpu: H100, gpus: '1'}
  written: ['gpu: H100, python: 3.9']
py3.9-rocm6.2.4-transformer_engine1.10.0:
  declared: {python: '3.9', rocm: 6.2.4, gpus: '1', packages.transformer-engine: 1.10.0}
  written: ['cuda: rocm6.2.4, python: 3.9, packages.transformer-engine: 1.10.0']
torch-latest-py3.12-rocm6.2.4-drv535up-sm80-numpy1.26.4-DISABLE_ADDMM_C-3yacqoep:
  declared: {torch: latest, python: '3.12', rocm: 6.2.4, driver: '>=535', gpu: sm_80, gpus: '1', packages.numpy: 1.26.4,
    env.DISABLE_ADDMM_CUDA_LT: '1', image: a/b, modules: gcc cuda/12}
  written: ['packages.numpy: 1.26.4, image: a/b, python: 3.12, gpus: 1, torch: latest, env.DISABLE_ADDMM_CUDA_LT: 1, modules:
      gcc cuda/12, cuda: rocm6.2.4, gpu: sm_80, driver: ''>=535''']
torch-latest-rocm6.2.4-drv535up-h100-numpy1.26.4-image-rflpndb5:
  declared: {torch: latest, rocm: 6.2.4, driver: '>=535', gpu: H100, gpus: '1', packages.numpy: 1.26.4, image: a/b}
  written: ['image: a/b, cuda: rocm6.2.4, driver: ''>=535'', torch: latest, packages.numpy: 1.26.4, gpu: H100']
torch2.3.1-py3.12-cpu-numpy1.26.4-transformer_engine1.10.0-image-cuda12-qg2nnryv:
  declared: {torch: 2.3.1, python: '3.12', packages.numpy: 1.26.4, packages.transformer-engine: 1.10.0, image: a/b, modules: gcc
      cuda/12}
  written: ['packages.transformer-engine: 1.10.0, cuda: cpu, torch: 2.3.1, modules: gcc cuda/12, gpu: sm_80, driver: 535|550,
      gpus: 1, image: a/b, packages.numpy: 1.26.4, python: 3.12']
drv535_550-rtx3090-transformer_engine1.10.0-2u6fvm6x:
  declared: {driver: 535|550, gpu: RTX 3090, gpus: '1', packages.transformer-engine: 1.10.0}
  written: ['driver: 535|550, packages.transformer-engine: 1.10.0, gpu: RTX 3090']
cu124-image-cuda12-peqf2n3u:
  declared: {cuda: '12.4', gpus: '1', image: a/b, modules: gcc cuda/12}
  written: ['image: a/b, modules: gcc cuda/12, cuda: 12.4, gpus: 1']
py3.9-cuda12.8.1-drv525-sm80-4gpu-numpy1.26.4-transformer_engine1.10.0-2tpha2gq:
  declared: {python: '3.9', cuda: 12.8.1, driver: '525', gpu: sm_80, gpus: '4', packages.numpy: 1.26.4, packages.transformer-engine: 1.10.0,
    env.DISABLE_ADDMM_CUDA_LT: '1', image: a/b, modules: gcc cuda/12}
  written: ['driver: 525, gpu: sm_80, cuda: 12.8.1, modules: gcc cuda/12, python: 3.9, image: a/b, packages.transformer-engine:
      1.10.0, gpus: 4, env.DISABLE_ADDMM_CUDA_LT: 1, packages.numpy: 1.26.4']
torch-latest-py3.9-cu128-drv525-rtx3090-numpy1.26.4-transformer_engine1-6hsmtrts:
  declared: {torch: latest, python: '3.9', cuda: '12.8', driver: '525', gpu: RTX 3090, gpus: '1', packages.numpy: 1.26.4,
    packages.transformer-engine: 1.10.0, env.DISABLE_ADDMM_CUDA_LT: '1', image: a/b, modules: gcc cuda/12}
  written: ['packages.transformer-engine: 1.10.0, env.DISABLE_ADDMM_CUDA_LT: 1, torch: latest, image: a/b, driver: 525,
      cuda: 12.8.1, gpu: RTX 3090, packages.numpy: 1.26.4, modules: gcc cuda/12, python: 3.9']
torch-latest-cpu-DISABLE_ADDMM_CUDA_LT_1-cuda12-2kewdr7f:
  declared: {torch: latest, env.DISABLE_ADDMM_CUDA_LT: '1', modules: gcc cuda/12}
  written: ['torch: latest, modules: gcc cuda/12, env.DISABLE_ADDMM_CUDA_LT: 1']
drv535up-image-n7dnzhny:
  declared: {driver: '>=535', gpus: '1', image: a/b}
  written: ['image: a/b, driver: ''>=535''']
py3.9-cpu-numpy1.26.4-transformer_engine1.10.0:
  declared: {python: '3.9', packages.numpy: 1.26.4, packages.transformer-engine: 1.10.0}
  written: ['python: 3.9, packages.transformer-engine: 1.10.0, packages.numpy: 1.26.4']
torch2.3.1-py3.12-cu124-h100-cuda12-wva4csi2:
  declared: {torch: 2.3.1, python: '3.12', cuda: '12.4', gpu: H100, gpus: '1', modules: gcc cuda/12}
  written: ['python: 3.12, gpus: 1, cuda: 12.4, gpu: H100, torch: 2.3.1, modules: gcc cuda/12']
torch-latest-py3.12-drv525-h100-4gpu-numpy1.26.4-transformer_engine1.10-sr66ncw4:
  declared: {torch: latest, python: '3.12', driver: '525', gpu: H100, gpus: '4', packages.numpy: 1.26.4, packages.transformer-engine: 1.10.0,
    env.DISABLE_ADDMM_CUDA_LT: '', image: a/b, modules: gcc cuda/12}
  written: ['gpu: H100, modules: gcc cuda/12, torch: latest, packages.transformer-engine: 1.10.0, image: a/b, packages.numpy:
      1.26.4, driver: 525, gpus: 4, python: 3.12, env.DISABLE_ADDMM_CUDA_LT: ''''']
torch2.3.1-py3.12-h100-DISABLE_ADDMM_CUDA_LT-6l5gf5dk:
  declared: {torch: 2.3.1, python: '3.12', gpu: H100, gpus: '1', env.DISABLE_ADDMM_CUDA_LT: ''}
  written: ['python: 3.12, gpu: H100, torch: 2.3.1, env.DISABLE_ADDMM_CUDA_LT: ''''']
rocm6.2.4-numpy1.26.4-DISABLE_ADDMM_CUDA_LT-vxiq3onm:
  declared: {rocm: 6.2.4, gpus: '1', packages.numpy: 1.26.4, env.DISABLE_ADDMM_CUDA_LT: ''}
  written: ['packages.numpy: 1.26.4, env.DISABLE_ADDMM_CUDA_LT: '''', cuda: rocm6.2.4, gpus: 1']
py3.12-cuda12.8.1-4gpu-DISABLE_ADDMM_CUDA_LT-wwa3wvli:
  declared: {python: '3.12', cuda: 12.8.1, gpus: '4', env.DISABLE_ADDMM_CUDA_LT: ''}
  written: ['cuda: 12.8.1, env.DISABLE_ADDMM_CUDA_LT: '''', python: 3.12, gpus: 4']
py3.12-cpu-DISABLE_ADDMM_CUDA_LT-g3pb2hif:
  declared: {python: '3.12', env.DISABLE_ADDMM_CUDA_LT: ''}
  written: ['python: 3.12, env.DISABLE_ADDMM_CUDA_LT: ''''']
py3.12-rtx3090-transformer_engine1.10.0-image-2p2edyjx:
  declared: {python: '3.12', gpu: RTX 3090, gpus: '1', packages.transformer-engine: 1.10.0, image: a/b}
  written: ['gpu: RTX 3090, python: 3.12, packages.transformer-engine: 1.10.0, image: a/b']
cu124-rtx3090-numpy1.26.4-image-kvjtuivy:
  declared: {cuda: '12.4', gpu: RTX 3090, gpus: '1', packages.numpy: 1.26.4, image: a/b}
  written: ['gpu: RTX 3090, cuda: 12.4, image: a/b, packages.numpy: 1.26.4']
torch2.3.1-drv525-numpy1.26.4:
  declared: {torch: 2.3.1, driver: '525', gpus: '1', packages.numpy: 1.26.4}
  written: ['driver: 525, torch: 2.3.1, packages.numpy: 1.26.4']
torch-latest-py3.9-drv525-h100-4gpu-numpy1.26.4-transformer_engine1.10-ek4xtxx7:
  declared: {torch: latest, python: '3.9', driver: '525', gpu: H100, gpus: '4', packages.numpy: 1.26.4, packages.transformer-engine: 1.10.0,
    env.DISABLE_ADDMM_CUDA_LT: '1', image: a/b, modules: gcc cuda/12}
  written: ['env.DISABLE_ADDMM_CUDA_LT: 1, gpus: 4, packages.transformer-engine: 1.10.0, modules: gcc cuda/12, packages.numpy:
      1.26.4, image: a/b, python: 3.9, driver: 525, torch: latest, gpu: H100']
torch-latest-py3.12-rocm6.2.4-drv525-h100-numpy1.26.4-transformer_engin-2ql5zrot:
  declared: {torch: latest, python: '3.12', rocm: 6.2.4, driver: '525', gpu: H100, gpus: '1', packages.numpy: 1.26.4,
    packages.transformer-engine: 1.10.0, env.DISABLE_ADDMM_CUDA_LT: '1', image: a/b, modules: gcc cuda/12}
  written: ['packages.transformer-engine: 1.10.0, driver: 525, python: 3.12, modules: gcc cuda/12, image: a/b, cuda: rocm6.2.4,
      env.DISABLE_ADDMM_CUDA_LT: 1, torch: latest, packages.numpy: 1.26.4, gpu: H100']
torch-latest-cu124-drv535_550-sm80-numpy1.26.4-transformer_engine1.10.0-2xcnstpy:
  declared: {torch: latest, cuda: '12.4', driver: 535|550, gpu: sm_80, gpus: '1', packages.numpy: 1.26.4, packages.transformer-engine: 1.10.0,
    env.DISABLE_ADDMM_CUDA_LT: '', image: a/b, modules: gcc cuda/12}
  written: ['packages.numpy: 1.26.4, modules: gcc cuda/12, env.DISABLE_ADDMM_CUDA_LT: '''', packages.transformer-engine:
      1.10.0, gpu: sm_80, cuda: 12.4, driver: 535|550, gpus: 1, image: a/b, torch: latest']
1gpu-numpy1.26.4-image-umc2b4g5:
  declared: {gpus: '1', packages.numpy: 1.26.4, image: a/b}
  written: ['packages.numpy: 1.26.4, image: a/b, gpus: 1']
torch2.3.1-py3.12-cu128-drv535up-4gpu-numpy1.26.4-transformer_engine1.1-rcgqxwgd:
  declared: {torch: 2.3.1, python: '3.12', cuda: '12.8', driver: '>=535', gpus: '4', packages.numpy: 1.26.4, packages.transformer-engine: 1.10.0,
    env.DISABLE_ADDMM_CUDA_LT: '', image: a/b, modules: gcc cuda/12}
  written: ['torch: 2.3.1, python: 3.12, driver: ''>=535'', cuda: 12.8.1, modules: gcc cuda/12, packages.transformer-engine:
      1.10.0, packages.numpy: 1.26.4, env.DISABLE_ADDMM_CUDA_LT: '''', image: a/b, gpus: 4']
torch2.10-py3.12-cu128-drv535up-numpy1.26.4-transformer_engine1.10.0-DI-xstlzsnr:
  declared: {torch: '2.10', python: '3.12', cuda: '12.8', driver: '>=535', gpus: '1', packages.numpy: 1.26.4, packages.transformer-engine: 1.10.0,
    env.DISABLE_ADDMM_CUDA_LT: '', image: a/b, modules: gcc cuda/12}
  written: ['image: a/b, packages.numpy: 1.26.4, packages.transformer-engine: 1.10.0, modules: gcc cuda/12, gpus: 1, env.DISABLE_ADDMM_CUDA_LT:
      '''', python: 3.12, torch: 2.10, cuda: 12.8.1, driver: ''>=535''']
