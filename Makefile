SHELL := bash
.SHELLFLAGS := -eu -o pipefail -c
.DEFAULT_GOAL := help

VERSION   ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo dev)
IMAGE     ?= knockon:$(VERSION)
PLATFORMS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64
DIST      ?= dist
KUBECTL   ?= kubectl
# Pinned in tools/lint, and built on first use.
GOLANGCI_LINT ?= "$$(go -C tools/lint tool -n golangci-lint)"

STAMP   = -X knockon.dev/knockon/internal/cli.version=$(VERSION)
# KNOCKON_BINARY names a ready binary to use instead of building one, as for the tests.
KNOCKON = $(or $(KNOCKON_BINARY),bin/knockon)
BUILD   = $(if $(KNOCKON_BINARY),,build)

# A module of its own, so that controller-runtime stays out of go.mod.
EXAMPLE = examples/follow

.PHONY: help demo build install run test lint vet bench soak e2e-kind dist image

help: ## List these targets
	@awk -F ':.*## ' '/^[a-z0-9-]+:.*## / {printf "  %-9s %s\n", $$1, $$2}' $(MAKEFILE_LIST)

demo: ## Watch a quota edit reach its projects, on a throwaway cluster
	@go build -o bin/demo ./e2e/demo
	@bin/demo

build: ## Build bin/knockon
	go build -ldflags '$(STAMP)' -o bin/knockon .

install: $(BUILD) ## Install the CRDs in the cluster of the current kubeconfig
	$(KNOCKON) manifests --crds-only | $(KUBECTL) apply -f -

run: $(BUILD) ## Run the operator against that cluster: ARGS=flags, CONFIG=watches file
	$(KNOCKON) run $(if $(CONFIG),--config '$(CONFIG)') $(ARGS)

# -count=1: the scenarios build the binary as they run, so Go's test cache cannot see a change to it.
test: ## Run the unit and cluster tests with the race detector: KNOCKON_KUBE_VERSION=1.30.3
	go test -race -count=1 -vet=off -p 3 -timeout 30m $(ARGS) ./...
	go -C $(EXAMPLE) test -race -count=1 -vet=off $(ARGS) ./...

lint: ## Run golangci-lint
	$(GOLANGCI_LINT) run
	lint=$$(realpath "$$(command -v $(GOLANGCI_LINT))") && cd $(EXAMPLE) && "$$lint" run

vet: ## Run go vet
	go vet ./...
	go -C $(EXAMPLE) vet ./...

bench: $(BUILD) ## Measure speed and memory against a bare client: ARGS=-help
	KNOCKON_BINARY='$(KNOCKON)' go run ./e2e/bench $(ARGS)

soak: ## Run the long form of the fault suite
	KNOCKON_SOAK=1 go test -race -count=1 -v -timeout 3h $(ARGS) ./e2e/faults

e2e-kind: ## Deploy the image to a kind cluster and run the scenarios there; needs Docker
	go run ./hack/e2e-kind

dist: ## Build release archives and their checksums in dist/: PLATFORMS=linux/amd64
	hack/dist.sh '$(DIST)' '$(VERSION)' '$(STAMP)' $(PLATFORMS)

image: ## Build the container image: IMAGE=name:tag
	docker build --build-arg VERSION='$(VERSION)' --tag '$(IMAGE)' .
