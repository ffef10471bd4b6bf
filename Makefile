GOLANGCI_LINT := v2.15.0
VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo devel)
BUILD := CGO_ENABLED=0 go build -trimpath -ldflags "-s -w -X main.version=$(VERSION)"
# No cached results: Go does not know that the end-to-end tests depend on the binary that they build.
TEST := go test -count=1 -timeout 30m
PLATFORMS := linux/amd64 linux/arm64 darwin/amd64 darwin/arm64
TAGS := cluster,llama,mcpreal,npm,sdk,speech
FUZZTIME ?= 30s
NPM := $(addsuffix /node_modules,gateway/internal/web tools/mcp/testdata internal/e2e/testdata)

.PHONY: run build test race lint test-cluster test-npm test-sdk test-llama test-speech cluster bench fuzz soak soak-cluster dist

run: build
	@exec bin/gateway serve

build:
	$(BUILD) -o bin/gateway ./cmd/gateway

test:
	$(TEST) ./...

race:
	$(TEST) -race ./...

lint: bin/golangci-lint-$(GOLANGCI_LINT) gateway/internal/web/node_modules
	go vet ./...
	go vet -tags $(TAGS) ./...
	$< run --disable unparam # which needs to see every caller
	$< run --build-tags $(TAGS)
	cd gateway/internal/web && npm run lint && npm run typecheck

test-cluster:
	$(TEST) -race -tags cluster ./session/postgres ./agentloop/... ./gateway/internal/sharedfs ./internal/search
	$(TEST) -race -tags cluster -run Cluster ./internal/soak ./gateway/internal/chatapp/telegram

test-npm: build $(NPM)
	$(TEST) -race -tags mcpreal -run Real ./tools/mcp
	$(TEST) -race -tags npm -run OfficialOpenAIClient ./internal/e2e
	cd gateway/internal/web && GATEWAY_BIN=$(CURDIR)/bin/gateway npm test

test-sdk:
	python3 -m venv bin/venv
	bin/venv/bin/pip install -q -r runner/provider/testdata/requirements.txt
	PATH="$(CURDIR)/bin/venv/bin:$$PATH" $(TEST) -tags sdk -run OfficialSDKs ./runner/provider

# It needs llama-server, and the absolute path of a chat model's GGUF file in LLAMA_MODEL.
test-llama:
	$(TEST) -v -tags llama -run Llama ./internal/e2e

test-speech:
	$(TEST) -tags speech -run RealSpeech ./internal/e2e

cluster:
	go run ./internal/cmd/cluster

bench: build
	GATEWAY_BIN=$(CURDIR)/bin/gateway go test -run '^$$' -bench . -benchtime 1x -timeout 30m ./internal/bench
	go test -run '^$$' -bench Grep -benchtime 5x ./tools/files
	go test -run '^$$' -bench Page -benchtime 10x ./tools/document
	go test -run '^$$' -bench CachedStart -benchtime 1x ./internal/e2e

# Go fuzzes one target at a time. An input that fails is saved in its package's testdata.
fuzz:
	set -e; for dir in $$(go list -f '{{.Dir}}' ./...); do \
		for target in $$(grep -shoE '^func Fuzz[[:alnum:]_]+' "$$dir"/*_test.go | cut -c 6-); do \
			echo $$target; \
			go test -run '^$$' -fuzz "^$$target\$$" -fuzztime $(FUZZTIME) -fuzzminimizetime 5s "$$dir"; \
		done; \
	done

soak: fuzz
	go test -v -timeout 2h ./internal/soak -soak 1

soak-cluster:
	go test -v -timeout 2h -tags cluster -run Cluster ./internal/soak -soak 1

dist:
	rm -rf dist
	set -e; for platform in $(PLATFORMS); do \
		os=$${platform%/*} arch=$${platform#*/}; name=pulsegate-$(VERSION)-$$os-$$arch; \
		GOOS=$$os GOARCH=$$arch $(BUILD) -o dist/$$name/gateway ./cmd/gateway; \
		mkdir dist/$$name/deploy; cp deploy/pulsegate.service dist/$$name/deploy; \
		cp -R README.md CHANGELOG.md docs dist/$$name; \
		tar -czf dist/$$name.tar.gz -C dist $$name; \
		rm -r dist/$$name; \
	done
	cd dist && shasum -a 256 *.tar.gz > SHA256SUMS

bin/golangci-lint-%:
	GOBIN=$(CURDIR)/bin go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$*
	mv bin/golangci-lint $@

%/node_modules: %/package-lock.json
	npm ci --ignore-scripts --no-audit --no-fund --prefix $*
	touch $@
