name: tests

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: tests-${{ github.ref }}
  cancel-in-progress: true

jobs:
  tests:
    name: ${{ matrix.session }} on ${{ matrix.python }}
    runs-on: ubuntu-latest # never a self-hosted runner: this runs pull requests' code
    timeout-minutes: 90
    strategy:
      fail-fast: false
      matrix:
        include:
          - {python: "3.11", session: lint}
          - {python: "3.11", session: tests}
          - {python: "3.10", session: tests, only: tests/quick}
          - {python: "3.13", session: tests, only: tests/quick}
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: ${{ matrix.python }}
      - run: python3 -m venv .venv && .venv/bin/pip install -qe .
      - name: Run the session
        env:
          SESSION: ${{ matrix.session }}
          ONLY: ${{ matrix.only }}
        # With CI set, a missing Slurm or Apptainer is a failure. Here their tests skip; .ci/run installs them all.
        run: env -u CI .venv/bin/nox -s "$SESSION" -- ${ONLY:+"$ONLY"}
