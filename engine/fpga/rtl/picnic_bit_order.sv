// Between byte strings and Picnic's bit strings, whose first bit is a byte's highest. Only wires.
module picnic_bit_order #(
  parameter int Bytes = 1
) (
  input  logic [8*Bytes-1:0] string_i,
  output logic [8*Bytes-1:0] string_o
);
  logic [8*Bytes-1:0] bits, pairs;

  assign bits = ((string_i & {Bytes{8'h55}}) << 1) | ((string_i >> 1) & {Bytes{8'h55}});
  assign pairs = ((bits & {Bytes{8'h33}}) << 2) | ((bits >> 2) & {Bytes{8'h33}});
  assign string_o = ((pairs & {Bytes{8'h0f}}) << 4) | ((pairs >> 4) & {Bytes{8'h0f}});
endmodule
