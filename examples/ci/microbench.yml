# Copy this to .github/workflows, and point `uses` at your copy of microbench, as in owner/microbench@v1.
name: microbench
on: pull_request

permissions:
  contents: read
  pull-requests: write

jobs:
  gate:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v7
      - uses: ./microbench
        with:
          suite: bench/suite.toml
          accepted: bench/accepted.json
          fail-above: 1,ram=0
          # Or build your own, and register it in a `before` script.
          prebuilt: openmv
