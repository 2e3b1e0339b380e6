// Checks the compute core by running the specification's online phase (section 7.5), gate by gate,
// on what it gives: every message must match, and the run must end in the ciphertext. That shares
// no formula with the merged phase. Tapes and keys are seeded, and include all zeros and all ones.
module compute_tb (output logic passed_o);
  localparam int N = picnic_pkg::BlockBits;
  localparam int Gates = picnic_pkg::Gates;
  localparam int Parties = picnic_pkg::Parties;
  localparam int Trials = 24;

  logic clk, clear, start, done;
  logic [N-1:0] key, plaintext, masked_key;
  logic [Gates-1:0] sbox_inputs, aux;
  logic [Parties*Gates-1:0] mask_shares, messages;
  logic [(Parties-1)*Gates-1:0] helpers;

  // The inputs pass through registers, because Verilator 5.006 does not update logic that reads
  // only what an initial block has written.
  logic [N-1:0] key_q;
  logic [Gates-1:0] sbox_inputs_q;
  logic [Parties*Gates-1:0] mask_shares_q;
  logic [(Parties-1)*Gates-1:0] helpers_q;
  always_ff @(negedge clk) begin
    key_q <= key;
    sbox_inputs_q <= sbox_inputs;
    mask_shares_q <= mask_shares;
    helpers_q <= helpers;
  end

  picnic_compute u_core (
    .clk_i(clk), .clear_i(clear), .start_i(start), .key_i(key_q), .sbox_inputs_i(sbox_inputs_q),
    .mask_shares_i(mask_shares_q), .helpers_i(helpers_q), .done_o(done), .masked_key_o(masked_key),
    .aux_o(aux), .messages_o(messages)
  );

  // The rows of K[0]; then for each round the rows of L and of K, and the constant.
  logic [N-1:0] constants[9*N+4];
  logic [63:0] noise;

  function automatic logic [N-1:0] times(input int first_row, input logic [N-1:0] vector);
    for (int row = 0; row < N; row++) times[row] = ^(constants[first_row+row] & vector);
  endfunction

  function automatic logic draw(input int trial);
    noise = noise * 64'd6364136223846793005 + 64'd1442695040888963407;
    return trial < 2 ? trial[0] : noise[63];
  endfunction

  // One AND gate; among the parties if `shared`, where it checks each one's message.
  function automatic logic gate(input logic shared, input logic [N-1:0] state, input int round,
                                input int x, input int y, input int number);
    gate = state[x] & state[y];
    for (int party = 0; shared && party < Parties; party++) begin
      int base = party * Gates + round * N;
      logic helper = party == Parties - 1 ? aux[round*N+number] : helpers[base+number];
      logic share = (state[x] & mask_shares[base+y]) ^ (state[y] & mask_shares[base+x]) ^ helper;
      if (messages[base+number] != share) $fatal(1, "party %0d, gate %0d", party, round * N + number);
      gate ^= share;
    end
  endfunction

  // Encrypts the plaintext. A plain run also records the S-box inputs.
  function automatic logic [N-1:0] encrypt(input logic shared, input logic [N-1:0] with_key);
    logic [N-1:0] state = times(0, with_key) ^ plaintext;
    for (int round = 0; round < 4; round++) begin
      int first_row = N + round * (2 * N + 1);
      logic [N-1:0] next = '0;
      if (!shared) sbox_inputs[round*N+:N] = state;
      for (int c = 0; c < N; c += 3) begin
        int b = c + 1, a = c + 2;
        next[c] = state[a] ^ state[b] ^ state[c] ^ gate(shared, state, round, a, b, c);
        next[b] = state[a] ^ state[b] ^ gate(shared, state, round, c, a, c + 2);
        next[a] = state[a] ^ gate(shared, state, round, b, c, c + 1);
      end
      state = times(first_row, next) ^ times(first_row + N, with_key) ^ constants[first_row+2*N];
    end
    return state;
  endfunction

  task automatic cycle(input logic with_start, input logic with_clear, input logic expect_done);
    {start, clear} = {with_start, with_clear};
    #1 clk = 0;
    #1 clk = 1;
    #1 if (done != expect_done) $fatal(1, "done is %b", done);
  endtask

  initial begin
    logic [N-1:0] ciphertext;
    $readmemb("constants.txt", constants);
    if (constants[9*N+3] == '0) $fatal(1, "constants.txt is missing or short");
    passed_o = 0;
    clk = 1;
    noise = 1;
    cycle(0, 1, 0);
    cycle(0, 0, 0);

    for (int trial = 0; trial < Trials; trial++) begin
      for (int i = 0; i < N; i++) key[i] = draw(trial);
      for (int i = 0; i < N; i++) plaintext[i] = draw(trial);
      for (int i = 0; i < Parties * Gates; i++) mask_shares[i] = draw(trial);
      for (int i = 0; i < (Parties - 1) * Gates; i++) helpers[i] = draw(trial);
      ciphertext = encrypt(0, key);
      cycle(1, 0, 0);
      cycle(0, 0, 1);
      // Some results are read at once, and some after the key has gone and the core has idled.
      key = ~key;
      repeat (trial % 3) cycle(0, 0, 0);
      if (encrypt(1, masked_key) != ciphertext) $fatal(1, "trial %0d missed the ciphertext", trial);
    end

    // Clearing, which acts a cycle late, wins over work in progress and leaves nothing behind.
    cycle(1, 1, 0);
    cycle(1, 0, 0);
    cycle(0, 0, 0);
    if (|masked_key || |aux || |messages || |u_core.masks_q || |u_core.helper_sum_q) $fatal(1, "not cleared");
    $display("picnic_compute, %0d-bit block: %0d repetitions match", N, Trials);
    passed_o = 1;
  end
endmodule
