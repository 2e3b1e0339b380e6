// Keccak-f[1600] (FIPS 202, section 3), one round a cycle.
//
// start_i loads state_i. The result is there 25 cycles after start_i, and stays until the next.
// clear_i acts a cycle late.
(* keep_hierarchy *)
module picnic_keccak (
  input  logic          clk_i,
  input  logic          clear_i,
  input  logic          start_i,
  input  logic [1599:0] state_i,
  output logic [1599:0] state_o
);
  /* verilator no_inline_module */

  // Algorithm 2.
  function automatic int rho_offset(input int lane);
    int x, y, next_y, t;
    rho_offset = 0;
    x = 1;
    y = 0;
    for (t = 0; t < 24; t++) begin
      if (x + 5 * y == lane) rho_offset = (t + 1) * (t + 2) / 2 % 64;
      next_y = (2 * x + 3 * y) % 5;
      x = y;
      y = next_y;
    end
  endfunction

  logic [4:0]    rounds_left_q;
  logic [7:0]    lfsr_d, lfsr_q;
  logic [63:0]   round_constant;
  logic [63:0]   parity[5], moved[25];
  logic [1599:0] round_result;

  // Algorithm 5, seven bits a round.
  always_comb begin
    lfsr_d = lfsr_q;
    round_constant = '0;
    for (int j = 0; j < 7; j++) begin
      round_constant[(1<<j)-1] = lfsr_d[0];
      lfsr_d = {lfsr_d[6:0], 1'b0} ^ (lfsr_d[7] ? 8'h71 : 8'h00);
    end
  end

  // Theta is pinned to look-up tables, which saves nearly a third of the core.
  for (genvar x = 0; x < 5; x++) begin : g_column
    picnic_xor #(5, 64) u_parity (
      .terms_i({state_o[64*x+:64], state_o[64*(x+5)+:64], state_o[64*(x+10)+:64],
                state_o[64*(x+15)+:64], state_o[64*(x+20)+:64]}),
      .sum_o(parity[x])
    );
  end

  for (genvar lane = 0; lane < 25; lane++) begin : g_lane
    localparam int X = lane % 5;
    localparam int Y = lane / 5;
    localparam int Offset = rho_offset(lane);
    logic [63:0] right, theta;

    assign right = parity[(X+1)%5];
    picnic_xor #(3, 64) u_theta (
      .terms_i({state_o[64*lane+:64], parity[(X+4)%5], right[62:0], right[63]}),
      .sum_o(theta)
    );
    assign moved[Y+5*((2*X+3*Y)%5)] = (theta << Offset) | (theta >> (64 - Offset));
    assign round_result[64*lane+:64] = moved[lane] ^ (lane == 0 ? round_constant : 64'b0)
        ^ (~moved[(X+1)%5+5*Y] & moved[(X+2)%5+5*Y]);
  end

  logic clear;
  picnic_repeater u_clear (.clk_i, .signal_i(clear_i), .signal_o(clear));

  always_ff @(posedge clk_i) begin
    if (clear) begin
      rounds_left_q <= '0;
      lfsr_q <= '0;
      state_o <= '0;
    end else if (start_i) begin
      rounds_left_q <= 5'd24;
      lfsr_q <= 8'd1;
      state_o <= state_i;
    end else if (rounds_left_q != '0) begin
      rounds_left_q <= rounds_left_q - 5'd1;
      lfsr_q <= lfsr_d;
      state_o <= round_result;
    end
  end
endmodule
