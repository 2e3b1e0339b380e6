// Under seeded stalls on both sides, each repetition leaves a fixed number of periods after it came,
// and no step cuts a permutation or the Compute phase short.
module sequencer_tb (input logic clk_i, output logic passed_o);
  localparam int Stages = 3;
  localparam int Count = 60;
  localparam int Steps = picnic_pkg::Steps;

  int               cycle = 0, period = 0, taken_count = 0, done_count = 0;
  int               last_step = -100, computed = -100, taken_in[Count];
  logic             offer = 0, room = 0, taken, done, compute;
  logic [Steps-1:0] step, expected = 1;

  picnic_sequencer #(Stages) u_sequencer (
    .clk_i, .clear_i(cycle == 0), .offer_i(offer), .taken_o(taken), .room_i(room), .done_o(done),
    .step_o(step), .compute_o(compute)
  );
  assign passed_o = done_count == Count;

  always @(posedge clk_i) if (!passed_o) begin
    cycle <= cycle + 1;
    offer <= taken_count < Count && !taken && (offer || reference_pkg::chance(2 * cycle, 2));
    room <= !done && (room || reference_pkg::chance(2 * cycle + 1, 2));
    if (cycle > 0) begin
      if (taken && !(offer && step[0]) || done && !(room && step[0])) $fatal(1, "a bad handshake");
      if (taken) {taken_in[taken_count], taken_count} <= {period, taken_count + 32'd1};
      if (done && taken_in[done_count] + Stages != period) $fatal(1, "repetition %0d", done_count);
      if (done) done_count <= done_count + 1;
      if (compute && cycle - last_step != 25) $fatal(1, "Compute does not follow the tapes");
      if (compute) computed <= cycle;
      if (step != '0) begin
        if (step != expected || cycle - last_step < 25) $fatal(1, "a step is early");
        if (step[picnic_pkg::TapeSteps] && cycle - computed != 2) $fatal(1, "no time for Compute");
        {last_step, expected} <= {cycle, expected[Steps-2:0], expected[Steps-1]};
        if (step[0]) period <= period + 1;
      end
    end
  end
endmodule
