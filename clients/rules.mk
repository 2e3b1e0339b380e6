# The Python, Go, PKCS#11 and OpenSSL clients, and what is released. The main Makefile includes this.

.PHONY: generate client-lint client-test dist install-test

python_sources := clients/python/picnic_client
pytest := PYTHONPATH=$(CURDIR)/clients/python client-python -m pytest -q -c tests/clients/pytest.ini tests/clients tests/specification
describe_api := buf build proto --as-file-descriptor-set --exclude-source-info --output

# After a change to a .proto file.
generate:
	$(call need,buf protoc-gen-go protoc-gen-go-grpc)
	$(describe_api) $(python_sources)/api.binpb
	cd clients/go && buf generate ../../proto

client-lint:
	$(call need,buf ruff mypy client-python go)
	$(describe_api) - | cmp - $(python_sources)/api.binpb || { echo 'The API has changed: run `make generate`.'; exit 1; }
	mypy --strict --python-executable target/tools/bin/client-python $(python_sources) tests/specification/ds_verifier.py
	test -z "$$(gofmt -l clients/go tests/clients tests/collector loadtest/orders)"
	go vet -C clients/go ./...
	go vet -C loadtest/orders

client-test:
	$(call need,cargo cc client-python go keytool jarsigner pkcs11-provider pkcs11-tool ssh ssh-keygen)
	$(call need,openssl-3.0 openssl-3.5 newer-nginx newer-curl)
	cargo build --locked --workspace --all-targets
	go build -C clients/go -o $(CURDIR)/target/go/ ./internal/conformance
	$(pytest) -m 'not slow'

# `ARCH=aarch64` or `ARCH=x86_64` builds for that architecture.
dist: $(if $(filter-out $(shell uname -m),$(ARCH)),,build)
	scripts/dist $(ARCH)

install-test: dist
	$(call need,client-python pkcs11-tool step step-ca openssl-3.5)
	PICNIC_TEST_BINARIES=target/release $(pytest) -m slow
