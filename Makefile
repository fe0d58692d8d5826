# Tools are pinned here, outside go.mod, and built into .tools/bin on first use.
TOOLS := $(CURDIR)/.tools/bin
buf                     := github.com/bufbuild/buf/cmd/buf@v1.75.0
golangci-lint           := github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v2.15.0
protoc-gen-go           := google.golang.org/protobuf/cmd/protoc-gen-go@v1.36.12
protoc-gen-go-grpc      := google.golang.org/grpc/cmd/protoc-gen-go-grpc@v1.6.2
protoc-gen-grpc-gateway := github.com/grpc-ecosystem/grpc-gateway/v2/protoc-gen-grpc-gateway@v2.34.0
TYPESCRIPT := 7.1.2
TSC := .tools/typescript-$(TYPESCRIPT)/node_modules/.bin/tsc
GENERATORS := tool-buf tool-protoc-gen-go tool-protoc-gen-go-grpc tool-protoc-gen-grpc-gateway

PACKAGES ?= ./...
FUZZTIME ?= 30s
FUZZ = go test -run '^$$' -fuzztime $(FUZZTIME) -fuzzminimizetime 100x -fuzz

.PHONY: help demo quick test test-java test-strict test-long lint lint-console generate check-generated fuzz bench
.PHONY: drill drill-full drill-cluster soak fixture check-api api-image

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "%-16s %s\n", $$1, $$2 }' $(MAKEFILE_LIST)

demo: ## Watch a shop's unpaid orders time out; DEMOFLAGS='--mysql DSN --redis URL' for a flash sale
	@go build -o "$(TOOLS)/" ./cmd/delayd ./examples/shop
	@"$(TOOLS)/shop" demo --delayd "$(TOOLS)/delayd" $(DEMOFLAGS)

# These packages' tests start no server.
SERVERLESS := ./internal/task/... ./internal/queue/... ./internal/dispatch/flow/... ./internal/wheel ./internal/loop ./internal/worker
SERVERLESS += ./internal/api/apijson ./internal/cli/taskfile ./internal/dev
quick: ## Run the tests that need no server, in about a minute
	go test $(SERVERLESS)

test: ## Run the Go tests on throwaway servers, with the race detector; PACKAGES and TESTFLAGS choose some
	go run ./internal/testenv/runtests -race -count=1 -timeout 45m $(TESTFLAGS) $(PACKAGES)
ifeq ($(PACKAGES),./...)
	go test -count=1 $(TESTFLAGS) ./internal/dispatch # its long simulations are too slow for the race detector
endif

# Where Debian's Java packages are installed, Maven builds from those and needs no network.
DEBIAN_MAVEN := --settings debian-settings.xml '-Dmaven.repo.local=$(CURDIR)/.tools/maven'
MAVENFLAGS ?= $(if $(wildcard /usr/share/maven-repo/org/apache/maven/plugins/maven-surefire-plugin/2.22.3),$(DEBIAN_MAVEN))
test-java: ## Build the Java library, and test it on a real delayd, MySQL and PostgreSQL; needs JDK 17 and Maven
	go test -tags java -count=1 -v -timeout 20m ./test/java -args -- $(MAVENFLAGS)

# The examples in other languages get their Node, Python and checkers from conda-forge.
EXAMPLE_TOOLS := $(CURDIR)/.tools/examples
.PHONY: test-examples
test-examples: export PATH := $(TOOLS):$(EXAMPLE_TOOLS)/bin:$(PATH)
test-examples: $(EXAMPLE_TOOLS)/bin/node ## Lint, type-check and run the TypeScript and Python examples; needs micromamba
	go build -o "$(TOOLS)/" ./cmd/delayd
	cd examples/typescript && npm ci --no-audit --no-fund --ignore-scripts && npm run lint && npm test
	cd examples/python && ruff check --no-cache && ruff format --no-cache --check && mypy --strict --cache-dir /dev/null shop.py && python -B -m unittest --buffer

$(EXAMPLE_TOOLS)/bin/node:
	micromamba create --yes --quiet --prefix "$(EXAMPLE_TOOLS)" --channel conda-forge nodejs=24 python=3.11 ruff=0.16 mypy=2.3

# One test at a time and without the race detector, so that only delayd can make a task late.
TIMED := TestTheSweepCoversAnOutage|TestABlockedBroker|TestThreeNodes|TestANodeWhoseClock|TestAClockGlitch
TIMED := $(TIMED)|TestBadTasks|TestFlow|TestALockedRow|TestASwitchover|TestAStoreThatRefuses|TestAFullTablespace|TestACrowd|TestSchedulesOnThreeNodes
TIMED := $(TIMED)|TestSchedulesOnManyQueues|TestSchedulesGoOn
test-strict: ## Hold delayd to the 5 s promises with no slack; it needs the machine to itself
	go run ./internal/testenv/runtests -tags long -count=1 -p 1 -parallel 1 -run '$(TIMED)' $(TESTFLAGS) ./test/backends ./test/service

