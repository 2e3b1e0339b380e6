// Runs every block's testbench side by side, so that they take one build. Any failure is fatal.
// The engine and the whole card are checked through the simulator, by the driver's tests.
module all_tb;
  localparam int MaxCycles = 400_000;

  logic       clk_i;
  logic [9:0] passed;

  compute_tb u_compute (passed[0]);
  keccak_tb u_keccak (clk_i, passed[1]);
  sequencer_tb u_sequencer (clk_i, passed[2]);
  seed_level_tb u_seed_level (clk_i, passed[3]);
  party_tb u_party (clk_i, passed[4]);
  hash_tb u_hash (clk_i, passed[5]);
  crc_tb u_crc (clk_i, passed[6]);
  fifo_tb u_fifo (clk_i, passed[7]);
  framing_tb u_framing (clk_i, passed[8]);
  registers_tb u_registers (clk_i, passed[9]);

  initial begin
    clk_i = 0;
    for (int cycle = 0; passed != '1; cycle++) begin
      if (cycle == MaxCycles) $fatal(1, "some testbenches did not end: %b", passed);
      #1 clk_i = 1;
      #1 clk_i = 0;
    end
    $display("level %0d: all %0d testbenches passed", picnic_pkg::Level, $bits(passed));
    $finish;
  end
endmodule
