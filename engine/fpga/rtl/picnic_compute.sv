// The merged Compute phase of one Picnic3 repetition (Liu et al., "Mask Is All You Need",
// section 5): 16 parties, with all four LowMC rounds side by side.
//
//   cycle 1 (start_i)  add up the parties' mask shares and helper bits
//   cycle 2            the eight matrices, the auxiliary bits and every party's messages
//
// The inputs must hold for both cycles. done_o is high for one cycle after them, and the outputs
// stay until the next result. clear_i zeroes every register a cycle late, and serves as the reset.
//
// Bit i of a string is bit i of its vector. A string of gates has the rounds in order, and a vector
// of parties has party 0 lowest. S-box m has the inputs c, b, a and the gates ab, bc, ca at bits
// 3m, 3m + 1 and 3m + 2.
module picnic_compute #(
  localparam int BlockBits = picnic_pkg::BlockBits,
  localparam int Gates     = picnic_pkg::Gates,
  localparam int Parties   = picnic_pkg::Parties
) (
  input  logic clk_i,
  input  logic clear_i,
  input  logic start_i,

  input  logic [BlockBits-1:0]         key_i,
  // What enters the S-boxes while the key encrypts the public plaintext.
  input  logic [Gates-1:0]             sbox_inputs_i,
  input  logic [Parties*Gates-1:0]     mask_shares_i,
  // The auxiliary bits replace the last party's.
  input  logic [(Parties-1)*Gates-1:0] helpers_i,

  output logic                     done_o,
  output logic [BlockBits-1:0]     masked_key_o,
  output logic [Gates-1:0]         aux_o,
  output logic [Parties*Gates-1:0] messages_o
);
  localparam logic [Gates-1:0] AtC = {(Gates / 3){3'b001}};
  localparam logic [Gates-1:0] AtB = {(Gates / 3){3'b010}};
  localparam logic [Gates-1:0] AtA = {(Gates / 3){3'b100}};

  // Each gate's left input: a, b, c.
  function automatic logic [Gates-1:0] left(input logic [Gates-1:0] inputs);
    left = (AtC & (inputs >> 2)) | (AtB & inputs) | (AtA & (inputs << 2));
  endfunction

  // Each gate's right input: b, c, a.
  function automatic logic [Gates-1:0] right(input logic [Gates-1:0] inputs);
    right = (AtC & (inputs >> 1)) | (AtB & (inputs << 1)) | (AtA & inputs);
  endfunction

  logic             summed_q;
  logic [Gates-1:0] masks_d, masks_q, helper_sum_d, helper_sum_q;

  picnic_parity #(Parties, Gates) u_masks (.shares_i(mask_shares_i), .sum_o(masks_d));
  picnic_parity #(Parties - 1, Gates) u_helpers (.shares_i(helpers_i), .sum_o(helper_sum_d));

  logic [Gates-1:0]         output_masks, nonlinear, gate_masks, masked_inputs, aux_d;
  logic [BlockBits-1:0]     key_mask;
  logic [Parties*Gates-1:0] helpers, messages_d;

  picnic_linear u_linear (.masks_i(masks_q), .output_masks_o(output_masks), .key_mask_o(key_mask));
  picnic_xor #(2, Gates) u_masked (.terms_i({sbox_inputs_i, masks_q}), .sum_o(masked_inputs));

  // The S-box gives a + b + c + ab, a + b + ca and a + bc. Without its linear terms, an output's
  // mask is that of its gate.
  assign nonlinear = output_masks ^ masks_q ^ (~AtA & (masks_q >> 1)) ^ (AtC & (masks_q >> 2));
  assign gate_masks = (AtC & nonlinear) | (AtB & (nonlinear >> 1)) | (AtA & (nonlinear << 1));
  assign aux_d = (left(masks_q) & right(masks_q)) ^ gate_masks ^ helper_sum_q;
  assign helpers = {aux_d, helpers_i};

  for (genvar party = 0; party < Parties; party++) begin : g_party
    logic [Gates-1:0] shares;
    assign shares = mask_shares_i[party*Gates+:Gates];
    assign messages_d[party*Gates+:Gates] = helpers[party*Gates+:Gates]
        ^ (left(masked_inputs) & right(shares)) ^ (right(masked_inputs) & left(shares));
  end

  logic clear_sums, clear_results;
  picnic_repeater u_clear_sums (.clk_i, .signal_i(clear_i), .signal_o(clear_sums));
  picnic_repeater u_clear_results (.clk_i, .signal_i(clear_i), .signal_o(clear_results));

  always_ff @(posedge clk_i) begin
    if (clear_sums) begin
      {summed_q, done_o} <= '0;
      {masks_q, helper_sum_q} <= '0;
    end else begin
      {summed_q, done_o} <= {start_i, summed_q};
      if (start_i) {masks_q, helper_sum_q} <= {masks_d, helper_sum_d};
    end

    if (clear_results) {masked_key_o, aux_o} <= '0;
    else if (summed_q) {masked_key_o, aux_o} <= {key_i ^ key_mask, aux_d};
  end

  for (genvar party = 0; party < Parties; party++) begin : g_messages
    logic clear;
    picnic_repeater u_clear (.clk_i, .signal_i(clear_i), .signal_o(clear));
    always_ff @(posedge clk_i) begin
      if (clear) messages_o[party*Gates+:Gates] <= '0;
      else if (summed_q) messages_o[party*Gates+:Gates] <= messages_d[party*Gates+:Gates];
    end
  end
endmodule