test-long: ## Test the backends at length: Redis Sentinel and Cluster, TLS, quorum queues, strict deadlines
	go run ./internal/testenv/runtests -tags long -count=1 -p 1 -timeout 30m $(TESTFLAGS) ./internal/dlxqueue ./test/backends

# Vitess is built in a module of its own, which keeps it out of go.mod.
VITESS := $(CURDIR)/.tools/vitess
VITESS_VERSION := v0.24.4
.PHONY: vitess test-vitess drill-vitess
vitess: $(VITESS)/bin/vtgate
$(VITESS)/bin/vtgate:
	micromamba create --yes --quiet --prefix .tools/etcd --channel conda-forge etcd
	rm -rf "$(VITESS)" && mkdir -p "$(VITESS)/build" && cd "$(VITESS)/build" && go mod init vitess-tools && \
	go get -tool $(foreach program,vtgate vttablet vtctldclient,vitess.io/vitess/go/cmd/$(program)@$(VITESS_VERSION)) && \
	GOBIN="$(VITESS)/bin" go install -ldflags=-w tool

ON_VITESS := ./internal/store/... ./internal/upkeep/... ./internal/cli ./test/service ./test/backends
test-vitess: vitess ## Run the store's tests and the whole-process tests on Vitess, with two shards
	DELAYD_TEST_VITESS=1 go run ./internal/testenv/runtests -count=1 -p 1 -parallel 2 -timeout 90m $(TESTFLAGS) $(ON_VITESS)

DRILL = go run ./test/drill $(if $(APP),-app '$(APP)') $(if $(SEED),-seed '$(SEED)') $(if $(FAULT_EVERY),-fault-every '$(FAULT_EVERY)')
drill_with = $(DRILL) -backend '$(or $(BACKEND),$1)' -duration '$(or $(DURATION),$2)' -rate '$(or $(RATE),$3)'
MAIN_BACKENDS := wheel,zset,dlx,dbpoll
CLUSTERS := mysql-failover,redis-sentinel,redis-cluster,rabbitmq-quorum

drill: ## Check the promises under faults (BACKEND, APP, SEED, DURATION, RATE, FAULT_EVERY)
	$(call drill_with,wheel,1m,50)

drill-full: ## The drill on the four main backends, with 140,000 tasks in all
	$(call drill_with,$(MAIN_BACKENDS),100s,250)

drill-cluster: ## The drill through a failover of MySQL, Redis Sentinel, Redis Cluster and RabbitMQ
	$(call drill_with,$(CLUSTERS),45s,200)

drill-vitess: vitess ## The drill on Vitess, with one shard's MySQL killed and restarted
	$(call drill_with,vitess,1m,20)

soak: ## Check that memory, connections, table size and lateness stay flat
	$(call drill_with,wheel,20m,200) -soak

fixture: ## Write the fixtures of the current schema version, which later versions must open
	go run ./internal/testenv/runtests -count=1 -run TestWriteFixture ./test/compat -args -write

