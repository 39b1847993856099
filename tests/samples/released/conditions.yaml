# Conditions, and the cells that meet them. The last two maps are of the stacks in e2e/released/test_conditions.py.
# Recorded from commit 0725400. Never regenerate or edit it.
matrix to select from: |
  runners:
    - {name: a, labels: a, gpu: A100 sm_80, gpus: 8, driver: 535.104.05}
    - {name: b, labels: b, gpu: NVIDIA H100 sm_90, gpus: 8, driver: 570}
    - {name: c, labels: c, gpu: gfx90a, gpus: 8}
  matrix:
    - {name: old, torch: 2.1, python: 3.9}
    - {name: new, torch: 2.10.0, python: 3.12, env: {MODE: 1}}
    - {name: latest, torch: latest, packages: {numpy: 1.26.4}}
    - {name: nightly, torch: nightly}
    - {name: a100, torch: 2.5.1, cuda: 11.8, gpu: A100, driver: 535}
    - {name: h100, torch: 2.5.1, cuda: 12.4, gpu: sm_90, gpus: 2, driver: '>=535'}
    - {name: amd, rocm: 6.2.4, gpu: gfx90a, image: my/image}
    - {name: site, modules: gcc}
block to exclude from: |
  runners:
    - {name: a, labels: a, gpu: A100 sm_80, gpus: 8, driver: 535.104.05}
    - {name: b, labels: b, gpu: NVIDIA H100 sm_90, gpus: 8, driver: 570}
    - {name: c, labels: c, gpu: gfx90a, gpus: 8}
  matrix:
    torch: [2.4.1, 2.5.1]
    cuda: [cpu, 12.4]
    env: {A: [null, 1]}
selected:
  old: old
  old,new: new old
  old , amd: amd old
  torch: a100 h100 latest new nightly old
  cpu: latest new nightly old site
  CPU: latest new nightly old site
  cuda: a100 h100
  cuda|rocm: a100 amd h100
  gpu: a100 amd h100
  gpus: a100 amd h100
  image: amd
  packages.numpy: latest
  env.MODE: new
  torch=2.1: old
  torch=2.10: new
  torch==2.5.1: a100 h100
  torch = v2.5: a100 h100
  PyTorch-Version == 2.5.1: a100 h100
  torch='2.5.1': a100 h100
  torch="2.5": a100 h100
  torch!=2.5: amd latest new nightly old site
  torch<2.5: old
  torch<=2.5: a100 h100 old
  torch>2.5: latest new nightly
  torch>=2.5.1: a100 h100 latest new nightly
  torch>=2.1.2: a100 h100 latest new nightly old
  torch<3: a100 h100 new old
  torch>latest: nightly
  torch=latest: latest
  torch=stable: latest
  torch=nightly: nightly
  torch>99: latest nightly
  torch>=2.4,<2.7: a100 h100
  torch>=2.4, torch<2.7,: a100 h100
  torch=2.4..2.10: a100 h100 new
  torch=2.1|2.10: new old
  torch=2.1 | 2.10: new old
  torch!=2.1|2.10: a100 amd h100 latest nightly site
  torch<2.3|>2.9: latest new nightly old
  torch=2.1|cuda=12.4: h100 old
  torch=null: amd site
  torch!=NULL: a100 h100 latest new nightly old
  torch=2.5.1+cu118: a100
  torch>=2.4,gpus=1: a100
  py=39: old
  python>=3.10: new
  python=3: new old
  cuda=cu124: h100
  cuda=118: a100
  cuda=12.4.1: h100
  cuda<12: a100
  cuda=cpu: latest new nightly old site
  cuda!=cpu: a100 amd h100
  cuda!=11.8|12.4: amd latest new nightly old site
  cuda=rocm6.2: amd
  rocm=6.2: amd
  rocm>=6,<7: amd
  gpus>=2: h100
  num_gpus=1: a100 amd
  gpus=0: latest new nightly old site
  gpu=a100: a100
  gpu=A100|gfx90a: a100 amd
  gpu=SM90: h100
  gpu>=sm_80: h100
  driver=535: a100
  driver>=530: a100 h100
  driver<600: a100
  driver=R535: a100
  env.MODE=1: new
  env.MODE=null: a100 amd h100 latest nightly old site
  env.MODE!=1: a100 amd h100 latest nightly old site
  packages.NumPy<2: latest
  image=my/image: amd
  modules=gcc: site
  cpu,torch<2.5: old
