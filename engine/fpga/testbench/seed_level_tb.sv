// The widest level of the tree, whose cores each take several nodes, against section 7.3.1.
module seed_level_tb (input logic clk_i, output logic passed_o);
  localparam int Seed = picnic_pkg::SeedBits;
  localparam logic [255:0] Salt = {8{32'h0123_4567}} << 3;

  logic                         clear, unused_compute;
  logic [picnic_pkg::Steps-1:0] step;
  int                           period;
  reference_pkg::noise_t        noise, given;
  logic [15:0]                  repetition;
  logic [16*Seed-1:0]           children;

  periods_tb u_periods (clk_i, clear, step, unused_compute, period, noise, passed_o);
  picnic_seed_level #(3) u_level (
    .clk_i, .clear_i(clear), .step_i(step), .salt_i(Salt), .repetition_i(noise[31:16]),
    .parents_i(noise[8*Seed-1:0]), .repetition_o(repetition), .children_o(children)
  );

  always @(posedge clk_i) if (step[0]) begin
    given <= noise;
    if (period > 0 && repetition != given[31:16]) $fatal(1, "the repetition");
    for (int i = 0; period > 0 && i < 8; i++) begin
      if (children[2*Seed*i+:2*Seed] != (2 * Seed)'(reference_pkg::shake(
          reference_pkg::message_t'({16'(7 + i), given[31:16], Salt, given[Seed*i+:Seed], 8'h01}), Seed + 296)))
        $fatal(1, "node %0d", 7 + i);
    end
  end
endmodule
