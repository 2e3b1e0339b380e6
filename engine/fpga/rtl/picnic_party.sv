// One party's random tape, and then its commitment (specification, section 7.1, steps 4b and 4d).
//
// seed_i and repetition_i are read at step 0. The tape is there from the end of the tape's last
// permutation to the next step, which reads aux_i. The commitment is there at the next step 0.
// clear_i acts a cycle late.
module picnic_party #(
  parameter  int Index    = 0,
  localparam int Steps    = picnic_pkg::Steps,
  localparam int SeedBits = picnic_pkg::SeedBits,
  localparam int Gates    = picnic_pkg::Gates,
  localparam int AuxBits  = 8 * picnic_pkg::GateBytes
) (
  input  logic                            clk_i,
  input  logic                            clear_i,
  input  logic [Steps-1:0]                step_i,
  // Without the prefix a commitment is the start of the tape, and signatures reveal the key. That
  // mode is for the specification's known answers alone.
  input  logic                            prefix_i,
  input  logic [picnic_pkg::SaltBits-1:0] salt_i,
  input  logic [15:0]                     repetition_i,
  input  logic [SeedBits-1:0]             seed_i,
  // A byte string, to which only the last party commits. It must hold until the next step 0.
  input  logic [AuxBits-1:0]              aux_i,

  output logic [Gates-1:0]                  mask_shares_o,
  output logic [Gates-1:0]                  helpers_o,
  output logic [picnic_pkg::DigestBits-1:0] commitment_o
);
  localparam int Rate = picnic_pkg::RateBits;
  localparam int N = picnic_pkg::BlockBits;
  localparam int TapeSteps = picnic_pkg::TapeSteps;
  localparam bit IsLast = Index == picnic_pkg::Parties - 1;
  localparam int SuffixBits = picnic_pkg::SaltBits + 32;
  localparam int OpeningBits = SeedBits + (IsLast ? AuxBits : 0) + SuffixBits;
  localparam int CommitSteps = OpeningBits / Rate + 1;

  logic [15:0]                 repetition_q;
  logic [SeedBits-1:0]         seed_q;
  logic [OpeningBits-1:0]      opening;
  logic [Rate-1:0]             tape_block;
  logic [CommitSteps*Rate-1:0] prefixed, bare, commit_blocks;
  logic [1599:0]               absorbed, state;
  logic                        clear;

  picnic_repeater u_clear (.clk_i, .signal_i(clear_i), .signal_o(clear));

  always_ff @(posedge clk_i) begin
    if (clear) {repetition_q, seed_q} <= '0;
    else if (step_i[0]) {repetition_q, seed_q} <= {repetition_i, seed_i};
  end

  if (IsLast) begin : g_with_aux
    assign opening = {16'(Index), repetition_q, salt_i, aux_i, seed_q};
  end else begin : g_without_aux
    assign opening = {16'(Index), repetition_q, salt_i, seed_q};
  end

  picnic_pad #(SeedBits + SuffixBits) u_tape_pad (
    .message_i({16'(Index), repetition_i, salt_i, seed_i}), .blocks_o(tape_block)
  );
  picnic_pad #(8 + OpeningBits) u_prefixed_pad (.message_i({opening, 8'h00}), .blocks_o(prefixed));
  picnic_pad #(OpeningBits) u_bare_pad (.message_i(opening), .blocks_o(bare));
  assign commit_blocks = prefix_i ? prefixed : bare;

  always_comb begin
    absorbed = 1600'(tape_block);
    for (int step = 1; step < TapeSteps; step++) if (step_i[step]) absorbed = state;
    if (step_i[TapeSteps]) absorbed = 1600'(commit_blocks[0+:Rate]);
    for (int block = 1; block < CommitSteps; block++) begin
      if (step_i[TapeSteps+block]) absorbed = state ^ 1600'(commit_blocks[block*Rate+:Rate]);
    end
  end

  picnic_keccak u_keccak (
    .clk_i, .clear_i, .start_i(|step_i[TapeSteps+CommitSteps-1:0]), .state_i(absorbed),
    .state_o(state)
  );
  assign commitment_o = state[picnic_pkg::DigestBits-1:0];

  // The core's state is the register of the tape's last block.
  logic [TapeSteps*Rate-1:0] squeezed;
  logic [2*Gates-1:0]        tape;

  for (genvar step = 1; step < TapeSteps; step++) begin : g_saved
    logic [Rate-1:0] block_q;
    always_ff @(posedge clk_i) begin
      if (clear) block_q <= '0;
      else if (step_i[step]) block_q <= state[Rate-1:0];
    end
    assign squeezed[(step-1)*Rate+:Rate] = block_q;
  end
  assign squeezed[(TapeSteps-1)*Rate+:Rate] = state[Rate-1:0];

  picnic_bit_order #(N) u_tape_bits (.string_i(squeezed[2*Gates-1:0]), .string_o(tape));
  for (genvar round = 0; round < 4; round++) begin : g_round
    assign {helpers_o[round*N+:N], mask_shares_o[round*N+:N]} = tape[2*round*N+:2*N];
  end

  logic unused;
  assign unused = ^{aux_i, squeezed[TapeSteps*Rate-1:2*Gates], state[1599:Rate], step_i};
endmodule
