# Runs the CPU cells of matrix.yaml on a pull request and on its base, and puts what changed in the job's summary.
# Keep it on GitHub's own runners: it runs the code of whoever opens a pull request.
name: pull-requests

on:
  pull_request:

permissions: {}

concurrency:
  group: pull-requests-${{ github.ref }}
  cancel-in-progress: true

env:
  # What pip installs as repromatrix: a path in this repository, or "repromatrix @ git+https://...@COMMIT".
  # Never the bare name, which on PyPI is not this project's.
  SOURCE: "."

defaults:
  run:
    shell: bash

jobs:
  cpu:
    runs-on: ubuntu-latest
    timeout-minutes: 90
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@v6
        with:
          fetch-depth: 2 # the checkout is a merge, whose first parent is the base
          persist-credentials: false
      - uses: actions/cache@v5
        with:
          path: |
            ~/.cache/pip
            ~/.cache/repromatrix/uv
          key: pull-requests-${{ runner.arch }}-${{ hashFiles('matrix.yaml', 'pyproject.toml') }}
      - name: Install repromatrix
        run: |
          python3 -m venv "$RUNNER_TEMP/repromatrix"
          "$RUNNER_TEMP/repromatrix/bin/pip" install --quiet "${SOURCE:?set it at the top of this workflow}"
          mkdir "$RUNNER_TEMP/bin" # the command alone: the runner's own python3 may be a cell's
          ln -s "$RUNNER_TEMP/repromatrix/bin/repromatrix" "$RUNNER_TEMP/bin"
          echo "$RUNNER_TEMP/bin" >>"$GITHUB_PATH"
      - name: Run the base
        continue-on-error: true # it may fail, or have no matrix yet
        run: |
          git worktree add --detach "$RUNNER_TEMP/checkout" HEAD^1
          cd "$RUNNER_TEMP/checkout"
          repromatrix run --cells 'cpu,os!=windows,os!=macos' --results "$RUNNER_TEMP/base"
      - name: Run the pull request
        run: repromatrix run --strict --cells 'cpu,os!=windows,os!=macos' --results "$RUNNER_TEMP/head"
      - name: Summarise
        if: ${{ !cancelled() }}
        run: |
          cd "$RUNNER_TEMP"
          if [ -d base/runs ]; then
            repromatrix diff base head --format markdown || [ $? -eq 1 ] # 1: something broke
          else
            echo "The base has no run to compare with."
          fi >>"$GITHUB_STEP_SUMMARY"
          { echo && repromatrix report head --format markdown; } >>"$GITHUB_STEP_SUMMARY"
