// Against the bitwise model, with gaps and restarts. The first value is zlib's for 16 zero bytes.
module crc_tb (input logic clk_i, output logic passed_o);
  int           cycle = 0;
  logic         valid = 1;
  logic [127:0] data = '0;
  logic [31:0]  crc, expected;

  picnic_crc u_crc (.clk_i, .clear_i(cycle % 50 == 0), .valid_i(valid), .data_i(data), .crc_o(crc));
  assign passed_o = cycle == 500;

  always @(posedge clk_i) if (!passed_o) begin
    cycle <= cycle + 1;
    if (cycle == 2 && crc != 32'hecbb_4b55) $fatal(1, "16 zero bytes");
    if (cycle > 0 && crc != expected) $fatal(1, "cycle %0d", cycle);
    if (cycle > 0) {valid, data} <= 129'(reference_pkg::noise(cycle));
    expected <= cycle % 50 == 0 ? 0 : valid ? reference_pkg::crc32(expected, data) : expected;
  end
endmodule
