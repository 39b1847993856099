# Exit codes, JSON keys and columns, in small-project/ and init/. A * stands for the user's or the host's names.
# Recorded from commit 0725400. Never regenerate or edit it.
exit codes:
  plan: 0
  plan --torch 2.3.1,2.5.1: 0
  plan --cells nothing: 2
  plan -m absent.yaml: 2
  plan --no-such-flag: 2
  no-such-command: 2
  run --cells nothing: 2
  run absent.py: 2
  run --cells elsewhere: 5
  run --cells elsewhere --strict: 1
  report: 0
  report 20261226-092836-35cade9: 0
  report results/runs/20261226-092836-35cade9: 0
  report results --format markdown: 0
  report --format junit -o junit.xml: 0
  report --format html -o site: 0
  report --format html: 2
  report --results absent: 2
  merge results --results merged: 0
  merge results absent --results merged: 0
  merge results absent --results merged --strict: 1
  merge absent: 2
  explain: 0
  explain --cells torch=2.5: 0
  explain --results absent: 2
  diff: 1
  diff 20261226-092836-35cade9: 1
  diff 20261226-092848-02d2a63 20261226-092848-02d2a63: 0
  diff --results absent: 2
  bisect absent.py --bad 2.5.1: 2
  import: 0
  import -o new.yaml: 0
  import -o matrix.yaml: 2
  import --pick 2: 2
  import matrix.yaml/absent: 2
  init new --nightly: 0
  doctor --interpreter absent: 2
  shell nothing: 2
keys:
  plan --format json: [cells, 'cells[].declared', 'cells[].declared.*', 'cells[].id', 'cells[].reason', 'cells[].runnable',
    disk, format]
  plan --format github: [include, 'include[].cells', 'include[].labels', 'include[].name']
  report --format json: &keys-of-a-run [cells, 'cells[].declared', 'cells[].declared.*', 'cells[].id', 'cells[].log',
    'cells[].observed', 'cells[].observed.arch', 'cells[].observed.backend', 'cells[].observed.build', 'cells[].observed.cublas',
    'cells[].observed.cublas_mixed', 'cells[].observed.cublaslt', 'cells[].observed.cuda', 'cells[].observed.cudart',
    'cells[].observed.cudnn', 'cells[].observed.devices', 'cells[].observed.driver', 'cells[].observed.driver_cuda', 'cells[].observed.env',
    'cells[].observed.fingerprints', 'cells[].observed.gpu', 'cells[].observed.gpus', 'cells[].observed.hip', 'cells[].observed.image',
    'cells[].observed.libcuda', 'cells[].observed.libraries', 'cells[].observed.library_path', 'cells[].observed.machine',
    'cells[].observed.nccl', 'cells[].observed.not_preloaded', 'cells[].observed.packages', 'cells[].observed.packages.*',
    'cells[].observed.project', 'cells[].observed.providers', 'cells[].observed.python', 'cells[].observed.rocblas', 'cells[].observed.rocm',
    'cells[].observed.torch', 'cells[].observed.torch_archs', 'cells[].observed.unusable', 'cells[].observed.zluda', 'cells[].reason',
    'cells[].stack', 'cells[].status', 'cells[].unconfirmed', 'cells[].warnings', finished, format, known_issues, known_issues.*,
    known_issues.*.link, known_issues.*.workaround, results, 'results[].cell', 'results[].isolation', 'results[].known',
    'results[].log', 'results[].looks_like', 'results[].message', 'results[].not_reproduced', 'results[].outcome', 'results[].passes',
    'results[].repro', 'results[].runs', 'results[].seconds', 'results[].source', 'results[].stack', 'results[].used_gpu',
    run, simulated, started]
  merge results --results merged --format json: *keys-of-a-run
  explain --format json: [format, repros, 'repros[].axes', 'repros[].next_cell', 'repros[].repro', 'repros[].rule', 'repros[].workarounds',
    'repros[].workarounds[].cell', 'repros[].workarounds[].changes', 'repros[].workarounds[].passing', simulated]
  diff --format json: [broke, 'broke[].cell', 'broke[].from', 'broke[].repro', 'broke[].to', changed, 'changed[].cell',
    'changed[].from', 'changed[].repro', 'changed[].to', fixed, 'fixed[].cell', 'fixed[].from', 'fixed[].repro', 'fixed[].to',
    format, lost, 'lost[].cell', 'lost[].from', 'lost[].repro', 'lost[].to', new, 'new[].cell', 'new[].from', 'new[].repro',
    'new[].to', simulated, stack, 'stack[].cell', 'stack[].field', 'stack[].from', 'stack[].to']
  import --format json: [cuda, driver, format, gpu, gpus, python, rocm, torch]
columns: [cell, stack, status, reason, declared, torch, python, cuda, rocm, driver, gpus, gpu, backend, unconfirmed, warnings,
  repro, outcome, message, known, looks_like, not_reproduced, used_gpu, isolation, runs, passes, seconds, source, log,
  run, finished, simulated]
