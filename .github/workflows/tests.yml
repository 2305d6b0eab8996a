name: tests

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  systems:
    strategy:
      fail-fast: false
      matrix:
        system: [ubuntu-latest, macos-latest, macos-15-intel, windows-latest]
    runs-on: ${{ matrix.system }}
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version-file: .python-version
      - run: python -m pip install ".[test]"
      - run: pytest -n 2
      - run: eis-emulator study --out results

  checks:
    strategy:
      fail-fast: false
      matrix:
        script: [run, lowest]
    runs-on: ubuntu-latest
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version-file: .python-version
      - run: .ci/${{ matrix.script }}
