// The signing card. Jobs come in on one AXI4-Stream and replies leave on another, in order.
//
// The engines take a job's repetitions in turn, and are cleared between jobs. A rotated job starts
// at the second engine, so that each of its repetitions meets another engine than it otherwise would.
module picnic_card #(
  parameter int Engines = 1
) (
  input  logic aclk,
  input  logic aresetn,

  input  logic [11:0] s_axil_awaddr,
  input  logic        s_axil_awvalid,
  output logic        s_axil_awready,
  input  logic [31:0] s_axil_wdata,
  input  logic [3:0]  s_axil_wstrb,
  input  logic        s_axil_wvalid,
  output logic        s_axil_wready,
  output logic [1:0]  s_axil_bresp,
  output logic        s_axil_bvalid,
  input  logic        s_axil_bready,
  input  logic [11:0] s_axil_araddr,
  input  logic        s_axil_arvalid,
  output logic        s_axil_arready,
  output logic [31:0] s_axil_rdata,
  output logic [1:0]  s_axil_rresp,
  output logic        s_axil_rvalid,
  input  logic        s_axil_rready,

  input  logic [127:0] s_axis_tdata,
  input  logic         s_axis_tlast,
  input  logic         s_axis_tvalid,
  output logic         s_axis_tready,

  output logic [127:0] m_axis_tdata,
  output logic [15:0]  m_axis_tkeep,
  output logic         m_axis_tlast,
  output logic         m_axis_tvalid,
  input  logic         m_axis_tready
);
  localparam int ResultBits = 2 * picnic_pkg::DigestBits;
  localparam int JobAddressBits = $clog2(2 * picnic_pkg::JobBeats);
  localparam int ReplyAddressBits = $clog2(picnic_pkg::ReplyBeats);

  logic         clk_i, reset_asked, reset, clearing, jobs_wiping, replies_wiping, busy;
  logic         job_valid, job_ready, reader_ready;
  logic         reply_valid, reply_ready, reply_last, reply_queued;
  logic [127:0] job_data, reply_data;
  logic         active, refused, judged, rotate;
  logic         replied  /* verilator public_flat_rd */;
  logic [2:0]   status;
  logic [31:0]  id;

  assign clk_i = aclk;
  assign {s_axil_bresp, s_axil_rresp} = '0;
  assign m_axis_tkeep = '1;
  assign m_axis_tvalid = reply_queued && aresetn;
  assign busy = active || job_valid;

  // An engine's clear passes a root, a branch and a leaf. Until then it may still hand over a result,
  // so a reset of the other blocks lasts that long, and the next job stays in its queue.
  localparam int ClearDelay = 3;
  logic [ClearDelay-1:0] resets_q, replies_q;

  always_ff @(posedge clk_i) begin
    resets_q <= {resets_q[ClearDelay-2:0], reset_asked};
    replies_q <= {replies_q[ClearDelay-2:0], replied};
  end
  assign reset = reset_asked || resets_q != '0;
  assign clearing = replies_q != '0;
  assign job_ready = reader_ready && !clearing;

  picnic_registers #(Engines, (1 << JobAddressBits) / picnic_pkg::JobBeats) u_registers (
    .clk_i, .reset_i(!aresetn),
    .awaddr_i(s_axil_awaddr), .awvalid_i(s_axil_awvalid), .awready_o(s_axil_awready),
    .wdata_i(s_axil_wdata), .wstrb_i(s_axil_wstrb), .wvalid_i(s_axil_wvalid),
    .wready_o(s_axil_wready), .bvalid_o(s_axil_bvalid), .bready_i(s_axil_bready),
    .araddr_i(s_axil_araddr), .arvalid_i(s_axil_arvalid), .arready_o(s_axil_arready),
    .rdata_o(s_axil_rdata), .rvalid_o(s_axil_rvalid), .rready_i(s_axil_rready),
    .clear_o(reset_asked), .wiping_i(jobs_wiping || replies_wiping), .busy_i(busy),
    .replied_i(replied), .status_i(status)
  );

  picnic_fifo #(128, JobAddressBits) u_jobs (
    .clk_i, .reset_i(reset), .wiping_o(jobs_wiping),
    .valid_i(s_axis_tvalid), .data_i(s_axis_tdata), .ready_o(s_axis_tready),
    .valid_o(job_valid), .data_o(job_data), .ready_i(job_ready)
  );

  logic                                prefix, offer, room;
  logic [picnic_pkg::SaltBits-1:0]     salt;
  logic [8*picnic_pkg::BlockBytes-1:0] key;
  logic [8*picnic_pkg::GateBytes-1:0]  sbox_inputs;
  logic [15:0]                         repetition;
  logic [picnic_pkg::SeedBits-1:0]     seed;
  logic [Engines-1:0]                  taken, next_to_take_q, next_to_give_q;
  // The simulator watches this and `replied`, for a fault that follows one engine.
  logic [Engines-1:0]                  done  /* verilator public_flat_rd */;
  logic [Engines*ResultBits-1:0]       results;
  logic [ResultBits-1:0]               result;

  picnic_job_reader u_reader (
    .clk_i, .reset_i(reset), .replied_i(replied),
    .valid_i(job_valid && !clearing), .data_i(job_data), .ready_o(reader_ready),
    .active_o(active), .refused_o(refused), .judged_o(judged), .status_o(status), .id_o(id),
    .rotate_o(rotate), .prefix_o(prefix), .salt_o(salt), .key_o(key), .sbox_inputs_o(sbox_inputs),
    .offer_o(offer), .repetition_o(repetition), .seed_o(seed), .taken_i(|taken)
  );

  for (genvar engine = 0; engine < Engines; engine++) begin : g_engine
    picnic_engine u_engine (
      .clk_i, .clear_i(reset_asked || replied),
      .prefix_i(prefix), .salt_i(salt), .key_i(key), .sbox_inputs_i(sbox_inputs),
      .offer_i(offer && next_to_take_q[engine]), .repetition_i(repetition), .seed_i(seed),
      .taken_o(taken[engine]), .room_i(room && next_to_give_q[engine]), .done_o(done[engine]),
      .result_o(results[engine*ResultBits+:ResultBits])
    );
  end

  always_comb begin
    result = results[0+:ResultBits];
    for (int engine = 1; engine < Engines; engine++) begin
      if (next_to_give_q[engine]) result = results[engine*ResultBits+:ResultBits];
    end
  end

  function automatic logic [Engines-1:0] following(input logic [Engines-1:0] one_hot);
    following = (one_hot << 1) | (one_hot >> (Engines - 1));
  endfunction

  always_ff @(posedge clk_i) begin
    if (reset || replied) begin
      {next_to_take_q, next_to_give_q} <= {2{Engines'(1)}};
    end else begin
      if (|taken || rotate) next_to_take_q <= following(next_to_take_q);
      if (|done || rotate) next_to_give_q <= following(next_to_give_q);
    end
  end

  picnic_reply_writer u_writer (
    .clk_i, .reset_i(reset), .busy_i(busy), .active_i(active), .refused_i(refused),
    .judged_i(judged), .status_i(status), .id_i(id), .replied_o(replied),
    .room_o(room), .done_i(|done), .result_i(result), .rotated_i(!done[0]),
    .valid_o(reply_valid), .data_o(reply_data), .last_o(reply_last), .ready_i(reply_ready)
  );

  picnic_fifo #(129, ReplyAddressBits) u_replies (
    .clk_i, .reset_i(reset), .wiping_o(replies_wiping),
    .valid_i(reply_valid), .data_i({reply_last, reply_data}), .ready_o(reply_ready),
    .valid_o(reply_queued), .data_o({m_axis_tlast, m_axis_tdata}), .ready_i(m_axis_tready)
  );

  logic unused;
  assign unused = s_axis_tlast;
endmodule
