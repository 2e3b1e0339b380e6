// Seeded reads and writes, with each AXI4-Lite channel stalled on its own, against a model of the map.
module registers_tb (input logic clk_i, output logic passed_o);
  int          cycle = 0, reads = 0, writes = 0, responses = 0, clears = 0;
  logic        awvalid = 0, wvalid = 0, bready = 0, arvalid = 0, rready = 0, replied = 0;
  logic        awready, wready, bvalid, arready, rvalid, clear, clearing = 1, wiping = 0, busy = 0;
  logic [11:0] awaddr = 0, araddr = 0;
  logic [3:0]  wstrb = 0;
  logic [2:0]  status = 0;
  logic [31:0] wdata = 0, rdata, expected, scratch = 0, jobs = 0, failed = 0, statuses = 0;

  picnic_registers #(2, 3) u_registers (
    .clk_i, .reset_i(cycle == 0), .awaddr_i(awaddr), .awvalid_i(awvalid), .awready_o(awready),
    .wdata_i(wdata), .wstrb_i(wstrb), .wvalid_i(wvalid), .wready_o(wready), .bvalid_o(bvalid),
    .bready_i(bready), .araddr_i(araddr), .arvalid_i(arvalid), .arready_o(arready), .rdata_o(rdata),
    .rvalid_o(rvalid), .rready_i(rready), .clear_o(clear), .wiping_i(wiping), .busy_i(busy),
    .replied_i(replied), .status_i(status)
  );
  assign passed_o = reads >= 1000 && responses >= 1000 && clears >= 5;

  always @(posedge clk_i) if (!passed_o) begin
    automatic logic [57:0] dice = 58'(reference_pkg::noise(cycle) >> 64);
    automatic logic writing = awvalid && awready && wvalid && wready;
    cycle <= cycle + 1;
    {bready, rready, replied, wiping, busy, status} <= dice[7:0];
    if (!awvalid || awready) {awvalid, awaddr} <= {dice[8], 6'b0, dice[12:9], 2'b0};
    if (!wvalid || wready) {wvalid, wstrb, wdata} <= dice[49:13];
    if (!arvalid || arready) {arvalid, araddr} <= {dice[50], 3'b0, &dice[57:55], 2'b0, dice[54:51], 2'b0};

    if (cycle > 0) begin
      if (clear != clearing) $fatal(1, "clear");
      clearing <= writing && awaddr == 12'h018 && wstrb[0] && wdata[0];
      if (clear) {clears, jobs, failed, statuses} <= {clears + 32'd1, 96'b0};
      else if (replied && status == 0) jobs <= jobs + 1;
      else if (replied) {jobs, failed, statuses} <= {jobs + 32'd1, failed + 32'd1, statuses | 32'd1 << status};
      for (int i = 0; i < 32; i++) if (writing && awaddr == 12'h014 && wstrb[i/8]) scratch[i] <= wdata[i];

      if (writing) writes <= writes + 1;
      if (bvalid != (writes > responses)) $fatal(1, "a write has no response, or two");
      if (bvalid && bready) responses <= responses + 1;
      if (rvalid && rdata != expected) $fatal(1, "read %h for %h", rdata, expected);
      if (rvalid && rready) reads <= reads + 1;
      if (arvalid && arready) begin
        case (araddr / 4)
          0: expected <= "PNIC";
          1: expected <= 1;
          2: expected <= picnic_pkg::Level;
          3: expected <= 2;
          4: expected <= 3;
          5: expected <= scratch;
          7: expected <= 2 * 32'(busy) + 32'(!wiping && !clear);
          8: expected <= statuses;
          9: expected <= jobs;
          10: expected <= failed;
          11: expected <= 1;
          default: expected <= 0;
        endcase
      end
    end
  end
endmodule
