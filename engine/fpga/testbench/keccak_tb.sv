// The core against the model, and the model against published values.
module keccak_tb (input logic clk_i, output logic passed_o);
  localparam int Trials = 20;
  // The result must be there after 25 cycles, and stay.
  localparam int Interval = 30;

  int            cycle = 0;
  logic [1599:0] given = '0, state;

  picnic_keccak u_core (
    .clk_i, .clear_i(cycle == 0 || cycle == Trials * Interval + 9),
    .start_i(cycle % Interval == 2), .state_i(given), .state_o(state)
  );
  assign passed_o = cycle > (Trials + 1) * Interval;

  always @(posedge clk_i) if (!passed_o) begin
    cycle <= cycle + 1;
    if (cycle == 0 && 64'(reference_pkg::shake(reference_pkg::message_t'(0), 0))
        != (picnic_pkg::Level == 1 ? 64'h7d82_8fe8_a42b_9c7f : 64'h138d_a80b_2bdd_b946))
      $fatal(1, "the model misses the SHAKE of the empty string");
    if (cycle == 27 && state[63:0] != 64'hf125_8f79_40e1_dde7) $fatal(1, "the zero state");
    if (cycle % Interval >= 27 && state != (cycle < Trials * Interval ? reference_pkg::permuted(given) : '0))
      $fatal(1, "trial %0d", cycle / Interval);
    if (cycle % Interval == Interval - 1) given <= 1600'(reference_pkg::noise(cycle));
  end
endmodule
