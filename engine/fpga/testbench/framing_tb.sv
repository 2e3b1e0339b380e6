// The job reader and the reply writer, under seeded stalls, around a stand-in engine that answers
// each seed with itself. Good jobs alternate with every kind of bad one.
module framing_tb (input logic clk_i, output logic passed_o);
  localparam int Jobs = 8;
  localparam int Seed = picnic_pkg::SeedBits;
  localparam int JobBeats = picnic_pkg::JobBeats;
  localparam int ReplyBeats = picnic_pkg::ReplyBeats;
  localparam int FirstSeed = 1 + picnic_pkg::ContextBeats;

  function automatic logic [2:0] status_of(input int job);
    case (job)
      1, 2: return picnic_pkg::BadMagic;
      3: return picnic_pkg::BadLevel;
      4: return picnic_pkg::BadLength;
      6: return picnic_pkg::BadCrc;
      default: return picnic_pkg::Done;
    endcase
  endfunction

  function automatic logic rotates(input int job);
    return job % 3 != 1;
  endfunction

  // The job with a bad length really is that long.
  function automatic int beats_of(input int job);
    return JobBeats + (status_of(job) == picnic_pkg::BadLength ? 8 : 0);
  endfunction

  function automatic logic [127:0] filler(input int job, input int beat);
    return {32'(job), 32'(beat), ~32'(beat), 32'(beat * 7 + job)};
  endfunction

  function automatic logic [4*Seed-1:0] result_of(input int job, input int number);
    int first = FirstSeed + number * picnic_pkg::SeedBeats;
    return {4{Seed'({filler(job, first + 1), filler(job, first)})}};
  endfunction

  int           cycle = 0, job = 0, beat = 0, reply = 0, reply_beat = 0, seeds = 0;
  logic [31:0]  job_crc = 0, reply_crc = 0, id;
  logic         job_valid = 0, reply_ready = 0, job_ready, reply_valid, last, stepping = 0;
  logic         active, refused, judged, replied, prefix, offer, room, moves, rotate, rotated = 0;
  logic [2:0]   status;
  logic [15:0]  repetition;
  logic [127:0] job_data, reply_data;
  logic [255:0] salt;
  logic [Seed-1:0] seed;
  logic [8*picnic_pkg::BlockBytes-1:0] key;
  logic [8*picnic_pkg::GateBytes-1:0] sbox_inputs;

  assign job_data = beat == 0 ? {32'(job + 100), 6'b0, rotates(job), job[0],
        status_of(job) == picnic_pkg::BadLevel ? 8'd7 : 8'(picnic_pkg::Level), 16'(16 * beats_of(job)),
        picnic_pkg::JobMagic ^ 64'(status_of(job) == picnic_pkg::BadMagic)}
      : beat == beats_of(job) - 1 ? 128'(job_crc) ^ 128'(status_of(job) == picnic_pkg::BadCrc)
      : filler(job, beat);
  assign moves = offer && room && stepping;
  assign passed_o = reply == Jobs;

  picnic_job_reader u_reader (
    .clk_i, .reset_i(cycle == 0), .replied_i(replied), .valid_i(job_valid), .data_i(job_data),
    .ready_o(job_ready), .active_o(active), .refused_o(refused), .judged_o(judged),
    .status_o(status), .id_o(id), .rotate_o(rotate), .prefix_o(prefix), .salt_o(salt), .key_o(key),
    .sbox_inputs_o(sbox_inputs), .offer_o(offer), .repetition_o(repetition), .seed_o(seed),
    .taken_i(moves)
  );
  picnic_reply_writer u_writer (
    .clk_i, .reset_i(cycle == 0), .busy_i(active), .active_i(active), .refused_i(refused),
    .judged_i(judged), .status_i(status), .id_i(id), .replied_o(replied), .room_o(room),
    .done_i(moves), .result_i({4{seed}}), .rotated_i(rotated), .valid_o(reply_valid),
    .data_o(reply_data), .last_o(last), .ready_i(reply_ready)
  );

  always @(posedge clk_i) if (!passed_o) begin
    automatic logic [5:0] dice = 6'(reference_pkg::noise(cycle) >> 64);
    automatic logic sent = job_valid && job_ready, job_ends = beat == beats_of(job) - 1;
    cycle <= cycle + 1;
    job_valid <= (job_valid && !sent) || (|dice[1:0] && job + 32'(sent && job_ends) < Jobs);
    {stepping, reply_ready} <= {|dice[3:2], |dice[5:4]};
    if (sent) begin
      {job, beat} <= job_ends ? {job + 32'd1, 32'd0} : {job, beat + 32'd1};
      job_crc <= job_ends ? 0 : reference_pkg::crc32(job_crc, job_data);
    end

    // The stand-in has two engines.
    rotated <= !replied && (rotated ^ (rotate || moves));
    if (moves) begin
      automatic logic [1535:0] fields;
      for (int i = 0; i < 12; i++) fields[128*i+:128] = filler(reply, 1 + i);
      if (salt != fields[255:0] || key != $bits(key)'(fields >> 256) || prefix == reply[0]
          || sbox_inputs != $bits(sbox_inputs)'(fields >> 512) || repetition != 16'(seeds))
        $fatal(1, "job %0d's context", reply);
      seeds <= seeds + 1;
    end
    if (!active && (|key || |sbox_inputs || |seed)) $fatal(1, "a secret outlived its job");

    if (reply_valid && reply_ready) begin
      automatic int number = reply_beat / picnic_pkg::ResultBeats;
      automatic logic [2:0] expected = status_of(reply);
      automatic logic ran = expected == picnic_pkg::Done || expected == picnic_pkg::BadCrc;
      automatic logic [31:0] echoed = expected == picnic_pkg::BadMagic ? 0 : reply + 100;
      if (last != (reply_beat == ReplyBeats - 1) || (last ? reply_data != 128'(reply_crc)
          : reply_beat == ReplyBeats - 2 ? reply_data[95:0] != {24'(ran && rotates(reply)), 8'(expected), echoed, picnic_pkg::ReplyMagic}
          : !ran || number >= picnic_pkg::Repetitions ? reply_data != '0
          : reply_data != 128'(result_of(reply, number) >> 128 * (reply_beat % picnic_pkg::ResultBeats))))
        $fatal(1, "reply %0d, beat %0d", reply, reply_beat);
      {reply, reply_beat} <= last ? {reply + 32'd1, 32'd0} : {reply, reply_beat + 32'd1};
      reply_crc <= last ? 0 : reference_pkg::crc32(reply_crc, reply_data);
      if (last) seeds <= 0;
    end
  end
endmodule
