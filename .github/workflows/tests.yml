name: Tests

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

jobs:
  linux:
    name: Linux, Python ${{ matrix.python }}
    runs-on: ubuntu-latest
    timeout-minutes: 90
    strategy:
      fail-fast: false
      matrix:
        python: ["3.11", "3.12", "3.13", "3.14"]
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: ${{ matrix.python }}
      - run: .ci/run

  # Nobody has run the course on macOS or Windows yet, so a failure here may be a first finding.
  #
  # Some lessons store outputs that only Linux gives, so here nbval compares none. It still runs
  # every cell of every lesson, with its claims, its solutions and its wrong answers.
  elsewhere:
    name: ${{ matrix.system }}
    runs-on: ${{ matrix.system }}
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        system: [macos-latest, windows-latest]
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      # On these systems the ordinary torch has no CUDA. Its version is the Makefile's.
      - name: Install
        shell: bash
        run: |
          version=$(sed -n 's/^TORCH_VERSION := //p' Makefile | tr -d '\r')
          python -m pip install "torch==$version" torchvision --editable ".[dev]"
      - name: Unit tests
        run: python -m pytest -rs -m "not (deep or install)"
      - name: Lessons with their solutions
        if: ${{ !cancelled() }}
        run: python -m pytest -rs --nbval-lax --answers notebooks
