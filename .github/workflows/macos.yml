# All that a Mac without an Apple account can show. It sends nothing.
name: macOS

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

jobs:
  mac:
    strategy:
      fail-fast: false
      matrix:
        os: [macos-15, macos-26]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v5
      - uses: astral-sh/setup-uv@v6
      - name: Install the wheel without a compiler
        run: |
          uv build --wheel
          uv sync --locked --python 3.14 --no-install-project
          uv pip install --no-build dist/*.whl
      - name: Try what only a Mac has
        run: .venv/bin/pytest -m mac
      - name: Run the other tests, on kqueue
        if: ${{ !cancelled() }}
        run: .venv/bin/pytest -m "not mac" -n 3
      - name: Write the doctor's report
        if: ${{ !cancelled() }}
        run: |
          .venv/bin/imessage doctor --report || true
          cat imessage-report.json
