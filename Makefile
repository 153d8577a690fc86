# Static binaries: the nodes run them in images that hold nothing else.
export CGO_ENABLED := 0

CACHE   := $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/furrow
TOOLS   := $(CACHE)/tools/bin
export PATH := $(TOOLS):$(PATH)

PREFIX  ?= /usr/local
VERSION ?= $(shell git describe --tags --always 2>/dev/null || echo dev)
# The commit's time tells `furrow up` whether it is newer than a cluster's coordinator.
COMMITTED ?= $(shell git log -1 --format=%ct 2>/dev/null)
STAMP   := github.com/furrow-dev/furrow/coordinator/internal/version
LDFLAGS := -s -w -X $(STAMP).release=$(VERSION) -X $(STAMP).committed=$(COMMITTED) -X main.version=$(VERSION)
# These start labs, which take the machine: they run one at a time, and are never cached.
LAB_TESTS := ./e2e/internal/lab ./e2e/scenarios
HOST    := $(shell go env GOOS)-$(shell go env GOARCH)
NODE_ARCH := amd64
NODE_BIN := bin$(if $(filter linux-amd64,$(HOST)),,/linux-amd64)
PLATFORMS ?= linux-amd64 linux-arm64 darwin-amd64 darwin-arm64
DEST    = $(DESTDIR)$(PREFIX)

.PHONY: agent dist build lab tools demo test e2e bench lint install clean

build: agent ## furrow, and the Linux binaries that it puts in the nodes' images
	go build -ldflags '$(LDFLAGS)' -o bin/ ./coordinator/cmd/furrow
ifneq ($(HOST),linux-amd64)
	GOOS=linux GOARCH=$(NODE_ARCH) go build -ldflags '$(LDFLAGS)' -o $(NODE_BIN)/ ./coordinator/cmd/furrow
endif

# The agent's binary is most of its memory. gRPC's debug pages would make the linker keep every method,
# and inlining would add a tenth.
agent:
	GOOS=linux GOARCH=$(NODE_ARCH) go build -tags grpcnotrace -gcflags all=-l -ldflags '$(LDFLAGS)' -o '$(NODE_BIN)/' ./agent/cmd/furrow-agent

lab: build ## the lab's binaries too
	go build -ldflags '-s -w' -o bin/ ./e2e/cmd/...

tools: ## the programs that the lab runs
	e2e/tools.sh lab

demo: lab tools ## an HA cluster in the lab; KEEP=1 leaves it running
	KEEP=$(KEEP) e2e/demo.sh

# Where the lab's programs cannot be had, its tests say so: they skip, or in CI fail.
test: lab ## every quick test, and one full HA run
	-e2e/tools.sh lab
	go test $$(go list ./... | grep -vxF "$$(go list $(LAB_TESTS))")
	go test -p 1 -count 1 -timeout 20m $(LAB_TESTS)

e2e: lab ## the long scenarios
	e2e/tools.sh lab monitoring upgrade backup
	go test -p 1 -timeout 180m -tags e2e -count 1 $(E2E_FLAGS) ./e2e/scenarios/... ./e2e/talosctl/...

bench: lab ## the figures of docs/performance.md; BENCH=REGEXP picks some
	e2e/tools.sh lab bench
	e2e/bench/run.sh '$(BENCH)'

# One cache for each checkout: a shared one replays findings under another checkout's paths, and once that
# is gone, nothing there marks them as generated or excused.
lint: export GOLANGCI_LINT_CACHE := $(CACHE)/lint$(CURDIR)
lint:
	e2e/tools.sh lint
	go vet -tags e2e,bench ./...
	golangci-lint run --build-tags e2e,bench ./...
	cd protocol && buf lint && buf breaking --against released.binpb

install: build ## furrow, the nodes' binaries and shell completions, under PREFIX
	install -d "$(DEST)/bin" "$(DEST)/libexec/furrow/linux-amd64"
	install bin/furrow "$(DEST)/bin/"
	install $(NODE_BIN)/furrow $(NODE_BIN)/furrow-agent "$(DEST)/libexec/furrow/linux-amd64/"
	install -d "$(DEST)/share/bash-completion/completions" "$(DEST)/share/zsh/site-functions" "$(DEST)/share/fish/vendor_completions.d"
	bin/furrow completion bash >"$(DEST)/share/bash-completion/completions/furrow"
	bin/furrow completion zsh >"$(DEST)/share/zsh/site-functions/_furrow"
	bin/furrow completion fish >"$(DEST)/share/fish/vendor_completions.d/furrow.fish"

# Every archive has the same binaries for the nodes, so the image archives fit them all.
dist: build ## a release archive for each of PLATFORMS, the OCI images, and their checksums
	rm -rf dist
	set -e; for platform in $(PLATFORMS); do \
		name=furrow-$(VERSION)-$$platform; \
		$(MAKE) -s -o build install DESTDIR= PREFIX=dist/$$name; \
		GOOS=$${platform%-*} GOARCH=$${platform#*-} go build -ldflags '$(LDFLAGS)' -o dist/$$name/bin/ ./coordinator/cmd/furrow; \
		cp -R LICENSE README.md docs manifests/examples dist/$$name/; \
		tar -czf dist/$$name.tar.gz -C dist $$name; \
		rm -r dist/$$name; \
	done
	bin/furrow images save dist
	cd dist && $$(command -v sha256sum || echo shasum -a 256) furrow-* >SHA256SUMS

clean:
	rm -rf bin dist
