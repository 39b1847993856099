# Never use a self-hosted runner here: this runs pull requests' code.
name: tests

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: tests-${{ github.ref }}
  cancel-in-progress: true

defaults:
  run:
    shell: bash

jobs:
  quick:
    name: ${{ matrix.session }} on ${{ matrix.python }}
    runs-on: ubuntu-latest
    timeout-minutes: 15
    strategy:
      fail-fast: false
      matrix:
        include:
          - {python: "3.11", session: lint}
          - {python: "3.10", session: tests}
          - {python: "3.13", session: tests}
    steps:
      - &checkout
        uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: ${{ matrix.python }}
          cache: pip
      - &cache-uv
        uses: actions/cache@v5
        with:
          path: ~/.cache/uv
          key: uv-${{ github.job }}-${{ strategy.job-index }}-${{ hashFiles('pyproject.toml') }}
      - &install
        run: python3 -m venv .venv && .venv/bin/pip install --quiet --editable .
      - env:
          SESSION: ${{ matrix.session }}
        run: .venv/bin/nox -s "$SESSION" -- tests/quick

  # GitHub sets CI, so a missing real part fails its tests. They run as root, as they do under .ci/run.
  end-to-end:
    needs: quick
    runs-on: ubuntu-24.04 # it comes with Docker and Chromium
    timeout-minutes: 90
    steps:
      - *checkout
      - &python
        uses: actions/setup-python@v6
        with:
          python-version: "3.11"
          cache: pip
      - name: Make room for three releases of torch
        run: sudo rm -rf /usr/local/lib/android /usr/share/dotnet /usr/local/.ghcup /opt/hostedtoolcache/CodeQL
      - *cache-uv
      - uses: actions/cache@v5
        with:
          path: ~/.cache/repromatrix/uv
          key: torch-${{ hashFiles('matrix.yaml') }}
      - uses: mamba-org/setup-micromamba@v3
      - name: Install the real parts
        run: |
          sudo apt-get update --quiet
          sudo apt-get install --yes --quiet debian-archive-keyring
          sudo env PATH="$PATH" bash .ci/install-fleet --accounting
      - *install
      - name: Run the tests
        run: sudo --preserve-env env HOME="$HOME" PATH="$PATH" .venv/bin/nox -s tests slurm
      - name: Let the runner save the caches
        run: sudo chown --recursive "$USER" ~/.cache

  # `nox -s windows` runs the same tests under Wine.
  other-systems:
    needs: quick
    runs-on: ${{ matrix.os }}
    timeout-minutes: 45
    strategy:
      fail-fast: false
      matrix:
        os: [windows-latest, macos-latest]
    steps:
      - *checkout
      - *python
      - run: python -m pip install --quiet --editable .
      - run: nox -s tests -- tests/portable
      - name: Run the bundled repros on real torch
        run: repromatrix run repro/load_checkpoint.py repro/test_linear_bias.py --torch 2.5.1 --strict

  # The tests use neither PyTorch's index nor a container registry. This does, so it caches no torch or image.
  outside:
    needs: quick
    runs-on: ubuntu-latest
    timeout-minutes: 20
    steps:
      - *checkout
      - *python
      - *install
      - name: Run a cell with torch from PyTorch's index, in an image from a registry
        run: |
          echo 'import torch; assert torch.ones(2).sum() == 2' >"$RUNNER_TEMP/adds.py"
          .venv/bin/repromatrix run "$RUNNER_TEMP/adds.py" --torch 2.9.1 --backend docker --strict --format json |
            jq --exit-status '.cells[0].observed | .torch == "2.9.1+cpu" and .backend == "docker"'
