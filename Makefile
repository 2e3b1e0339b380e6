# Each target installs what it lacks through scripts/tool, which says what before it does.

SHELL := bash
.SHELLFLAGS := -euo pipefail -c
export PATH := $(CURDIR)/target/tools/bin:$(PATH)

# Flags for `picnicd dev`, the benchmark, the timing test or the load test.
ARGS ?=
FUZZ_SECONDS ?= 600

need = @for tool in $(1); do scripts/tool $$tool >/dev/null; done
submake := $(MAKE) --no-print-directory
# Runs two commands at once, waits for both, and fails if either does.
together = $(1) & status=0; $(2) || status=$$?; wait $$! && exit $$status
with_peer := loadtest/bench/with-peer
cargo_test := cargo test --locked --workspace
clippy := cargo clippy --locked --workspace --all-targets -- -D warnings
fault_campaign := -p picnic-scheme --features fault-injection --test faults
test_tools := actionlint buf cargo-deny ruff mypy report-python client-python pkilint-python go bouncy-castle certbot curl grpcurl lego postgres \
  faketime newer-psql pgbouncer prometheus promtool softhsm2-util openssl-3.0 openssl-3.5 newer-nginx newer-curl keytool pkcs11-provider pkcs11-tool verilator
# A test that needs another program is marked `ignore`. One named `slow_…` is left to `make slow-test`.
all_tests := --include-ignored --skip ::slow_
# The service's tests often wait for a process, so one more thread keeps every core busy.
export RUST_TEST_THREADS ?= $(shell echo $$(($$(nproc) + 1)))
on_postgres := PICNIC_TEST_STORE=postgres $(cargo_test) --all-targets --
# The tests that run again on PostgreSQL: the first list in `make test`, the second in `make slow-test`.
store_tests := audit:: backup:: ca::durability ca::issuing keys::destruction
more_store_tests := access:: acme:: ca::hierarchy ca::publishing crashes:: keys:: seal:: transfer::

.PHONY: run build check test test-tools test-full lint main-lint bench-lint doc shipped-test slow-test peer-test constant-time timing-test fault-campaign emulate-avx512 aarch64-test fuzz mutants bench service-bench loadtest overhead-bench custody-bench crl-bench acme-bench ocsp-bench tls-bench

run: build
	exec target/release/picnicd dev $(ARGS)

build:
	$(call need,cargo cc)
	cargo build --release --locked -p picnicd -p picnic-cli -p picnic-pkcs11 -p picnic-openssl

check:
	$(call need,cargo cc rustfmt cargo-clippy)
	cargo fmt --all --check
	$(clippy)
	$(cargo_test) --lib --test source

# A step that would leave a core idle runs beside another.
test:
	$(call need,cargo cc g++)
	$(call together,$(submake) test-tools client-lint deploy-lint,cargo build --locked --workspace --all-targets)
	$(submake) target/fpga/l1/picnic_linear.sv
	$(call together,$(submake) simulator LEVELS=l1,$(submake) main-lint)
	$(call together,nice -n 19 $(submake) bench-lint,$(cargo_test) -- $(all_tests))
	$(call together,$(submake) client-test,$(on_postgres) $(all_tests) $(store_tests))

test-tools:
	$(call need,$(test_tools))

test-full: test doc shipped-test install-test slow-test image-test peer-test rtl-test constant-time timing-test fault-campaign aarch64-test
	$(submake) card-test LEVELS='l3 l5 l1x2'
	$(submake) fuzz FUZZ_SECONDS=60

lint: main-lint bench-lint

