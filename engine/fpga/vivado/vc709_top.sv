// XDMA and the card on the VC709. Never built: it needs AMD's xdma_0 and IBUFDS_GTE2.
module vc709_top #(
  parameter int Engines = 1
) (
  input  logic       pcie_clk_p,
  input  logic       pcie_clk_n,
  input  logic       pcie_perst_n,
  input  logic [3:0] pci_exp_rxp,
  input  logic [3:0] pci_exp_rxn,
  output logic [3:0] pci_exp_txp,
  output logic [3:0] pci_exp_txn
);
  logic         sys_clk, aclk, aresetn;
  logic [31:0]  awaddr, araddr, s_axil_wdata, s_axil_rdata;
  logic [3:0]   s_axil_wstrb;
  logic [1:0]   s_axil_bresp, s_axil_rresp;
  logic         s_axil_awvalid, s_axil_awready, s_axil_wvalid, s_axil_wready, s_axil_bvalid;
  logic         s_axil_bready, s_axil_arvalid, s_axil_arready, s_axil_rvalid, s_axil_rready;
  logic [127:0] s_axis_tdata, m_axis_tdata;
  logic [15:0]  m_axis_tkeep;
  logic         s_axis_tlast, s_axis_tvalid, s_axis_tready;
  logic         m_axis_tlast, m_axis_tvalid, m_axis_tready;

  IBUFDS_GTE2 u_clock (.I(pcie_clk_p), .IB(pcie_clk_n), .CEB(1'b0), .O(sys_clk), .ODIV2());

  xdma_0 u_xdma (
    .sys_clk, .sys_rst_n(pcie_perst_n), .pci_exp_rxp, .pci_exp_rxn, .pci_exp_txp, .pci_exp_txn,
    .axi_aclk(aclk), .axi_aresetn(aresetn), .usr_irq_req(1'b0),
    .m_axil_awaddr(awaddr), .m_axil_awvalid(s_axil_awvalid), .m_axil_awready(s_axil_awready),
    .m_axil_wdata(s_axil_wdata), .m_axil_wstrb(s_axil_wstrb), .m_axil_wvalid(s_axil_wvalid),
    .m_axil_wready(s_axil_wready), .m_axil_bresp(s_axil_bresp), .m_axil_bvalid(s_axil_bvalid),
    .m_axil_bready(s_axil_bready), .m_axil_araddr(araddr), .m_axil_arvalid(s_axil_arvalid),
    .m_axil_arready(s_axil_arready), .m_axil_rdata(s_axil_rdata), .m_axil_rresp(s_axil_rresp),
    .m_axil_rvalid(s_axil_rvalid), .m_axil_rready(s_axil_rready),
    .m_axis_h2c_tdata_0(s_axis_tdata), .m_axis_h2c_tlast_0(s_axis_tlast),
    .m_axis_h2c_tvalid_0(s_axis_tvalid), .m_axis_h2c_tready_0(s_axis_tready),
    .s_axis_c2h_tdata_0(m_axis_tdata), .s_axis_c2h_tkeep_0(m_axis_tkeep),
    .s_axis_c2h_tlast_0(m_axis_tlast), .s_axis_c2h_tvalid_0(m_axis_tvalid),
    .s_axis_c2h_tready_0(m_axis_tready)
  );

  picnic_card #(Engines) u_card (.s_axil_awaddr(awaddr[11:0]), .s_axil_araddr(araddr[11:0]), .*);
endmodule
