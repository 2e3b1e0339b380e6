// Under seeded stalls that both fill and drain it, the queue keeps order, and its memory holds only
// what waits. A reset while it is full leaves nothing.
module fifo_tb (input logic clk_i, output logic passed_o);
  localparam int ResetAt = 1090;

  int          cycle = 0, fulls = 0;
  logic        valid_in = 0, ready_out = 0, ready_in, valid_out, wiping, reset;
  logic [15:0] next_in = 1, next_out = 1, data_out;

  assign reset = cycle == 0 || cycle == ResetAt;
  picnic_fifo #(16, 3) u_fifo (
    .clk_i, .reset_i(reset), .wiping_o(wiping), .valid_i(valid_in), .data_i(next_in),
    .ready_o(ready_in), .valid_o(valid_out), .data_o(data_out), .ready_i(ready_out)
  );
  assign passed_o = cycle == 3000;

  always @(posedge clk_i) if (!passed_o) begin
    automatic int eagerness = cycle / 100 % 2 == 0 ? 90 : 20;
    cycle <= cycle + 1;
    valid_in <= (valid_in && !ready_in) || reference_pkg::chance(2 * cycle, eagerness);
    ready_out <= reference_pkg::chance(2 * cycle + 1, 110 - eagerness);
    if (valid_in && ready_in) next_in <= next_in + 1;
    if (reset) begin
      if (cycle > 0 && next_in - next_out < 6) $fatal(1, "the reset has nothing to wipe");
      next_out <= next_in;
    end else if (wiping) begin
      if (valid_out || ready_in) $fatal(1, "in use while wiping");
    end else begin
      if (valid_out && data_out != next_out) $fatal(1, "%0d came for %0d", data_out, next_out);
      if (data_out != 0 && data_out < next_out) $fatal(1, "%0d was kept", data_out);
      if (valid_out && ready_out) next_out <= next_out + 1;
      if (!ready_in) fulls <= fulls + 1;
      for (int i = 0; i < 8; i++) begin
        if (u_fifo.memory[i] != 0 && u_fifo.memory[i] < next_out) $fatal(1, "%0d was kept", u_fifo.memory[i]);
      end
    end
    if (cycle == 2999 && (fulls < 100 || next_out < 400)) $fatal(1, "too little happened");
  end
endmodule
