name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    name: Kubernetes ${{ matrix.kubernetes }}
    runs-on: ubuntu-latest
    timeout-minutes: 40
    strategy:
      fail-fast: false
      matrix:
        kubernetes: [1.30.3, 1.34.3]
    env:
      KNOCKON_KUBE_VERSION: ${{ matrix.kubernetes }}
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0 # e2e/upgrade builds the released commits
      - uses: actions/setup-go@v5
        with:
          go-version-file: go.mod
          cache-dependency-path: "**/go.sum"
      - run: .ci/run
