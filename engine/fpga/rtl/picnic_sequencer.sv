// The beat of an engine's pipeline.
//
// A period has Steps steps, each of which starts a permutation on every core that has one to do.
// The compute core's two cycles follow the tapes. Step 0 moves every repetition one stage on, and
// waits until the oldest has somewhere to go.
module picnic_sequencer #(
  parameter  int Stages = 2,
  localparam int Steps  = picnic_pkg::Steps
) (
  input  logic clk_i,
  input  logic clear_i,

  // offer_i stays high until taken_o, and room_i until done_o.
  input  logic offer_i,
  output logic taken_o,
  input  logic room_i,
  output logic done_o,

  output logic [Steps-1:0] step_o,
  output logic             compute_o
);
  localparam int PermutationCycles = 25;
  localparam int ComputeCycles = 2;
  localparam int Period = Steps * PermutationCycles + ComputeCycles;

  // Counts down, and rests at zero. Every pulse is decided a cycle ahead, for it has a wide fan-out.
  logic [6:0]        cycles_left_q;
  logic [Stages-1:0] occupied_q;
  logic              advance;

  assign advance = cycles_left_q == '0 && (offer_i || occupied_q != '0)
      && (room_i || !occupied_q[Stages-1]);

  always_ff @(posedge clk_i) begin
    if (clear_i) begin
      {cycles_left_q, occupied_q, taken_o, done_o, step_o, compute_o} <= '0;
    end else begin
      step_o[0] <= advance;
      for (int step = 1; step < Steps; step++) begin
        step_o[step] <= cycles_left_q == 7'(Period - step * PermutationCycles
            - (step < picnic_pkg::TapeSteps ? 0 : ComputeCycles));
      end
      compute_o <= cycles_left_q == 7'(Period - picnic_pkg::TapeSteps * PermutationCycles);
      taken_o <= advance && offer_i;
      done_o <= advance && occupied_q[Stages-1];
      if (advance) begin
        cycles_left_q <= 7'(Period - 1);
        occupied_q <= {occupied_q[Stages-2:0], offer_i};
      end else if (cycles_left_q != '0) begin
        cycles_left_q <= cycles_left_q - 7'd1;
      end
    end
  end
endmodule
