// SHAKE's padding of a message of whole bytes (FIPS 202, sections 5.1 and 6.2). Only wires.
module picnic_pad #(
  parameter  int Bits       = 8,
  localparam int PaddedBits = (Bits / picnic_pkg::RateBits + 1) * picnic_pkg::RateBits
) (
  input  logic [Bits-1:0]       message_i,
  output logic [PaddedBits-1:0] blocks_o
);
  assign blocks_o = {1'b1, (PaddedBits - Bits - 1)'(5'h1f), message_i};
endmodule
