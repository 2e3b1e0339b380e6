// The sum of 15 or 16 parties' shares, in three look-up tables for each bit.
module picnic_parity #(
  parameter int Shares = 16,
  parameter int Width  = 1
) (
  input  logic [Shares*Width-1:0] shares_i,
  output logic [Width-1:0]        sum_o
);
  logic [Width-1:0] first, second;

  picnic_xor #(6, Width) u_first (.terms_i(shares_i[0+:6*Width]), .sum_o(first));
  picnic_xor #(6, Width) u_second (.terms_i(shares_i[6*Width+:6*Width]), .sum_o(second));
  picnic_xor #(Shares - 10, Width) u_rest (
    .terms_i({shares_i[Shares*Width-1:12*Width], second, first}),
    .sum_o
  );
endmodule
