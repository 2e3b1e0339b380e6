# The FPGA blocks. The main Makefile includes this.

LEVELS ?= l1 l3 l5
rtl := $(wildcard engine/fpga/rtl/*.sv)
design = target/fpga/$(1)/picnic_pkg.sv target/fpga/$(1)/picnic_linear.sv $(rtl)
compute_testbench := engine/fpga/testbench/picnic_compute_tb.sv

.PHONY: rtl-test synth
.SECONDARY:

rtl-test: $(LEVELS:%=target/fpga/%/compute/testbench)
	for level in $(LEVELS); do (cd target/fpga/$$level && compute/testbench); done

synth: $(LEVELS:%=target/fpga/%/picnic_linear.sv)
	$(call need,yosys)
	@engine/fpga/synth $(LEVELS)

target/fpga/%/picnic_linear.sv: $(wildcard engine/fpga/src/*.rs engine/lowmc/src/*.rs)
	$(call need,cargo cc)
	cargo run --locked --release -p picnic-fpga -- $* $(@D)

# Any of Verilator's lint warnings stops the build. Few cycles run, so the C++ is not optimised.
target/fpga/%/compute/testbench: target/fpga/%/picnic_linear.sv $(rtl) $(compute_testbench)
	$(call need,g++ verilator)
	verilator --binary -Wall --unroll-count 16 --build-jobs 0 -MAKEFLAGS '--quiet OPT_FAST=-O0' --Mdir $(@D) -o $(@F) \
	  --top-module picnic_compute_tb $(call design,$*) $(compute_testbench)
