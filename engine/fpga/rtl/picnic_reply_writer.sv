// Puts a reply together: every repetition's Ch and Cv, padding, the status and a CRC.
//
// Every reply has the same length, so that the host always knows what to read. A job whose header
// was refused gets zeros for digests.
module picnic_reply_writer #(
  localparam int ResultBits = 2 * picnic_pkg::DigestBits
) (
  input  logic clk_i,
  input  logic reset_i,

  // The card has work, be it only in its queue. A reply counts such cycles since the last reply.
  input  logic        busy_i,
  input  logic        active_i,
  input  logic        refused_i,
  input  logic        judged_i,
  input  logic [2:0]  status_i,
  input  logic [31:0] id_i,
  // High for one cycle after the last beat.
  output logic        replied_o,

  output logic                  room_o,
  input  logic                  done_i,
  input  logic [ResultBits-1:0] result_i,
  // The result is not the first engine's. The reply says so of its first repetition.
  input  logic                  rotated_i,

  output logic         valid_o,
  output logic [127:0] data_o,
  output logic         last_o,
  input  logic         ready_i
);
  localparam int ReplyBeats = picnic_pkg::ReplyBeats;
  localparam int DigestBeats = picnic_pkg::Repetitions * picnic_pkg::ResultBeats;

  logic [12:0]           beat_q;
  logic [3:0]            held_q;
  logic [ResultBits-1:0] result_q;
  logic [31:0]           cycles_q, crc;
  logic                  is_digest, is_status, give, rotated_q;

  assign is_digest = beat_q < 13'(DigestBeats) && !refused_i;
  assign is_status = beat_q == 13'(ReplyBeats - 2);
  assign last_o = beat_q == 13'(ReplyBeats - 1);
  assign room_o = held_q == '0;
  assign valid_o = active_i && !replied_o && (is_digest ? !room_o : judged_i);
  assign give = valid_o && ready_i;

  // Shifting leaves result_q zero, which is the padding.
  assign data_o = last_o ? 128'(crc)
      : is_status ? {cycles_q, 24'(rotated_q), 8'(status_i), id_i, picnic_pkg::ReplyMagic}
      : result_q[127:0];

  picnic_crc u_crc (
    .clk_i, .clear_i(reset_i || replied_o), .valid_i(give), .data_i(data_o), .crc_o(crc)
  );

  always_ff @(posedge clk_i) begin
    if (reset_i) begin
      {beat_q, held_q, cycles_q, replied_o, rotated_q} <= '0;
      result_q <= '0;
    end else begin
      replied_o <= give && last_o;
      if (give) beat_q <= last_o ? 13'd0 : beat_q + 13'd1;

      // The count holds still while it is on offer, as AXI4-Stream requires.
      if (give && is_status) cycles_q <= 32'd1;
      else if (busy_i && !(valid_o && is_status)) cycles_q <= cycles_q + 32'd1;

      if (replied_o) rotated_q <= 1'b0;
      else if (done_i && beat_q == '0) rotated_q <= rotated_i;

      if (done_i) begin
        held_q <= 4'(picnic_pkg::ResultBeats);
        result_q <= result_i;
      end else if (give && is_digest) begin
        held_q <= held_q - 4'd1;
        result_q <= result_q >> 128;
      end
    end
  end
endmodule
