# Settings and known issues. A judged result is its outcome, known, looks_like and not_reproduced.
# Recorded from commit 0725400. Never regenerate or edit it.
accepted:
  repros:
    file: [repro, '[a b.py, c]']
    variable: [repro, 'a b.py,c']
  install:
    file: [numpy, '[''a[b,c]>=1,<2'', numpy==1.26.4]', '[-r requirements.txt]', '[]', 'null']
    variable: ['numpy,a[b,c]>=1,<2', -r requirements.txt]
  backend:
    file: [auto, Docker, apptainer, local]
    variable: [auto, Docker, apptainer, local]
  isolation:
    file: [fork, Fresh, xdist]
    variable: [fork, Fresh, xdist]
  passenv:
    file: [A, '[A, B]', A B, 'A, B', 'null']
    variable: ['A, B', A B]
  mounts:
    file: ['/a:/b', '[data:/b:ro, /c:/d/:RW, ~/e:/e, ''${DATA}/f:${DATA}'']']
    variable: ['/a:/b:ro,./c:/d:rw']
  network:
    file: ['true', 'no']
    variable: ['1', 'off']
  timeout:
    file: ['120', '0.5', '.5', 90s, 90 S, 5m, 1.5h, 10 sec, 10 secs, 1 second, 2 seconds, 5min, 5 mins, 5 minutes, 1hr,
      2 hours, 720h]
    variable: ['90', 5m]
  memory:
    file: [512M, 8G, 8192 MiB, 1.5gb, '1073741824', 'null', none]
    variable: [8G, None]
  pytest-args:
    file: [-x -k 'a or b', '[-k, a or b]', 'null']
    variable: ['-x,-k,a or b', -k 'a or b']
  torch-index:
    file: [none, None, 'http://127.0.0.1/whl/', 'https://me:secret@example.invalid/whl', 'file:///wheels', 'file://${DATA}/whl']
    variable: [none, None, 'http://127.0.0.1/whl/', 'https://me:secret@example.invalid/whl', 'file:///wheels', 'file://${DATA}/whl']
  pull:
    file: [missing, Never]
    variable: [missing, Never]
  cache:
    file: [/a/b/, ../c, ~/c, '${DATA}/c']
    variable: [/a/b/, ../c, ~/c, '${DATA}/c']
  cache-limit:
    file: [40G, 0.5T, '0']
    variable: [40G, 0.5T, '0']
  history:
    file: ['1', '007', '30']
    variable: ['1', '007', '30']
  runners:
    file: ['[]', '[{name: a, partition: gpu, constraint: a100, gpus: 4}]']
    variable: ['[]', '[{name: a, partition: gpu, constraint: a100, gpus: 4}]']
  simulated:
    file: ['false']
    variable: ['0']
switches: {'true': true, 'True': true, 'yes': true, 'ON': true, '1': true, 'false': false, 'FALSE': false, 'no': false,
  'off': false, '0': false}
sizes: {2G: 2.0, 1.5gb: 1.5, .5 GiB: 0.5, 512M: 0.5, 1048576k: 1.0, 0.001T: 1.02, '1073741824': 1.0, 1073741824B: 1.0}
runners:
  '{name: a, labels: ''x, y'', driver: 570.10, gpu: h100}':
  - - 1-a
    - [x, y]
    - torch2.5.1-cpu
  - - 2-a
    - [x, y]
    - drv570-h100
  '[{Name: big one, LABELS: [x, y], gpu: H100, gpus: 4}, {name: b, labels: z}]':
  - - 1-b
    - [z]
    - torch2.5.1-cpu
  - - 2-big-one
    - [x, y]
    - h100-4gpu
  '[{name: amd, labels: x, gpu: gfx90a}, {name: slurm, partition: p, gpu: H100}]':
  - - 1-amd
    - [x]
    - torch2.5.1-cpu
  - - 2-amd
    - [x]
    - gfx90a
known issues:
  '# none yet': {}
  '[]': {}
  '{id: a, repro: repro}':
    a: [null, null]
  'known-issues: [{id: a, repro: repro}]':
    a: [null, null]
  'Known_Issues: [{id: a, repro: repro}]':
    a: [null, null]
  'issues: [{id: a, repro: repro}]':
    a: [null, null]
  '[{ID: a, Repro: [x, y], MATCH: m, Where: cpu, Link: see the chat, Workaround: w}]':
    a: [see the chat, w]
  '[&a {id: a, repro: repro, link: ''https://example.invalid/1''}, {<<: *a, id: b}]':
    a: ['https://example.invalid/1', null]
    b: ['https://example.invalid/1', null]
  ? |
    - id: a
      repro: repro
      link:
      workaround: Two
        lines.
  : a: [null, Two lines.]
  ? |
    - id: 1
      repro: repro
      workaround: >
        Folded
        text.
  : '1': [null, Folded text.]
timeouts: {'0.5': 0.5, 0.01 min: 0.6, 0.0002h: 0.72}
judged:
  files:
    known-issues.yaml: |
      - {id: folder, repro: ./repro/folder/}
      - {id: glob, repro: [repro/nothing.py, 'repro/set_[ab].py'], match: 'code \d+: bad'}
      - {id: case, repro: '*::test_cases[float64-*]'}
      - {id: class, repro: 'repro/test_many.py::TestClass'}
      - {id: first, repro: 'repro/test_many.py::test_two_entries', match: twice}
      - {id: second, repro: 'repro/test_many.py::test_two_entries'}
      - {id: elsewhere, repro: repro/moved.py, match: moved here, where: torch>=2.6}
      - {id: cured, repro: repro/cured.py, match: was broken}
      - {id: no-error-is-known, repro: repro/error.py}
    repro/folder/inside.py: assert False
    repro/set_a.py: 'assert False, ''code 12: bad'''
    repro/set_b.py: assert False, 'something else'
    repro/moved.py: assert False, 'moved here'
    repro/cured.py: print(1)
    repro/error.py: import not_installed
    repro/test_many.py: |
      import pytest
      @pytest.mark.parametrize('case', ['float64-a', 'float32-a'])
      def test_cases(case): assert False
      class TestClass:
          def test_method(self): assert False
      def test_two_entries(): assert False, 'twice'
      @pytest.mark.xfail
      def test_expected(): assert False
  results:
    repro/cured.py: [pass, null, null, cured]
    repro/error.py: [error, null, null, null]
    repro/folder/inside.py: [fail, folder, null, null]
    repro/moved.py: [fail, null, elsewhere, null]
    repro/set_a.py: [fail, glob, null, null]
    repro/set_b.py: [fail, null, null, null]
    repro/test_many.py::TestClass::test_method: [fail, class, null, null]
    repro/test_many.py::test_cases[float32-a]: [fail, null, null, null]
    repro/test_many.py::test_cases[float64-a]: [fail, case, null, null]
    repro/test_many.py::test_expected: [fail, xfail, null, null]
    repro/test_many.py::test_two_entries: [fail, first, null, null]
