// One node of the clear tree: a register that passes the signal on a cycle later.
//
// It stays a module through synthesis, which would otherwise merge all the copies into one.
(* keep_hierarchy *)
module picnic_repeater (
  input  logic clk_i,
  input  logic signal_i,
  output logic signal_o
);
  always_ff @(posedge clk_i) signal_o <= signal_i;
endmodule
