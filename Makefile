SHIPPED := . retry/retrygrpc retry/retryotel retry/retryriver retry/retryvet
MODULES := dev $(SHIPPED) examples/integrations
JOBS := 2
TAGS := simulate,long
LINTER := github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v2.15.0

# Runs a command in every module, and fails at the end if it failed in any.
each = @failed=; for m in $(MODULES); do echo "== $$m"; (cd $$m && $(1)) || failed="$$failed $$m"; done; \
	test -z "$$failed" || { echo "failed in:$$failed"; exit 1; }

.PHONY: help test lint cross bench simulate api install-check tidy

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "%-14s %s\n", $$1, $$2 }' Makefile

# A first run is mostly compiling. So the compiler collects less garbage, writes no debug
# information, and inlines only where allocations are counted. Vetting is left to lint.
# SQLite itself, in C or translated from it, is not checked for races; its drivers are.
TEST_ENV := GOGC=400 CGO_CFLAGS=-O0
ROOT := github.com/retrykit/retrykit
INLINED := std $(ROOT)/retry/... $(ROOT)/internal/...
SQLITE := modernc.org/sqlite/lib modernc.org/libc/...
TEST_BUILD := -race '-gcflags=all=-dwarf=false -l' $(INLINED:%=-gcflags=%=-dwarf=false) \
	$(foreach p,$(SQLITE),'-gcflags=$(p)=-dwarf=false -l -race=false')
FIRST_IN_dev := ./sqltest

# What every module needs is built first, or two of them would each build it. The
# database tests, which wait the longest, then run while the rest is built.
test: ## Test every module with the race detector; LONG=1 adds the load tests and the slow builds
	@$(TEST_ENV) go build $(TEST_BUILD) ./retry/... ./internal/...
	@$(MAKE) --no-print-directory --keep-going --jobs=$(JOBS) $(MODULES:%=test-in/%)

test-in/%:
	@$(TEST_ENV) go test -C $* $(TEST_BUILD) -vet=off $(if $(LONG),-tags long) $(TESTFLAGS) $(FIRST_IN_$*) ./...

lint: ## Run gofmt, go build, go vet, retryvet and golangci-lint on every module
	@files=$$(gofmt -l .) && test -z "$$files" || { echo "not formatted: $$files"; exit 1; }
	go build -C retry/retryvet -o $(CURDIR)/bin/ ./cmd/retryvet
	$(call each,go build -o /dev/null ./... && go vet -tags $(TAGS) ./... && go vet -tags $(TAGS) -vettool=$(CURDIR)/bin/retryvet ./... && go run $(LINTER) run)

cross: ## Vet the root module for other platforms
	GOOS=windows go vet ./...
	GOOS=darwin go vet ./...
	GOOS=linux GOARCH=386 go vet ./...
	GOOS=js GOARCH=wasm go vet ./...
	GOOS=wasip1 GOARCH=wasm go vet ./...

bench: ## Time retrykit beside its peers; CASE=text picks cases by title
	go run -C dev/bench . "$(CASE)"

simulate: ## Run the overload and hedging scenarios, and redraw the plots that have changed
	GOGC=400 go test -C dev/simulate -tags simulate -plots ../../docs

api: ## Fail on an incompatible change that CHANGELOG.md does not declare
	go run -C dev/release . api

install-check: ## Install the last commit as a user would
	go run -C dev/release . install

tidy: ## Run go mod tidy in every module
	$(call each,go mod tidy)
