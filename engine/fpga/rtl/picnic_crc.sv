// The CRC-32 of Ethernet and zlib, over 16 bytes a cycle. crc_o covers the beats since clear_i.
module picnic_crc (
  input  logic         clk_i,
  input  logic         clear_i,
  input  logic         valid_i,
  input  logic [127:0] data_i,
  output logic [31:0]  crc_o
);
  localparam logic [31:0] Polynomial = 32'hedb8_8320;

  // The bits of a beat that reach one bit of the remainder.
  function automatic logic [127:0] taps(input logic [4:0] position);
    logic [31:0] remainder;
    int i;
    remainder = Polynomial;
    taps = '0;
    for (i = 127; i >= 0; i--) begin
      taps[i] = remainder[position];
      remainder = (remainder >> 1) ^ (remainder[0] ? Polynomial : 32'b0);
    end
  endfunction

  logic [31:0] remainder_d, remainder_q;

  for (genvar position = 0; position < 32; position++) begin : g_bit
    localparam logic [127:0] Taps = taps(5'(position));
    assign remainder_d[position] = ^(Taps & (data_i ^ 128'(remainder_q)));
  end

  always_ff @(posedge clk_i) begin
    if (clear_i) remainder_q <= '1;
    else if (valid_i) remainder_q <= remainder_d;
  end
  assign crc_o = ~remainder_q;
endmodule