left by exclude:
  torch=2.4: torch2.5.1-cpu torch2.5.1-cpu-A_1 torch2.5.1-cu124 torch2.5.1-cu124-A_1
  torch<2.5,cuda: torch2.4.1-cpu torch2.4.1-cpu-A_1 torch2.5.1-cpu torch2.5.1-cpu-A_1 torch2.5.1-cu124 torch2.5.1-cu124-A_1
  '"torch<2.5, env.A=1"': torch2.4.1-cpu torch2.4.1-cu124 torch2.5.1-cpu torch2.5.1-cpu-A_1 torch2.5.1-cu124 torch2.5.1-cu124-A_1
  cpu: torch2.4.1-cu124 torch2.4.1-cu124-A_1 torch2.5.1-cu124 torch2.5.1-cu124-A_1
  '{torch: 2.4}': torch2.5.1-cpu torch2.5.1-cpu-A_1 torch2.5.1-cu124 torch2.5.1-cu124-A_1
  'torch: 2.4': torch2.5.1-cpu torch2.5.1-cpu-A_1 torch2.5.1-cu124 torch2.5.1-cu124-A_1
  '{Torch-Version: v2.4.1}': torch2.5.1-cpu torch2.5.1-cpu-A_1 torch2.5.1-cu124 torch2.5.1-cu124-A_1
  '{torch: ''<2.5''}': torch2.5.1-cpu torch2.5.1-cpu-A_1 torch2.5.1-cu124 torch2.5.1-cu124-A_1
  '{torch: ''>=2.4,<2.5''}': torch2.5.1-cpu torch2.5.1-cpu-A_1 torch2.5.1-cu124 torch2.5.1-cu124-A_1
  '{torch: ''!=2.4''}': torch2.4.1-cpu torch2.4.1-cpu-A_1 torch2.4.1-cu124 torch2.4.1-cu124-A_1
  '{torch: ''== 2.4''}': torch2.5.1-cpu torch2.5.1-cpu-A_1 torch2.5.1-cu124 torch2.5.1-cu124-A_1
  '{torch: 2.3..2.4}': torch2.5.1-cpu torch2.5.1-cpu-A_1 torch2.5.1-cu124 torch2.5.1-cu124-A_1
  '{torch: 2.3|2.4}': torch2.5.1-cpu torch2.5.1-cpu-A_1 torch2.5.1-cu124 torch2.5.1-cu124-A_1
  '{torch: [2.3, 2.4]}': torch2.5.1-cpu torch2.5.1-cpu-A_1 torch2.5.1-cu124 torch2.5.1-cu124-A_1
  '{torch: [''<2.3'', ''>2.4'']}': torch2.4.1-cpu torch2.4.1-cpu-A_1 torch2.4.1-cu124 torch2.4.1-cu124-A_1
  '{torch: 2.4, cuda: cu124}': torch2.4.1-cpu torch2.4.1-cpu-A_1 torch2.5.1-cpu torch2.5.1-cpu-A_1 torch2.5.1-cu124 torch2.5.1-cu124-A_1
  '{cuda: cpu}': torch2.4.1-cu124 torch2.4.1-cu124-A_1 torch2.5.1-cu124 torch2.5.1-cu124-A_1
  '{cuda: null}': torch2.4.1-cu124 torch2.4.1-cu124-A_1 torch2.5.1-cu124 torch2.5.1-cu124-A_1
  '{cuda: ''''}': torch2.4.1-cu124 torch2.4.1-cu124-A_1 torch2.5.1-cu124 torch2.5.1-cu124-A_1
  '{gpus: 1}': torch2.4.1-cpu torch2.4.1-cpu-A_1 torch2.5.1-cpu torch2.5.1-cpu-A_1
  '{env: {A: 1}}': torch2.4.1-cpu torch2.4.1-cu124 torch2.5.1-cpu torch2.5.1-cu124
  '{env.A: 1}': torch2.4.1-cpu torch2.4.1-cu124 torch2.5.1-cpu torch2.5.1-cu124
  '{env: {A: null}}': torch2.4.1-cpu-A_1 torch2.4.1-cu124-A_1 torch2.5.1-cpu-A_1 torch2.5.1-cu124-A_1
  '{env: {A: ''!=null''}}': torch2.4.1-cpu torch2.4.1-cu124 torch2.5.1-cpu torch2.5.1-cu124
  '[torch=2.4, {cuda: 12.4}]': torch2.4.1-cpu torch2.4.1-cpu-A_1 torch2.5.1-cpu torch2.5.1-cpu-A_1 torch2.5.1-cu124 torch2.5.1-cu124-A_1
met by:
  torch: cpu
  torch=2.5: cpu
  torch<=2.5: cpu
  torch>2.5: ''
  torch>=2.4,<2.6: cpu
  torch=2.3..2.6: cpu
  torch!=2.5|2.6: gpu
  torch<latest: cpu
  torch=2.5.1+cu118: ''
  python>=3.8: cpu gpu
  cpu: cpu
  cuda=cpu: cpu
  cuda|rocm: ''
  gpu: gpu
  gpus: gpu
  gpus=0: cpu
  gpus>=2, driver=535: gpu
  driver<535.104.06: gpu
  driver>535.104.05: ''
  gpu=a10: gpu
  gpu=A100: ''
  gpu=A10 24GB: gpu
  gpu=sm86: gpu
  gpu>=sm_89: ''
  arch>=sm_80: gpu
  arch=sm_86: gpu
  arch=gfx90a: ''
  build=cu124: ''
  build=cpu: cpu
  cublas<12.5: ''
  cublaslt>=12: ''
  cudart=12.4: ''
  cudnn>9: ''
  nccl!=2.21: cpu gpu
  rocblas<4.1: ''
  hip>=6: ''
  libcuda: ''
  driver_cuda=12.2: gpu
  driver-cuda>12.2: ''
  zluda: ''
  zluda=False: cpu gpu
  torch_archs=sm_90: ''
  machine: cpu gpu
  machine=no-such: ''
  backend=local: cpu gpu
  backend=Docker: ''
  project: ''
  packages.numpy: cpu
  packages.NumPy>=1.26: cpu
  packages.numpy<1.26: ''
  packages.triton=null: cpu gpu
  env.MODE=1: ''
  env.MODE=1.5: cpu
  env.MODE=null: gpu
  '{torch: ''<2.6'', gpus: 0}': cpu
  '{torch: [2.3, 2.5]}': cpu
  '{driver: ''>=530,<540''}': gpu
  '{env: {MODE: null}}': gpu
  '{packages: {numpy: ''<2''}}': cpu
  '{zluda: true}': ''
  '[torch>=2.4, {backend: local}]': cpu
  '[torch, gpu]': ''
needs met by:
  '# repromatrix: needs torch': cpu
  '#repromatrix:needs torch>=2.6': ''
  '# repromatrix: needs gpus>=2, driver>=535': gpu
  '# repromatrix: needs arch>=sm_80|torch=2.5': cpu gpu
  '@pytest.mark.needs("cpu")': cpu
  '@pytest.mark.needs("gpu", "driver>=535")': gpu
  '@pytest.mark.needs("torch>=2.4,<2.6")': cpu
  '@pytest.mark.needs(packages=["numpy"])': cpu
  '@pytest.mark.needs(packages="numpy")': cpu
  '@pytest.mark.needs(gpus=2)': gpu
  pytestmark = pytest.mark.needs("env.MODE=1.5"): cpu
