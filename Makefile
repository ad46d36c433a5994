export CGO_ENABLED = 0
export LAKEFEED_TOOLS ?= $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/lakefeed-tools

# Extra flags for test, test-system and bench: make test-system ARGS='-run Rollback'
ARGS ?=
FUZZTIME ?= 30s
SEEDS ?= 1000

.PHONY: build test lint test-system simulate bench fuzz

build:
	go build -o bin/lakefeed ./cmd/lakefeed

test:
	go test ./... $(ARGS)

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

simulate:
	GOGC=800 go test -timeout 0 -run Simulation ./lake/iceberg ./lake/paimon ./lake/hudi -seeds $(SEEDS)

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