check-api: tool-buf ## Fail if the .proto files would break a client of any released API
	for image in test/compat/*.binpb; do "$(TOOLS)/buf" breaking proto --against "$$image" || exit; done

api-image: tool-buf ## Record the .proto files as the API of a release, in test/compat/api-RELEASE.binpb
	"$(TOOLS)/buf" build proto --exclude-source-info --output 'test/compat/api-$(or $(RELEASE),$(error name the release: make api-image RELEASE=3)).binpb'

lint: lint-console tool-golangci-lint tool-buf ## Check the Go code, the console and the .proto files
	go vet $(PACKAGES)
	"$(TOOLS)/golangci-lint" run $(PACKAGES)
	cd bench/peers && go vet ./... && "$(TOOLS)/golangci-lint" run ./...
	"$(TOOLS)/buf" lint proto

lint-console: $(TSC) ## Check the types of the console's JavaScript
	$(TSC) --project internal/console

generate: $(GENERATORS) ## Write the Go code and openapi.json from the .proto files
	cd proto && PATH="$(TOOLS):$$PATH" buf generate

check-generated: $(GENERATORS) ## Fail if `make generate` would change anything
	@fresh=$$(mktemp -d) && trap 'rm -rf "$$fresh"' EXIT && cp -R proto/. "$$fresh" && \
	find "$$fresh" \( -name '*.pb.go' -o -name '*.pb.gw.go' -o -name openapi.json \) -delete && \
	(cd proto && PATH="$(TOOLS):$$PATH" buf generate --output "$$fresh") && \
	{ diff -ru proto "$$fresh" || { echo "generated code is out of date: run make generate"; exit 1; }; }

fuzz: ## Fuzz the JSON codec and the time parsers, each for FUZZTIME
	$(FUZZ) FuzzUnmarshal ./internal/api/apijson
	$(FUZZ) FuzzPayload ./internal/api/apijson
	$(FUZZ) FuzzParseDuration ./internal/task
	$(FUZZ) FuzzParseTime ./internal/task

$(TSC):
	npm install --prefix .tools/typescript-$(TYPESCRIPT) --no-save --no-audit --no-fund --ignore-scripts typescript@$(TYPESCRIPT)

VERSION ?= $(shell sed -n 's/^var version = "\(.*\)"/\1/p' cmd/delayd/version.go)
PLATFORMS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64 windows/amd64 windows/arm64

.PHONY: dist
dist: ## Build static binaries for PLATFORMS, and their checksums, in dist/
	rm -rf dist
	@set -e; for platform in $(PLATFORMS); do \
		export CGO_ENABLED=0 GOOS=$${platform%/*} GOARCH=$${platform#*/}; \
		file="dist/delayd-$(VERSION)-$$GOOS-$$GOARCH$$(go env GOEXE)"; echo "$$file"; \
		go build -trimpath -ldflags "-s -w -X main.version=$(VERSION)" -o "$$file" ./cmd/delayd; \
	done
	cd dist && $(if $(shell command -v sha256sum),sha256sum,shasum -a 256) delayd-* >SHA256SUMS

BENCH := "$(TOOLS)/bench"
bench: ## Compare the backends and their peers; QUICK=1 for a short look, ARGS='-h' to choose
	go build -C bench/peers -o $(BENCH) .
ifdef ARGS
	$(BENCH) $(ARGS)
else ifdef QUICK
	$(BENCH) -out bench/out/quick -runs 1 -duration 2s -window 3s -burst 20000 -rows wheel,zset,dlx,dbpoll,tuned
else
	$(BENCH) -out bench/out/headline -rows wheel,exact,tuned -workloads late-1000 -window 12s
	$(BENCH) -out bench/out/headline -rows wheel,wheel-tuned,tuned -workloads accept,cancel,drain -duration 2s -burst 60000
	$(BENCH) -out bench/out/headline -rows wheel,batch,cron-fast,cron-together,asynq-tuned,river-tuned -workloads sale
	$(BENCH) -out bench/out/random -rows wheel,cron-fast,asynq-tuned -workloads accept-call,late-1000,drain -random-ids
	$(BENCH) -out bench/out/life -rows wheel -workloads life -window 15s
	$(BENCH) -out bench/out/all -rows all -workloads accept,cancel,late,live-1000,mix,drain,drain-accept,restart,idle
	$(BENCH) -out bench/out/all -rows wheel -workloads overdue,beside
	$(BENCH) -out bench/out/pull -rows wheel,pull,asynq-tuned,river-tuned -in-worker -workloads late-1000,drain
	$(BENCH) -out bench/out/pull -rows wheel -workloads idle,idle-workers -window 40s
	$(BENCH) -out bench/out/pull -rows three-nodes -workloads schedules
	$(BENCH) -out bench/out/queues -rows wheel -workloads late-1000,queues -window 20s
	$(BENCH) -out bench/out/waiting -rows backends+100k -workloads late-1000
	$(BENCH) -out bench/out/waiting -rows wheel,wheel+10m,backends+1m,tuned+1m -workloads late-1000,drain
	$(BENCH) -out bench/out/waiting -rows wheel+1m -workloads postpone
endif

.PHONY: bench-targets
bench-targets: ## Measure the ratios that are the report's targets, in about ten minutes
	go build -C bench/peers -o $(BENCH) .
	$(BENCH) -out bench/out/targets -rows wheel,batch,cron-fast -workloads sale,drain,late-1000 -burst 30000 -window 5s
	$(BENCH) -out bench/out/fair -rows wheel,fair -workloads drain -burst 30000

# A Go program records its own version, so a tool is built only when its pin changes.
tool-%:
	@built=$$(go version -m "$(TOOLS)/$*" 2>/dev/null | awk '$$1 == "path" { path = $$2 } $$1 == "mod" { print path "@" $$3 }'); \
	[ "$$built" = "$($*)" ] || { echo "go install $($*)"; GOBIN="$(TOOLS)" go install $($*); }
