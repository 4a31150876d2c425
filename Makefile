LINT_VERSION := v2.12.2
LINT := $(CURDIR)/bin/golangci-lint-$(LINT_VERSION)

# The linter's cache holds findings by absolute path. Shared with another checkout, it reports
# those that a nolint comment excuses, because it cannot read the comment in that checkout's file.
export GOLANGCI_LINT_CACHE := $(CURDIR)/bin/lint-cache

# The modules beside the root keep the libraries that only they need out of its go.mod.
MODULES := . ./e2e ./bench
in-each-module = set -e; for module in $(MODULES); do (cd $$module && $(1)); done

PLATFORMS := linux/amd64 linux/arm64 darwin/arm64 darwin/amd64 windows/amd64

# The packages whose work is concurrency. The others are slow to compile twice.
RACY := . ./journal/... ./agent ./chat ./agent/mcptool ./agent/a2atool ./server ./server/a2a ./server/agui ./server/mcp ./server/client ./cluster
# These tests are long, and add no kind of concurrency that the others lack.
RACE_SKIP := Chaos|TwoThousand|NoKindOfTrouble|ABusyKey|FilesOfAThread|StorageIsLinear|ToldWhole
# Of the commands' tests, these serve, follow a run from afar, or have processes compete.
RACY_COMMANDS := Serve|Remote|MCP|A2A|AGUI|AtOnce|Race|AnotherProcess|Stopping
# SQLite is translated C, in which -race would also check every pointer. Do not give a library
# -race=false: its uninstrumented copies of generic code replace everyone's, and show false races.
RACE_TEST := CGO_ENABLED=1 go test -race '-gcflags=modernc.org/...=-d=checkptr=0 -dwarf=false'

# What "make live" runs on; docs/live.md explains each.
LIVE_MODEL ?= HuggingFaceTB/SmolLM2-1.7B-Instruct
LIVE_QUANT ?= Q4_0
LIVE_TEMPLATE ?= $(if $(findstring SmolLM2,$(LIVE_MODEL)),internal/live/smollm2.jinja)
LIVE_CASES ?= 0
LIVE_CACHE ?= $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/reins-live
LIVE_SMALLEST := LIVE_MODEL=HuggingFaceTB/SmolLM2-135M-Instruct LIVE_QUANT=Q8_0
LIVE_SETUP = internal/live/setup.sh "$(LIVE_CACHE)" "$(LIVE_MODEL)" "$(LIVE_QUANT)"

.PHONY: help build dist test race lint tidy design bench live live-fetch live-short live-short-fetch check

help: ## List the tasks
	@grep -E '^[a-z-]+:.*## ' Makefile | sed -E 's/:.*## /\t/'

build: ## Build bin/reins
	CGO_ENABLED=0 go build -o bin/reins ./cmd/reins

dist: ## Build an archive for each platform in bin/dist, with their checksums
	rm -rf bin/dist
	set -e; for platform in $(PLATFORMS); do \
		name=reins_$$(echo $$platform | tr / _); dir=bin/dist/$$name; \
		CGO_ENABLED=0 GOOS=$${platform%/*} GOARCH=$${platform#*/} go build -buildvcs=auto -trimpath -ldflags=-s -o $$dir/ ./cmd/reins; \
		cp -R LICENSE *.md docs examples $$dir; rm -rf $$dir/examples/*.go; \
		tar -C bin/dist -czf $$dir.tar.gz $$name; rm -r $$dir; \
	done
	cd bin/dist && shasum -a 256 *.tar.gz >checksums.txt

test: ## Run the README's test command, and the same in the other modules
	$(call in-each-module,go test ./...)

race: ## Test the engine, the stores, the server, the protocols and the commands with the race detector
	$(RACE_TEST) -skip '$(RACE_SKIP)' $(RACY)
	$(RACE_TEST) -run '$(RACY_COMMANDS)' ./cli

# One workspace over all the modules has their dependencies analysed once.
lint: $(LINT) ## Run go vet and golangci-lint on all code, and check go.mod
	$(call in-each-module,go mod tidy -diff)
	mkdir -p bin && cd bin && rm -f go.work && go work init $(MODULES:%=../%)
	GOWORK=$(CURDIR)/bin/go.work go vet $(MODULES:%=%/...)
	GOWORK=$(CURDIR)/bin/go.work $(LINT) run $(MODULES:%=%/...)

tidy: ## Bring each module's go.mod and go.sum up to date
	$(call in-each-module,go mod tidy)

design: ## Hold the built-in flows to their declared designs, with "reins check"
	go run ./cmd/reins check --config .ci/check.yaml --home bin/check-home --routes 0

bench: ## Measure Reins beside its peers
	cd bench && go run .

live: build ## Fetch and serve a small real model, and run the flows on it through each adapter
	go build -o bin/live-check ./internal/live
	weights=$$($(LIVE_SETUP)) && \
		bin/live-check -server "$(LIVE_CACHE)/server/bin/llama-server" -weights "$$weights" -template "$(LIVE_TEMPLATE)" -cases $(LIVE_CASES)

live-short: ## The same on the smallest model, with one case for each flow and adapter
	$(MAKE) live $(LIVE_SMALLEST) LIVE_CASES=1

live-short-fetch: ## Only fetch what live-short needs
	$(MAKE) live-fetch $(LIVE_SMALLEST)

live-fetch:
	$(LIVE_SETUP)

check: test race lint design ## What CI runs

$(LINT):
	GOBIN=$(CURDIR)/bin go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(LINT_VERSION)
	mv bin/golangci-lint $@
