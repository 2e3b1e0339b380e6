// Hashes one long message in every period, on a chain of cores that each absorb a period's worth of
// blocks and hand the state on.
//
// message_i is read at step 0. Its digest is there at step 0, Periods periods later.
// clear_i acts a cycle late.
module picnic_hash #(
  parameter  int Bits       = 8,
  // At least the number of cores.
  parameter  int Periods    = 1,
  localparam int Steps      = picnic_pkg::Steps,
  localparam int DigestBits = picnic_pkg::DigestBits
) (
  input  logic                  clk_i,
  input  logic                  clear_i,
  input  logic [Steps-1:0]      step_i,
  input  logic [Bits-1:0]       message_i,
  output logic [DigestBits-1:0] digest_o
);
  localparam int Rate = picnic_pkg::RateBits;
  localparam int Blocks = Bits / Rate + 1;
  localparam int Cores = (Blocks + Steps - 1) / Steps;

  logic [Blocks*Rate-1:0] padded;
  picnic_pad #(Bits) u_pad (.message_i, .blocks_o(padded));

  for (genvar core = 0; core < Cores; core++) begin : g_core
    localparam int Left = Blocks - core * Steps;
    localparam int Own = Left < Steps ? Left : Steps;
    logic [Left*Rate-1:0] arriving, blocks_q;
    logic [1599:0]        handed, absorbed, state;

    if (core == 0) begin : g_first
      assign handed = '0;
      assign arriving = padded;
    end else begin : g_later
      assign handed = g_core[core-1].state;
      assign arriving = g_core[core-1].blocks_q[Steps*Rate+:Left*Rate];
    end

    for (genvar block = 0; block < Left; block++) begin : g_block
      logic clear;
      picnic_repeater u_clear (.clk_i, .signal_i(clear_i), .signal_o(clear));
      always_ff @(posedge clk_i) begin
        if (clear) blocks_q[block*Rate+:Rate] <= '0;
        else if (step_i[0]) blocks_q[block*Rate+:Rate] <= arriving[block*Rate+:Rate];
      end
    end

    always_comb begin
      absorbed = handed ^ 1600'(arriving[0+:Rate]);
      for (int step = 1; step < Own; step++) begin
        if (step_i[step]) absorbed = state ^ 1600'(blocks_q[step*Rate+:Rate]);
      end
    end

    picnic_keccak u_keccak (
      .clk_i, .clear_i, .start_i(|step_i[Own-1:0]), .state_i(absorbed), .state_o(state)
    );

    // The first block is absorbed as it arrives, and the last core's capacity goes nowhere.
    logic unused;
    assign unused = ^{blocks_q[0+:Rate], state};
  end

  for (genvar period = Cores; period <= Periods; period++) begin : g_wait
    logic [DigestBits-1:0] digest;
    if (period == Cores) begin : g_fresh
      assign digest = g_core[Cores-1].state[DigestBits-1:0];
    end else begin : g_held
      logic clear;
      picnic_repeater u_clear (.clk_i, .signal_i(clear_i), .signal_o(clear));
      always_ff @(posedge clk_i) begin
        if (clear) digest <= '0;
        else if (step_i[0]) digest <= g_wait[period-1].digest;
      end
    end
  end
  assign digest_o = g_wait[Periods].digest;
endmodule
