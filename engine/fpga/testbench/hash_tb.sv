// A message that fills its last block but for the padding, and one that needs a block for the
// padding alone. Each has a new message in every period, and waits for one more than it needs.
module hash_tb (input logic clk_i, output logic passed_o);
  localparam int Periods = 3;

  logic                         clear, unused_compute;
  logic [picnic_pkg::Steps-1:0] step;
  int                           period;
  reference_pkg::noise_t        noise;

  periods_tb u_periods (clk_i, clear, step, unused_compute, period, noise, passed_o);

  for (genvar spare = 0; spare < 2; spare++) begin : g_length
    localparam int Bits = (picnic_pkg::Steps + 1) * picnic_pkg::RateBits - 8 * spare;
    logic [picnic_pkg::DigestBits-1:0] digest;

    picnic_hash #(Bits, Periods) u_hash (
      .clk_i, .clear_i(clear), .step_i(step), .message_i(Bits'({3{noise}})), .digest_o(digest)
    );

    always @(posedge clk_i) if (step[0] && period >= Periods) begin
      automatic reference_pkg::noise_t given = reference_pkg::noise(period - Periods);
      if (digest != picnic_pkg::DigestBits'(reference_pkg::shake(reference_pkg::message_t'({3{given}}), Bits)))
        $fatal(1, "%0d bits, period %0d", Bits, period);
    end
  end
endmodule
