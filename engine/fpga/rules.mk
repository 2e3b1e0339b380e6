# The FPGA card. The main Makefile includes this.
#
# A build is named for its level, and for its engines if there are several: l1, l5, l1x2.

LEVELS ?= l1 l3 l5
# `make synth` takes the whole card at these levels, and the compute core alone at the others.
WHOLE ?= l1
rtl := engine/fpga/rtl/picnic_pkg.sv $(filter-out %_pkg.sv,$(wildcard engine/fpga/rtl/*.sv))
testbenches := engine/fpga/testbench/reference_pkg.sv $(wildcard engine/fpga/testbench/*_tb.sv)
simulator := $(wildcard engine/fpga/simulator/*)

level = $(patsubst l%,%,$(firstword $(subst x, ,$(1))))
engines = $(or $(word 2,$(subst x, ,$(1))),1)
# Any of Verilator's lint warnings stops a build.
verilate = verilator -Wall -DPICNIC_LEVEL=$(call level,$*) --build-jobs 0 --Mdir $(basename $@).build -o $(abspath $@)

.PHONY: run-fpga simulator rtl-test card-test card-bench synth
.SECONDARY:

run-fpga: build target/fpga/l1/picnic-card
	exec target/release/picnicd dev --backend fpga-sim $(ARGS)

simulator: $(LEVELS:%=target/fpga/%/picnic-card)

rtl-test: $(LEVELS:%=target/fpga/%/testbench)
	for level in $(LEVELS); do (cd target/fpga/$$level && ./testbench); done

card-test: simulator target/fpga/l1/picnic-card
	PICNIC_TEST_CARDS='$(LEVELS)' cargo test --locked --workspace --test card -- --include-ignored

card-bench:
	$(call need,cargo cc)
	for level in $(LEVELS); do cargo run --locked --release -p picnic-fpga --example host_cost -- $$level $(ARGS); done

synth: $(LEVELS:%=target/fpga/%/picnic_linear.sv)
	$(call need,yosys)
	@WHOLE='$(WHOLE)' engine/fpga/synth $(LEVELS)

target/fpga/%/picnic_linear.sv: $(wildcard engine/fpga/generator/src/*.rs engine/lowmc/src/*.rs)
	$(call need,cargo cc)
	cargo run --locked -p picnic-rtl -- l$(call level,$*) $(@D)

target/fpga/%/picnic-card: target/fpga/%/picnic_linear.sv $(rtl) $(simulator)
	$(call need,g++ verilator)
	$(verilate) --cc --exe --build -MAKEFLAGS '--quiet OPT_FAST=-O1' -CFLAGS -std=c++17 --top-module picnic_card \
	  -GEngines=$(call engines,$*) $(rtl) $< $(abspath $(filter %.cpp,$(simulator)))

# Few cycles run, so the C++ is not optimised.
target/fpga/%/testbench: target/fpga/%/picnic_linear.sv $(rtl) $(testbenches)
	$(call need,g++ verilator)
	$(verilate) --binary --unroll-count 16 -MAKEFLAGS '--quiet OPT_FAST=-O0' --top-module all_tb $(rtl) $< $(testbenches)
