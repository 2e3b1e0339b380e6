// The steps of a full pipeline, for the testbenches of its stages. `period_o` counts from 0, and
// rises after each step 0. `noise_o` is that period's input in step 0, and other bits at other times.
module periods_tb #(parameter int Count = 8) (
  input  logic                         clk_i,
  output logic                         clear_o,
  output logic [picnic_pkg::Steps-1:0] step_o,
  output logic                         compute_o,
  output int                           period_o,
  output reference_pkg::noise_t        noise_o,
  output logic                         ended_o
);
  logic unused_taken, unused_done;
  logic started = 0;
  int   period = 0;

  picnic_sequencer u_sequencer (
    .clk_i, .clear_i(clear_o), .offer_i(1'b1), .taken_o(unused_taken), .room_i(1'b1),
    .done_o(unused_done), .step_o, .compute_o
  );
  assign clear_o = !started || ended_o;
  assign period_o = period;
  assign ended_o = period == Count;

  reference_pkg::noise_t noise_q = '0;
  assign noise_o = step_o[0] ? noise_q : ~noise_q;

  always @(posedge clk_i) begin
    started <= 1;
    if (!started) noise_q <= reference_pkg::noise(0);
    if (started && step_o[0]) {period, noise_q} <= {period + 32'd1, reference_pkg::noise(period + 1)};
  end
endmodule
