// The sum of up to six terms: one look-up table for each bit.
//
// It stays a module through synthesis, which would otherwise undo the sharing of sums.
(* keep_hierarchy *)
module picnic_xor #(
  parameter int Terms = 6,
  parameter int Width = 1
) (
  input  logic [Terms*Width-1:0] terms_i,
  output logic [Width-1:0]       sum_o
);
  if (Width == 1) begin : g_bit
    assign sum_o = ^terms_i;
  end else begin : g_vector
    always_comb begin
      sum_o = '0;
      for (int term = 0; term < Terms; term++) sum_o = sum_o ^ terms_i[term*Width+:Width];
    end
  end
endmodule
