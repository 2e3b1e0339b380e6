// Whole repetitions (specification, section 7.1, step 4): from an initial seed to Ch and Cv.
//
// A pipeline that takes one repetition a period. Four stages grow the party seeds, one makes the
// tapes, the Compute phase and the commitments, and the rest hash.
//
// clear_i zeroes every register, three cycles late, through a tree whose leaves are in the
// blocks. All its paths are equally long, or a cleared block could take a secret from its neighbour.
module picnic_engine #(
  localparam int SeedBits   = picnic_pkg::SeedBits,
  localparam int DigestBits = picnic_pkg::DigestBits,
  localparam int BlockBytes = picnic_pkg::BlockBytes,
  localparam int GateBytes  = picnic_pkg::GateBytes
) (
  input  logic clk_i,
  input  logic clear_i,

  // Byte strings that hold for a whole job.
  input  logic                            prefix_i,
  input  logic [picnic_pkg::SaltBits-1:0] salt_i,
  input  logic [8*BlockBytes-1:0]         key_i,
  input  logic [8*GateBytes-1:0]          sbox_inputs_i,

  // A repetition stays on offer until the cycle of taken_o.
  input  logic                offer_i,
  input  logic [15:0]         repetition_i,
  input  logic [SeedBits-1:0] seed_i,
  output logic                taken_o,

  // Once there is room, it stays until the cycle of done_o, in which result_o is Ch and then Cv.
  input  logic                    room_i,
  output logic                    done_o,
  output logic [2*DigestBits-1:0] result_o
);
  localparam int N = picnic_pkg::BlockBits;
  localparam int Gates = picnic_pkg::Gates;
  localparam int Parties = picnic_pkg::Parties;
  localparam int Steps = picnic_pkg::Steps;
  localparam int TreeDepth = $clog2(Parties);
  localparam int ViewBits = 8 * (BlockBytes + Parties * GateBytes);
  localparam int HashPeriods = (ViewBits / picnic_pkg::RateBits + Steps) / Steps;

  logic clear_root, clear_seeds, clear_parties, clear_compute, clear_hashes, clear_sequencer;

  picnic_repeater u_clear_root (.clk_i, .signal_i(clear_i), .signal_o(clear_root));
  picnic_repeater u_clear_seeds (.clk_i, .signal_i(clear_root), .signal_o(clear_seeds));
  picnic_repeater u_clear_parties (.clk_i, .signal_i(clear_root), .signal_o(clear_parties));
  picnic_repeater u_clear_compute (.clk_i, .signal_i(clear_root), .signal_o(clear_compute));
  picnic_repeater u_clear_hashes (.clk_i, .signal_i(clear_root), .signal_o(clear_hashes));
  picnic_repeater u_clear_sequencer (.clk_i, .signal_i(clear_seeds), .signal_o(clear_sequencer));

  logic [Steps-1:0] step;
  logic             compute;

  picnic_sequencer #(TreeDepth + 1 + HashPeriods) u_sequencer (
    .clk_i, .clear_i(clear_sequencer), .offer_i, .taken_o, .room_i, .done_o, .step_o(step),
    .compute_o(compute)
  );

  for (genvar depth = 0; depth <= TreeDepth; depth++) begin : g_tree
    logic [15:0]                 repetition;
    logic [(SeedBits<<depth)-1:0] seeds;
    if (depth == 0) begin : g_root
      assign {repetition, seeds} = {repetition_i, seed_i};
    end else begin : g_level
      picnic_seed_level #(depth - 1) u_level (
        .clk_i, .clear_i(clear_seeds), .step_i(step), .salt_i,
        .repetition_i(g_tree[depth-1].repetition), .parents_i(g_tree[depth-1].seeds),
        .repetition_o(repetition), .children_o(seeds)
      );
    end
  end

  logic [8*BlockBytes-1:0]       key;
  logic [8*GateBytes-1:0]        sbox_inputs, aux_bytes;
  logic [N-1:0]                  masked_key;
  logic [Gates-1:0]              aux;
  logic [Parties*Gates-1:0]      mask_shares, helpers, messages;
  logic [Parties*DigestBits-1:0] commitments;
  logic [ViewBits-1:0]           views;
  logic                          computed;

  for (genvar party = 0; party < Parties; party++) begin : g_party
    picnic_party #(party) u_party (
      .clk_i, .clear_i(clear_parties), .step_i(step), .prefix_i, .salt_i, .aux_i(aux_bytes),
      .repetition_i(g_tree[TreeDepth].repetition),
      .seed_i(g_tree[TreeDepth].seeds[party*SeedBits+:SeedBits]),
      .mask_shares_o(mask_shares[party*Gates+:Gates]), .helpers_o(helpers[party*Gates+:Gates]),
      .commitment_o(commitments[party*DigestBits+:DigestBits])
    );
    picnic_bit_order #(GateBytes) u_message_bytes (
      .string_i((8 * GateBytes)'(messages[party*Gates+:Gates])),
      .string_o(views[8*(BlockBytes+party*GateBytes)+:8*GateBytes])
    );
  end

  picnic_bit_order #(BlockBytes) u_key_bits (.string_i(key_i), .string_o(key));
  picnic_bit_order #(GateBytes) u_sbox_bits (.string_i(sbox_inputs_i), .string_o(sbox_inputs));
  picnic_compute u_compute (
    .clk_i, .clear_i(clear_compute), .start_i(compute),
    .key_i(key[N-1:0]), .sbox_inputs_i(sbox_inputs[Gates-1:0]),
    .mask_shares_i(mask_shares), .helpers_i(helpers[(Parties-1)*Gates-1:0]), .done_o(computed),
    .masked_key_o(masked_key), .aux_o(aux), .messages_o(messages)
  );
  picnic_bit_order #(GateBytes) u_aux_bytes (.string_i((8 * GateBytes)'(aux)), .string_o(aux_bytes));
  picnic_bit_order #(BlockBytes) u_masked_key_bytes (
    .string_i((8 * BlockBytes)'(masked_key)), .string_o(views[0+:8*BlockBytes])
  );

  picnic_hash #(Parties * DigestBits, HashPeriods) u_ch (
    .clk_i, .clear_i(clear_hashes), .step_i(step), .message_i(commitments),
    .digest_o(result_o[0+:DigestBits])
  );
  picnic_hash #(ViewBits, HashPeriods) u_cv (
    .clk_i, .clear_i(clear_hashes), .step_i(step), .message_i(views),
    .digest_o(result_o[DigestBits+:DigestBits])
  );

  // Padding bits, and the helper bits that the auxiliary bits replace.
  logic unused;
  assign unused = ^{key, sbox_inputs, helpers[(Parties-1)*Gates+:Gates], computed};
endmodule
