# Save as .github/workflows/release-gate.yml
name: release gate

on:
  push:
  workflow_dispatch:

permissions:
  contents: read

jobs:
  self-test:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v5
        with:
          submodules: true
      - run: python3 -m venv .venv && .venv/bin/pip install ./tools/releasecheck
      - run: .venv/bin/releasecheck --self-test --config releasecheck.toml

  board:
    needs: self-test
    if: startsWith(github.ref, 'refs/tags/') || github.event_name == 'workflow_dispatch'
    # Add the label that you gave the board's runner.
    runs-on: [self-hosted, linux]
    timeout-minutes: 120
    steps:
      - uses: actions/checkout@v5
        with:
          submodules: true
      - run: python3 -m venv .venv && .venv/bin/pip install ./tools/releasecheck
      - name: Gate the board
        env:
          LEMONADE_API_KEY: ${{ secrets.LEMONADE_API_KEY }}
        run: >-
          .venv/bin/releasecheck --config releasecheck.toml --hardware require
          --record run.jsonl --junit junit.xml --html report.html --markdown "$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-artifact@v5
        if: always()
        with:
          name: release-evidence
          path: |
            run.jsonl
            junit.xml
            report.html
