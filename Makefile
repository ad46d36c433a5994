export CGO_ENABLED = 0
export LAKEFEED_TOOLS ?= $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/lakefeed-tools

# Extra flags for test, test-system, test-system-full and bench: make test-system ARGS='-run Rollback'
ARGS ?=
FUZZTIME ?= 30s
SEEDS ?= 1000

PLATFORMS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64
# The tag of this commit, else its time and hash, which sort as Debian's versions do.
VERSION ?= $(patsubst v%,%,$(shell git describe --tags --exact-match 2>/dev/null || \
	TZ=UTC git log -1 --date=format-local:%Y%m%d%H%M%S --format=0.0.0+%cd.%h 2>/dev/null || echo 0.0.0))
# With DIST_FLAGS= a build for this machine reuses what `go build` has compiled.
DIST_FLAGS ?= -trimpath
RELEASE_FLAGS = $(DIST_FLAGS) -ldflags '-s -w -X main.version=$(VERSION)'

TOOL_GROUPS = $(basename $(notdir $(wildcard test/tools/*.tools)))

.PHONY: build dist test test-race lint test-system test-system-full simulate mutants bench fuzz

build:
	go build -ldflags '-X main.version=$(VERSION)' -o bin/lakefeed ./cmd/lakefeed

# bin/lakefeed runs here, to print the schema and the completions for every platform's package.
dist:
	rm -rf dist
	go build $(RELEASE_FLAGS) -o bin/lakefeed ./cmd/lakefeed
	set -e; for platform in $(PLATFORMS); do \
		GOOS=$${platform%/*} GOARCH=$${platform#*/} go build $(RELEASE_FLAGS) -o bin/$$platform/lakefeed ./cmd/lakefeed; \
		deploy/pack $(VERSION) $$platform bin/$$platform/lakefeed bin/lakefeed dist; \
	done
	cd dist && sha256sum lakefeed* >SHA256SUMS

test:
	go test ./... $(ARGS)

# The packages whose goroutines share state. The race detector needs a C compiler.
RACE_PACKAGES = ./stream/... ./internal/... ./batch/flow ./lake/backfill ./lake/commit ./lake/datafile ./lake/maintain \
	./connectors/kafka ./connectors/store

test-race:
	CGO_ENABLED=1 go test -race -short $(RACE_PACKAGES) $(ARGS)

# golangci-lint finds cached results by content, but they name the files of the checkout that made them.
lint: export GOLANGCI_LINT_CACHE = $(CURDIR)/.golangci_cache
lint:
	test/tools/install lint
	go vet -tags realsystem ./...
	"$(LAKEFEED_TOOLS)/golangci-lint/bin/golangci-lint" run ./...
	"$(LAKEFEED_TOOLS)/python-linters/bin/ruff" check
	"$(LAKEFEED_TOOLS)/python-linters/bin/ruff" format --check test
	"$(LAKEFEED_TOOLS)/python-linters/bin/mypy" --python-executable "$(LAKEFEED_TOOLS)/readers/bin/python"

test-system:
	test/tools/install system
	go test -tags realsystem -count=1 -timeout 25m -v ./test/system $(ARGS)

test-system-full:
	test/tools/install system $(TOOL_GROUPS)
	go test -tags realsystem -count=1 -timeout 0 -v ./test/system -full $(ARGS)

simulate:
	GOGC=800 go test -timeout 0 -run Simulation ./lake/iceberg ./lake/paimon ./lake/hudi -seeds $(SEEDS)
	GOGC=800 go test -timeout 0 -run TestSimulation ./stream -pipeline-seeds $(SEEDS)

mutants:
	go test -count=1 -timeout 0 -v ./test/mutants -mutants

bench:
	test/tools/install bench
	go run ./test/bench $(ARGS)

# go test fuzzes one target at a time.
fuzz:
	@set -e; for package in $$(go list ./...); do \
		for target in $$(go test -list '^Fuzz' $$package | grep '^Fuzz'); do \
			echo "$$package $$target"; \
			go test -run '^$$' -fuzz "^$$target\$$" -fuzztime $(FUZZTIME) $$package; \
		done; \
	done
