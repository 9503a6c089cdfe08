name: kind

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  e2e-kind:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-go@v5
        with:
          go-version-file: go.mod
          cache-dependency-path: "**/go.sum"
      - run: make e2e-kind
