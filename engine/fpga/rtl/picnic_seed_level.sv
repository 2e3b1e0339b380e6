// One level of the tree of party seeds (specification, section 7.3.1), in one period.
//
// parents_i and repetition_i are read at step 0. The outputs are there at the next step 0.
// clear_i acts a cycle late.
module picnic_seed_level #(
  parameter  int Depth    = 0,
  localparam int Nodes    = 1 << Depth,
  localparam int Steps    = picnic_pkg::Steps,
  localparam int SeedBits = picnic_pkg::SeedBits
) (
  input  logic                            clk_i,
  input  logic                            clear_i,
  input  logic [Steps-1:0]                step_i,
  input  logic [picnic_pkg::SaltBits-1:0] salt_i,
  input  logic [15:0]                     repetition_i,
  input  logic [Nodes*SeedBits-1:0]       parents_i,
  output logic [15:0]                     repetition_o,
  output logic [2*Nodes*SeedBits-1:0]     children_o
);
  localparam int Own = Nodes < Steps ? Nodes : Steps;
  localparam int PairBits = 2 * SeedBits;

  logic [Nodes*SeedBits-1:0] parents_q;
  logic                      clear;

  picnic_repeater u_clear (.clk_i, .signal_i(clear_i), .signal_o(clear));

  always_ff @(posedge clk_i) begin
    if (clear) {repetition_o, parents_q} <= '0;
    else if (step_i[0]) {repetition_o, parents_q} <= {repetition_i, parents_i};
  end

  for (genvar first = 0; first < Nodes; first += Own) begin : g_core
    logic [15:0]                     node, repetition;
    logic [SeedBits-1:0]             parent;
    logic [picnic_pkg::RateBits-1:0] block;
    logic [1599:0]                   state;

    always_comb begin
      node = 16'(Nodes - 1 + first);
      repetition = repetition_i;
      parent = parents_i[first*SeedBits+:SeedBits];
      for (int step = 1; step < Own; step++) begin
        if (step_i[step]) begin
          node = 16'(Nodes - 1 + first + step);
          repetition = repetition_o;
          parent = parents_q[(first+step)*SeedBits+:SeedBits];
        end
      end
    end

    picnic_pad #(8 + SeedBits + picnic_pkg::SaltBits + 32) u_pad (
      .message_i({node, repetition, salt_i, parent, 8'h01}), .blocks_o(block)
    );
    picnic_keccak u_keccak (
      .clk_i, .clear_i, .start_i(|step_i[Own-1:0]), .state_i(1600'(block)), .state_o(state)
    );

    // Each pair is saved as the next node is loaded, and the last stays in the core.
    for (genvar step = 1; step < Own; step++) begin : g_saved
      logic [PairBits-1:0] pair_q;
      always_ff @(posedge clk_i) begin
        if (clear) pair_q <= '0;
        else if (step_i[step]) pair_q <= state[PairBits-1:0];
      end
      assign children_o[(first+step-1)*PairBits+:PairBits] = pair_q;
    end
    assign children_o[(first+Own-1)*PairBits+:PairBits] = state[PairBits-1:0];

    logic unused;
    assign unused = ^{state[1599:PairBits], parents_q[first*SeedBits+:SeedBits], step_i};
  end
endmodule
