// The AXI4-Lite registers; docs/card.md has the map. No secret has a wire into this module.
//
// Other addresses read as zero and ignore writes. An error response could halt the host.
module picnic_registers #(
  parameter int Engines   = 1,
  parameter int QueueJobs = 1
) (
  input  logic clk_i,
  input  logic reset_i,

  input  logic [11:0] awaddr_i,
  input  logic        awvalid_i,
  output logic        awready_o,
  input  logic [31:0] wdata_i,
  input  logic [3:0]  wstrb_i,
  input  logic        wvalid_i,
  output logic        wready_o,
  output logic        bvalid_o,
  input  logic        bready_i,
  input  logic [11:0] araddr_i,
  input  logic        arvalid_i,
  output logic        arready_o,
  output logic [31:0] rdata_o,
  output logic        rvalid_o,
  input  logic        rready_i,

  // Resets and clears the rest of the card.
  output logic       clear_o,
  input  logic       wiping_i,
  input  logic       busy_i,
  input  logic       replied_i,
  input  logic [2:0] status_i
);
  localparam logic [11:0] Scratch = 12'h014;
  localparam logic [11:0] Control = 12'h018;

  logic [31:0] scratch_q, jobs_q, failed_q, value;
  logic [7:0]  statuses_q;

  assign wready_o = awready_o;
  assign arready_o = !rvalid_o;

  always_comb begin
    unique case (araddr_i)
      12'h000: value = 32'h504e_4943;
      12'h004: value = 32'd1;
      12'h008: value = 32'(picnic_pkg::Level);
      12'h00c: value = 32'(Engines);
      12'h010: value = 32'(QueueJobs);
      Scratch: value = scratch_q;
      12'h01c: value = {30'b0, busy_i, !(wiping_i || clear_o)};
      12'h020: value = 32'(statuses_q);
      12'h024: value = jobs_q;
      12'h028: value = failed_q;
      12'h02c: value = {31'b0, Engines > 1};
      default: value = '0;
    endcase
  end

  always_ff @(posedge clk_i) begin
    clear_o <= reset_i || (awready_o && awaddr_i == Control && wstrb_i[0] && wdata_i[0]);
    if (reset_i) begin
      {awready_o, bvalid_o, rvalid_o, rdata_o, scratch_q} <= '0;
    end else begin
      // AXI keeps both valid signals up until this answers them.
      awready_o <= awvalid_i && wvalid_i && !awready_o && !bvalid_o;
      bvalid_o <= awready_o || (bvalid_o && !bready_i);
      rvalid_o <= rvalid_o ? !rready_i : arvalid_i;
      if (arvalid_i && arready_o) rdata_o <= value;
      for (int i = 0; i < 4; i++) begin
        if (awready_o && awaddr_i == Scratch && wstrb_i[i]) scratch_q[8*i+:8] <= wdata_i[8*i+:8];
      end
    end

    if (clear_o) begin
      {jobs_q, failed_q, statuses_q} <= '0;
    end else if (replied_i) begin
      jobs_q <= jobs_q + 32'd1;
      if (status_i != picnic_pkg::Done) begin
        failed_q <= failed_q + 32'd1;
        statuses_q <= statuses_q | (8'd1 << status_i);
      end
    end
  end
endmodule
