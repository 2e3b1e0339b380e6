# Builds a bitstream for the VC709 board (Virtex-7 690T): XDMA in stream mode, and one card.
#
# THIS SCRIPT HAS NEVER BEEN RUN. Check its settings against AMD's PG195 and its pins against UG887.
#
#   make target/fpga/l1/picnic_linear.sv
#   vivado -mode batch -source engine/fpga/vivado/vc709.tcl -tclargs LEVEL ENGINES
#
# The card runs on XDMA's clock: four Gen2 lanes give a 128-bit stream at 125 MHz.

lassign [expr {$argc == 2 ? $argv : {1 1}}] level engines
set here [file dirname [file normalize [info script]]]
set out [file normalize $here/../../../target/fpga/l$level]

create_project -force picnic $out/vivado -part xc7vx690tffg1761-2
add_files [concat [glob $here/../rtl/*.sv] [list $out/picnic_linear.sv $here/vc709_top.sv]]
add_files -fileset constrs_1 $here/vc709.xdc
set_property -dict [list top vc709_top verilog_define PICNIC_LEVEL=$level generic Engines=$engines] [current_fileset]

create_ip -vendor xilinx.com -library ip -name xdma -module_name xdma_0
# The part has several PCIe blocks. AMD's board file wires the VC709's edge connector to X0Y1.
set_property -dict {
  CONFIG.pcie_blk_locn X0Y1
  CONFIG.pl_link_cap_max_link_width X4
  CONFIG.pl_link_cap_max_link_speed 5.0_GT/s
  CONFIG.axi_data_width 128_bit
  CONFIG.axisten_freq 125
  CONFIG.xdma_axi_intf_mm AXI_Stream
  CONFIG.axilite_master_en true
  CONFIG.axilite_master_size 4
  CONFIG.axilite_master_scale Kilobytes
  CONFIG.cfg_mgmt_if false
} [get_ips xdma_0]
generate_target all [get_ips xdma_0]

launch_runs impl_1 -to_step write_bitstream
wait_on_run impl_1
open_run impl_1
report_utilization -hierarchical -file $out/vivado/utilization.txt
report_timing_summary -file $out/vivado/timing.txt
if {[get_property STATS.WNS [get_runs impl_1]] < 0} {
  error "Timing is not met. Such a card computes wrong results; see $out/vivado/timing.txt."
}
