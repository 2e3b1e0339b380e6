// The last two parties' tapes and commitments, with and without the prefix, against section 7.1.
module party_tb (input logic clk_i, output logic passed_o);
  localparam int Seed = picnic_pkg::SeedBits;
  localparam int N = picnic_pkg::BlockBits;
  localparam int AuxBits = 8 * picnic_pkg::GateBytes;
  localparam logic [255:0] Salt = {8{32'h89ab_cdef}} >> 5;

  logic                         clear, compute;
  logic [picnic_pkg::Steps-1:0] step;
  int                           period;
  reference_pkg::noise_t        noise;
  logic [Seed-1:0]              seed;
  logic [15:0]                  repetition;
  logic [AuxBits-1:0]           aux;

  periods_tb u_periods (clk_i, clear, step, compute, period, noise, passed_o);
  logic unused;
  assign unused = ^noise;
  always @(posedge clk_i) if (step[0]) {aux, repetition, seed} <= (AuxBits + 16 + Seed)'(noise);

  for (genvar index = 14; index < 16; index++) begin : g_party
    logic [4*N-1:0]    masks, helpers;
    logic [2*Seed-1:0] commitment;

    picnic_party #(index) u_party (
      .clk_i, .clear_i(clear), .step_i(step), .prefix_i(period[0]), .salt_i(Salt),
      .repetition_i(noise[Seed+:16]), .seed_i(noise[Seed-1:0]), .aux_i(aux),
      .mask_shares_o(masks), .helpers_o(helpers), .commitment_o(commitment)
    );

    always @(posedge clk_i) if (compute || step[0] && period > 0) begin
      automatic reference_pkg::message_t message = reference_pkg::message_t'({16'(index), repetition, Salt});
      automatic int bits = 288 + Seed;
      automatic logic [2047:0] hash;
      if (!compute && index == 15) {message, bits} = {message << AuxBits | reference_pkg::message_t'(aux), bits + AuxBits};
      message = message << Seed | reference_pkg::message_t'(seed);
      if (!compute && period[0]) {message, bits} = {message << 8, bits + 32'd8};
      hash = reference_pkg::shake(message, bits);

      if (!compute && commitment != hash[2*Seed-1:0]) $fatal(1, "party %0d's commitment", index);
      for (int gate = 0; compute && gate < 4 * N; gate++) begin
        automatic int at = gate / N * 2 * N + gate % N;
        if ({masks[gate], helpers[gate]} != {hash[at^7], hash[(at+N)^7]}) $fatal(1, "party %0d's tape", index);
      end
    end
  end
endmodule
