# Static binaries: the nodes run them in images that hold nothing else.
export CGO_ENABLED := 0

TOOLS   := $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/furrow/tools/bin
export PATH := $(TOOLS):$(PATH)

PREFIX  ?= /usr/local
VERSION ?= $(shell git describe --tags --always 2>/dev/null || echo dev)
# The commit's time tells `furrow up` whether it is newer than a cluster's coordinator.
COMMITTED ?= $(shell git log -1 --format=%ct 2>/dev/null)
STAMP   := github.com/furrow-dev/furrow/coordinator/internal/version
LDFLAGS := -s -w -X $(STAMP).release=$(VERSION) -X $(STAMP).committed=$(COMMITTED) -X main.version=$(VERSION)
PRODUCT := ./coordinator/cmd/furrow ./agent/cmd/furrow-agent
# These start labs, which take the machine: they run one at a time, and are never cached.
LAB_TESTS := ./e2e/internal/lab ./e2e/scenarios
HOST    := $(shell go env GOOS)-$(shell go env GOARCH)

.PHONY: build lab tools demo test e2e lint install clean

build: ## furrow, and the Linux binaries that it puts in the nodes' images
ifeq ($(HOST),linux-amd64)
	go build -ldflags '$(LDFLAGS)' -o bin/ $(PRODUCT)
else
	go build -ldflags '$(LDFLAGS)' -o bin/ ./coordinator/cmd/furrow
	GOOS=linux GOARCH=amd64 go build -ldflags '$(LDFLAGS)' -o bin/linux-amd64/ $(PRODUCT)
endif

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

lint:
	e2e/tools.sh lint
	go vet -tags e2e ./...
	golangci-lint run --build-tags e2e ./...
	cd protocol && buf lint

install: build
	install -d $(DESTDIR)$(PREFIX)/bin $(DESTDIR)$(PREFIX)/libexec/furrow/linux-amd64
	install bin/furrow $(DESTDIR)$(PREFIX)/bin/
	install $(addprefix bin/$(if $(filter linux-amd64,$(HOST)),,linux-amd64/),furrow furrow-agent) \
		$(DESTDIR)$(PREFIX)/libexec/furrow/linux-amd64/

clean:
	rm -rf bin dist
