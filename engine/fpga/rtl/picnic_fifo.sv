// A queue in block RAM that keeps nothing it has passed on.
//
// Reading an entry zeroes it. Block RAM has no reset, so after reset_i the read port walks the
// whole memory, and the queue takes nothing until it has.
module picnic_fifo #(
  parameter int Width       = 8,
  parameter int AddressBits = 4
) (
  input  logic clk_i,
  input  logic reset_i,
  output logic wiping_o,

  input  logic             valid_i,
  input  logic [Width-1:0] data_i,
  output logic             ready_o,

  output logic             valid_o,
  output logic [Width-1:0] data_o,
  input  logic             ready_i
);
  // The ports meet at one address only while the queue is empty, when what is read is not used.
  (* no_rw_check *) logic [Width-1:0] memory[1<<AddressBits];

  // The top bit tells full from empty.
  logic [AddressBits:0] write_q, read_q;
  logic                 push, advance, pop;

  assign ready_o = !reset_i && !wiping_o && (write_q ^ read_q) != {1'b1, AddressBits'(0)};
  assign push = valid_i && ready_o;
  assign advance = !valid_o || ready_i;
  assign pop = advance && write_q != read_q;

  always_ff @(posedge clk_i) begin
    if (push) memory[write_q[AddressBits-1:0]] <= data_i;
  end

  always_ff @(posedge clk_i) begin
    if (advance) begin
      data_o <= memory[read_q[AddressBits-1:0]];
      if (pop) memory[read_q[AddressBits-1:0]] <= '0;
    end
  end

  always_ff @(posedge clk_i) begin
    if (reset_i) begin
      // A full queue, whose entries are read and not passed on.
      write_q <= {1'b1, AddressBits'(0)};
      read_q <= '0;
      wiping_o <= 1'b1;
      valid_o <= 1'b0;
    end else begin
      if (push) write_q <= write_q + 1'b1;
      if (pop) read_q <= read_q + 1'b1;
      if (write_q == read_q) wiping_o <= 1'b0;
      if (advance) valid_o <= pop && !wiping_o;
    end
  end
endmodule
