# The VC709's PCIe clock and reset. XDMA places the lanes itself. Never run: check against UG887.
set_property PACKAGE_PIN AB8 [get_ports pcie_clk_p]
set_property PACKAGE_PIN AB7 [get_ports pcie_clk_n]
create_clock -name pcie_clk -period 10 [get_ports pcie_clk_p]

set_property -dict {PACKAGE_PIN AV35 IOSTANDARD LVCMOS18 PULLUP true} [get_ports pcie_perst_n]
set_false_path -from [get_ports pcie_perst_n]

set_property CONFIG_VOLTAGE 1.8 [current_design]
set_property CFGBVS GND [current_design]
# Reading the configuration back would show the keys in the flip-flops.
set_property BITSTREAM.READBACK.SECURITY Level1 [current_design]