main-lint:
	$(call need,cargo cc g++ rustfmt cargo-clippy cargo-deny actionlint buf python3 ruff mypy report-python bouncy-castle)
	for manifest in Cargo.toml loadtest/bench/Cargo.toml fuzz/Cargo.toml; do cargo fmt --manifest-path $$manifest --all --check; done
	$(clippy)
	cargo clippy --locked $(fault_campaign) -- -D warnings
	cargo clippy --locked --manifest-path fuzz/Cargo.toml --target-dir target -- -D warnings
	cargo deny --locked check licenses sources
	buf lint proto
	buf breaking proto --against proto/released.binpb
	buf format proto --diff --exit-code
	actionlint
	ruff check
	ruff format --check
	mypy --strict --python-executable target/tools/bin/report-python loadtest/*.py
	javac -Xlint:all,-path -Werror -cp 'target/tools/bouncy-castle/*' -d target/tmp/java tests/interop/*.java
	scripts/check-shipped-features

# It has a build directory of its own, so it can run beside the tests without holding up their cargo.
bench-lint:
	$(call need,cargo cc cargo-clippy)
	$(with_peer) cargo clippy --locked --all-targets -- -D warnings

doc:
	RUSTDOCFLAGS=-Dwarnings cargo doc --locked --workspace --no-deps --lib

shipped-test: build
	cargo test --locked --release -p picnic-proof -p picnic-scheme -p picnic-simd
	PICNIC_TEST_BINARIES=target/release $(cargo_test) --test service -- $(all_tests)

slow-test:
	$(call need,go otelcol)
	go vet -C tests/collector
	$(cargo_test) --all-targets -- --ignored ::slow_
	$(on_postgres) --include-ignored $(more_store_tests)

peer-test:
	$(with_peer) cargo test --locked --release --test peer

constant-time:
	$(call need,cargo cc valgrind)
	scripts/check-constant-time

timing-test:
	$(call need,cargo cc)
	cargo run --locked --release -p picnic-algorithms --example timing -- $(ARGS)

fault-campaign:
	$(call need,cargo cc)
	cargo test --locked --release $(fault_campaign) -- --nocapture

emulate-avx512:
	$(call need,cargo cc bochs)
	scripts/emulate-avx512 avx512 scheme known_answers batches
	scripts/emulate-avx512 avx512 proof oracle::random support::
	scripts/emulate-avx512 avx512-gfni matrices
	scripts/emulate-avx512 avx512-gfni scheme known_answers batches

aarch64-test:
	$(call need,cargo cc)
	scripts/test-aarch64 $(ARGS)

fuzz:
	$(call need,cargo cc g++ cargo-fuzz)
	for target in key signature x509 acme login ocsp signed_files server_files profile circuit proof; do \
	  mkdir -p target/fuzz/corpus/$$target; \
	  cargo fuzz run --sanitizer none --target-dir target/fuzz $$target target/fuzz/corpus/$$target -- \
	    -max_total_time=$(FUZZ_SECONDS) -max_len=4096 -verbosity=0 -print_final_stats=1; \
	done

mutants:
	$(call need,cargo cc cargo-mutants)
	cargo mutants --package picnic-core --output target $(ARGS)

bench:
	$(call need,cargo cc)
	$(with_peer) cargo run --locked --release -- $(or $(ARGS),--chart $(CURDIR)/docs/speed.svg)
	$(if $(ARGS),,$(submake) service-bench)

service-bench: build
	$(call need,ghz python3 vault wrk)
	$(with_peer) cargo build --locked --release
	$(with_peer) python3 ../service.py $(ARGS)

loadtest: build
	$(call need,ghz python3 report-python)
	report-python loadtest/run.py $(ARGS)

overhead-bench: build
	$(call need,ghz python3)
	python3 loadtest/overhead.py $(ARGS)

custody-bench: build
	$(call need,ghz python3)
	python3 loadtest/custody.py $(ARGS)

crl-bench: build
	$(call need,openssl-3.5 python3)
	python3 loadtest/crl.py

acme-bench: build
	$(call need,go python3)
	go build -C loadtest/orders -o $(CURDIR)/target/go/ .
	python3 loadtest/acme.py $(ARGS)

ocsp-bench: build
	$(call need,openssl-3.5 python3 wrk)
	python3 loadtest/ocsp.py $(ARGS)

tls-bench: build
	$(call need,newer-nginx newer-curl openssl-3.5 python3)
	python3 loadtest/handshakes.py $(ARGS)

include clients/rules.mk
include engine/fpga/rules.mk
include deploy/rules.mk