running cells:
  run --format json:
    exit code: 0
    keys: *keys-of-a-run
  run --strict -j 1 --repeat 2 --cells cpu: {exit code: 0}
  run --resume --cells torch=2.6: {exit code: 0}
  run --strict: {exit code: 1}
  run repro/new_enough.py --torch 2.3.1,2.6.0 --isolation fresh --timeout 5m --backend local: {exit code: 0}
  run repro/new_enough.py --interpreter bare/bin/python: {exit code: 1}
  run repro/new_enough.py --cells torch=2.6 --results elsewhere -m matrix.yaml: {exit code: 0}
  bisect repro/new_enough.py --torch 2.3..2.6 --format json:
    exit code: 0
    keys: [changes, 'changes[].after', 'changes[].before', 'changes[].from', 'changes[].to', 'changes[].unjudged', format,
      paragraph, simulated, tried, 'tried[].message', 'tried[].outcome', 'tried[].version']
  bisect repro/new_enough.py --axis torch=2.3.1,2.5.1 --match old: {exit code: 5}
  doctor --interpreter bare --format json:
    exit code: 5
    keys: [cells, 'cells[].declared', 'cells[].declared.*', 'cells[].id', 'cells[].log', 'cells[].observed', 'cells[].observed.arch',
      'cells[].observed.backend', 'cells[].observed.build', 'cells[].observed.cublas', 'cells[].observed.cublas_mixed',
      'cells[].observed.cublaslt', 'cells[].observed.cuda', 'cells[].observed.cudart', 'cells[].observed.cudnn', 'cells[].observed.devices',
      'cells[].observed.driver', 'cells[].observed.driver_cuda', 'cells[].observed.env', 'cells[].observed.env.*', 'cells[].observed.fingerprints',
      'cells[].observed.gpu', 'cells[].observed.gpus', 'cells[].observed.hip', 'cells[].observed.image', 'cells[].observed.libcuda',
      'cells[].observed.libraries', 'cells[].observed.library_path', 'cells[].observed.machine', 'cells[].observed.nccl',
      'cells[].observed.not_preloaded', 'cells[].observed.packages', 'cells[].observed.project', 'cells[].observed.providers',
      'cells[].observed.python', 'cells[].observed.rocblas', 'cells[].observed.rocm', 'cells[].observed.torch', 'cells[].observed.torch_archs',
      'cells[].observed.unusable', 'cells[].observed.zluda', 'cells[].reason', 'cells[].stack', 'cells[].status', 'cells[].unconfirmed',
      'cells[].warnings', findings, 'findings[].change', 'findings[].kind', 'findings[].link', 'findings[].what', finished,
      format, known_issues, known_issues.*, known_issues.*.link, known_issues.*.workaround, results, 'results[].cell',
      'results[].isolation', 'results[].known', 'results[].log', 'results[].looks_like', 'results[].message', 'results[].not_reproduced',
      'results[].outcome', 'results[].passes', 'results[].repro', 'results[].runs', 'results[].seconds', 'results[].source',
      'results[].stack', 'results[].used_gpu', run, simulated, started, verdict]
  shell torch=2.5 -- sh -c 'exit 7': {exit code: 7}
keys of a GPU cell: [declared, declared.*, id, log, observed, observed.arch, observed.backend, observed.build, observed.cublas,
  observed.cublas_mixed, observed.cublaslt, observed.cuda, observed.cudart, observed.cudnn, observed.devices, 'observed.devices[].arch',
  'observed.devices[].memory', 'observed.devices[].name', 'observed.devices[].uuid', observed.driver, observed.driver_cuda,
  observed.env, observed.env.*, observed.fingerprints, observed.fingerprints.*, observed.gpu, observed.gpus, observed.hip,
  observed.image, observed.libcuda, observed.libraries, observed.libraries.*, observed.library_path, observed.library_path.*,
  observed.machine, observed.nccl, observed.not_preloaded, observed.packages, observed.packages.*, observed.project, observed.providers,
  observed.providers.*, observed.python, observed.rocblas, observed.rocm, observed.torch, observed.torch_archs, observed.unusable,
  observed.zluda, reason, stack, status, unconfirmed, warnings]
cells of init: [torch2.3.1-cpu, torch2.5.1-cpu, torch2.9.1-cpu, torch2.9.1-cu128, torch2.9.1-cu128-2gpu, torch2.9.1-rocm6.4,
  torch2.9.1-rocm6.4-2gpu, zluda-on-linux, zluda-on-linux-no-cublaslt, torch1.12.1-py3.9-cu114-a100-2gpu, torch1.12.1-py3.9-cu117-a100-2gpu,
  torch1.13.1-cu117-drv515-a100-8gpu, torch2.0.1-cu117-drv515-a100-8gpu, rocm6.0.2-gfx90a, rocm6.2.4-gfx90a, te1.10-h100-drv525,
  te1.10-h100-drv535, rocm6.2.1-2x-gfx1100, rocm6.2.1-2x-gfx1100-or-gfx1102]
sessions of init:
  matrix: []
  images: []
  publish: []
  cell(torch2.3.1-cpu): [cpu]
  cell(torch2.5.1-cpu): [cpu]
  cell(torch2.9.1-cpu): [cpu]
  cell(torch2.9.1-cu128): [cuda]
  cell(torch2.9.1-cu128-2gpu): [cuda]
  cell(torch2.9.1-rocm6.4): [rocm]
  cell(torch2.9.1-rocm6.4-2gpu): [rocm]
  cell(zluda-on-linux): [cuda]
  cell(zluda-on-linux-no-cublaslt): [cuda]
  cell(torch1.12.1-py3.9-cu114-a100-2gpu): [cuda]
  cell(torch1.12.1-py3.9-cu117-a100-2gpu): [cuda]
  cell(torch1.13.1-cu117-drv515-a100-8gpu): [cuda]
  cell(torch2.0.1-cu117-drv515-a100-8gpu): [cuda]
  cell(rocm6.0.2-gfx90a): [rocm]
  cell(rocm6.2.4-gfx90a): [rocm]
  cell(te1.10-h100-drv525): [cuda]
  cell(te1.10-h100-drv535): [cuda]
  cell(rocm6.2.1-2x-gfx1100): [rocm]
  cell(rocm6.2.1-2x-gfx1100-or-gfx1102): [rocm]
