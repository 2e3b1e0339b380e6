// Takes a job apart: checks its header and CRC, holds its context, and offers its seeds in turn.
//
// A job's length comes from its level, never from tlast, which XDMA may raise anywhere.
module picnic_job_reader #(
  localparam int SeedBits = picnic_pkg::SeedBits
) (
  input  logic clk_i,
  input  logic reset_i,
  // The reply is out. Forgets the job.
  input  logic replied_i,

  input  logic         valid_i,
  input  logic [127:0] data_i,
  output logic         ready_o,

  // High from the header to replied_i; the status is final once judged_o is high.
  output logic        active_o,
  output logic        refused_o,
  output logic        judged_o,
  output logic [2:0]  status_o,
  output logic [31:0] id_o,
  // High for one cycle after a header that asks to start at the second engine.
  output logic        rotate_o,

  output logic                                prefix_o,
  output logic [picnic_pkg::SaltBits-1:0]     salt_o,
  output logic [8*picnic_pkg::BlockBytes-1:0] key_o,
  output logic [8*picnic_pkg::GateBytes-1:0]  sbox_inputs_o,

  output logic                offer_o,
  output logic [15:0]         repetition_o,
  output logic [SeedBits-1:0] seed_o,
  input  logic                taken_i
);
  localparam int JobBeats = picnic_pkg::JobBeats;
  localparam int ContextBeats = picnic_pkg::ContextBeats;
  localparam int SeedBeats = picnic_pkg::SeedBeats;

  logic [10:0]                 beat_q, to_drop_q;
  logic                        lost_q;
  logic [128*ContextBeats-1:0] context_q;
  logic [128*SeedBeats-1:0]    seed_q;
  logic [31:0]                 crc;
  logic [2:0]                  header_status;
  logic                        has_magic, has_length, take, dropping, is_header, forget;

  assign has_magic = data_i[63:0] == picnic_pkg::JobMagic;
  assign has_length = data_i[79:64] == 16'(16 * JobBeats);
  assign header_status = !has_magic ? picnic_pkg::BadMagic
      : data_i[87:80] != 8'(picnic_pkg::Level) ? picnic_pkg::BadLevel
      : !has_length ? picnic_pkg::BadLength : picnic_pkg::Done;

  assign forget = reset_i || replied_i;
  assign ready_o = !judged_o && !offer_o;
  assign take = valid_i && ready_o;
  assign dropping = !active_o && !has_magic && (lost_q || to_drop_q != '0);
  assign is_header = !active_o && !dropping;

  picnic_crc u_crc (.clk_i, .clear_i(forget), .valid_i(take && !dropping), .data_i, .crc_o(crc));

  // The rest of a refused job is dropped, up to the next magic number. If the job claims no other
  // length than ours, dropping also ends there, so that a second bad job gets its own reply.
  always_ff @(posedge clk_i) begin
    if (reset_i) begin
      {lost_q, to_drop_q} <= '0;
    end else if (take && is_header) begin
      lost_q <= has_magic && !has_length;
      to_drop_q <= header_status == picnic_pkg::Done ? 11'd0 : 11'(JobBeats - 1);
    end else if (take && dropping && to_drop_q != '0) begin
      to_drop_q <= to_drop_q - 11'd1;
    end
  end

  always_ff @(posedge clk_i) begin
    rotate_o <= !forget && take && is_header && header_status == picnic_pkg::Done && data_i[89];
    if (forget) begin
      {active_o, refused_o, judged_o, status_o, id_o, prefix_o} <= '0;
      {beat_q, offer_o, repetition_o} <= '0;
      context_q <= '0;
      seed_q <= '0;
    end else if (taken_i) begin
      offer_o <= 1'b0;
      repetition_o <= repetition_o + 16'd1;
    end else if (take && !dropping) begin
      beat_q <= beat_q + 11'd1;
      if (is_header) begin
        active_o <= 1'b1;
        {refused_o, judged_o} <= {2{header_status != picnic_pkg::Done}};
        status_o <= header_status;
        // Without the magic number this may be any beat of a job, and so a secret.
        id_o <= has_magic ? data_i[127:96] : 32'b0;
        prefix_o <= !data_i[88];
      end else if (beat_q <= 11'(ContextBeats)) begin
        context_q <= {data_i, context_q[128*ContextBeats-1:128]};
      end else if (beat_q != 11'(JobBeats - 1)) begin
        seed_q <= (128 * SeedBeats)'({data_i, seed_q} >> 128);
        offer_o <= (beat_q - 11'(ContextBeats)) % 11'(SeedBeats) == '0;
      end else begin
        judged_o <= 1'b1;
        if (data_i != 128'(crc)) status_o <= picnic_pkg::BadCrc;
      end
    end
  end

  assign salt_o = context_q[0+:picnic_pkg::SaltBits];
  assign key_o = context_q[256+:8*picnic_pkg::BlockBytes];
  assign sbox_inputs_o = context_q[512+:8*picnic_pkg::GateBytes];
  assign seed_o = seed_q[SeedBits-1:0];
endmodule
