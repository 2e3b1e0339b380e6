// Plain models for the testbenches, which share nothing with the RTL.
package reference_pkg;
  localparam int MaxMessageBits = 17408;
  typedef logic [MaxMessageBits-1:0] message_t;
  typedef logic [2047:0] noise_t;

  // The same bits for the same seed.
  function automatic noise_t noise(input int seed);
    logic [63:0] state = 64'(seed) * 64'h9e37_79b9_7f4a_7c15 + 64'd1;
    for (int word = 0; word < 64; word++) begin
      state = (state ^ (state >> 31)) * 64'd6364136223846793005 + 64'd1442695040888963407;
      noise[32*word+:32] = state[63:32];
    end
  endfunction

  function automatic logic chance(input int seed, input int percent);
    return 32'(noise(seed) >> 64) % 100 < percent;
  endfunction

  function automatic logic [63:0] rotated(input logic [63:0] lane, input int by);
    return (lane << by) | (lane >> (64 - by));
  endfunction

  // FIPS 202, section 3.3, a step at a time.
  function automatic logic [1599:0] permuted(input logic [1599:0] state);
    logic [63:0] a[25], b[25], c[5];
    logic [8:0] r = 1;
    for (int i = 0; i < 25; i++) a[i] = state[64*i+:64];
    for (int round = 0; round < 24; round++) begin
      int x = 1, y = 0, next_y;
      for (int i = 0; i < 25; i++) c[i%5] = (i < 5 ? 64'b0 : c[i%5]) ^ a[i];
      for (int i = 0; i < 25; i++) a[i] ^= c[(i+4)%5] ^ rotated(c[(i+1)%5], 1);
      b[0] = a[0];
      for (int t = 0; t < 24; t++) begin
        next_y = (2 * x + 3 * y) % 5;
        b[y+5*next_y] = rotated(a[x+5*y], (t + 1) * (t + 2) / 2 % 64);
        x = y;
        y = next_y;
      end
      for (int i = 0; i < 25; i++) a[i] = b[i] ^ (~b[i/5*5+(i+1)%5] & b[i/5*5+(i+2)%5]);
      for (int j = 0; j < 7; j++) begin
        a[0][(1<<j)-1] ^= r[0];
        r = r << 1;
        if (r[8]) r ^= 9'h171;
      end
    end
    for (int i = 0; i < 25; i++) permuted[64*i+:64] = a[i];
  endfunction

  // The first 256 bytes of the level's SHAKE.
  function automatic logic [2047:0] shake(input message_t message, input int bits);
    int rate = picnic_pkg::RateBits;
    int padded_bits = (bits / rate + 1) * rate;
    logic [1599:0] state = '0;
    for (int i = 0; i < padded_bits; i++) begin
      state[i%rate] ^= i < bits ? message[i] : i < bits + 5 || i == padded_bits - 1;
      if (i % rate == rate - 1) state = permuted(state);
    end
    for (int i = 0; i < 2048; i++) begin
      if (i == rate) state = permuted(state);
      shake[i] = state[i%rate];
    end
  endfunction

  // One more beat of a CRC-32, whose first value is zero.
  function automatic logic [31:0] crc32(input logic [31:0] so_far, input logic [127:0] beat);
    logic [31:0] r = ~so_far;
    for (int i = 0; i < 128; i++) r = (r >> 1) ^ (r[0] ^ beat[i] ? 32'hedb8_8320 : 32'b0);
    return ~r;
  endfunction
endpackage
