MODULES := $(sort $(patsubst %/go.mod,%,$(shell find . -name go.mod)))
LINTER := github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v2.15.0

# Runs a command in every module, and fails at the end if it failed in any.
each = @failed=; for m in $(MODULES); do echo "== $$m"; (cd $$m && $(1)) || failed="$$failed $$m"; done; \
	test -z "$$failed" || { echo "failed in:$$failed"; exit 1; }

.PHONY: help test lint cross bench simulate api install-check tidy

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "%-14s %s\n", $$1, $$2 }' Makefile

test: ## Test every module with the race detector
	$(call each,go test -race $(TESTFLAGS) ./...)

lint: ## Run gofmt, go build, go vet and golangci-lint on every module
	@files=$$(gofmt -l .) && test -z "$$files" || { echo "not formatted: $$files"; exit 1; }
	$(call each,go build -o /dev/null ./... && go vet ./... && go run $(LINTER) run)

cross: ## Vet the root module for other platforms
	GOOS=windows go vet ./...
	GOOS=darwin go vet ./...
	GOOS=linux GOARCH=386 go vet ./...
	GOOS=js GOARCH=wasm go vet ./...

bench: ## Time retrykit beside its peers; CASE=text picks cases by title
	go run -C dev/bench . $(CASE)

simulate: ## Run the overload scenarios, and redraw the plots in docs/
	go test -C dev/simulate -plots ../../docs

api: ## Fail on an incompatible change since a release
	go run -C dev/release . api

install-check: ## Install the last commit as a user would
	go run -C dev/release . install

tidy: ## Run go mod tidy in every module
	$(call each,go mod tidy)
